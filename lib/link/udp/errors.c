/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads a socket's queue of ICMP errors, and puts errors into words. */

#include "link/udp/errors.h"

#include <errno.h>
#include <netinet/ip_icmp.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include <linux/errqueue.h>

#include "net/udp_socket.h"
#include "os/coarse_clock.h"
#include "wire/headers.h"

#define MOST_AT_ONCE 256
/* An older error is not taken for the cause of a failure. */
#define RELEVANT_MS 10000

/* Replaces the error for the same QP of the same peer, or else the oldest. */
static struct rv_udp_error *
record(struct rv_udp_errors *errors, const struct in6_addr *peer, uint32_t qpn, int code)
{
	struct rv_udp_error *error = errors->latest, *end = error + RV_UDP_ERRORS;

	while (error < end && (error->qpn != qpn || !IN6_ARE_ADDR_EQUAL(&error->peer, peer)))
		error++;
	if (error == end)
		error = &errors->latest[errors->next++ % RV_UDP_ERRORS];
	*error = (struct rv_udp_error){
		.peer = *peer, .at_ms = rv_coarse_ms(), .qpn = qpn, .code = code};
	return error;
}

void
rv_udp_errors_add(struct rv_udp_errors *errors, const struct in6_addr *peer, uint32_t qpn, int code)
{
	record(errors, peer, qpn, code);
}

static const struct sock_extended_err *
find_icmp(struct msghdr *message)
{
	for (struct cmsghdr *at = CMSG_FIRSTHDR(message); at != NULL;
	     at = CMSG_NXTHDR(message, at)) {
		const struct sock_extended_err *error = (const void *)CMSG_DATA(at);

		if (((at->cmsg_level == IPPROTO_IP && at->cmsg_type == IP_RECVERR) ||
		     (at->cmsg_level == IPPROTO_IPV6 && at->cmsg_type == IPV6_RECVERR)) &&
		    (error->ee_origin == SO_EE_ORIGIN_ICMP ||
		     error->ee_origin == SO_EE_ORIGIN_ICMP6))
			return error;
	}
	return NULL;
}

/* Linux gives IPv4's "prohibited" the errno of an unreachable host or network. */
static int
code_of(const struct sock_extended_err *icmp)
{
	if (icmp->ee_origin == SO_EE_ORIGIN_ICMP && icmp->ee_type == ICMP_DEST_UNREACH &&
	    (icmp->ee_code == ICMP_NET_ANO || icmp->ee_code == ICMP_HOST_ANO ||
	     icmp->ee_code == ICMP_PKT_FILTERED))
		return EACCES;
	return icmp->ee_errno;
}

bool
rv_udp_errors_read(struct rv_udp_errors *errors, int fd)
{
	bool found = false;

	for (int i = 0; i < MOST_AT_ONCE; i++) {
		_Alignas(struct cmsghdr) char control[256];
		union rv_sockaddr to = {0};
		struct rv_bth quoted = {0};
		struct iovec iov = {&quoted, sizeof(quoted)};
		struct msghdr message = {&to, sizeof(to), &iov, 1, control, sizeof(control), 0};
		const struct sock_extended_err *icmp;
		struct rv_udp_error *error;
		struct in6_addr peer;

		if (recvmsg(fd, &message, MSG_ERRQUEUE) < 0)
			break;
		icmp = find_icmp(&message);
		if (icmp == NULL)
			continue;
		found = true;
		peer = rv_sockaddr_address(&to);
		error = record(errors, &peer, be32toh(quoted.qpn) & RV_QPN_MASK, code_of(icmp));
		error->reporter = rv_sockaddr_address((const void *)SO_EE_OFFENDER(icmp));
		error->mtu = icmp->ee_info;
		/* A firewall on the way may say the same, and knows nothing of the peer's port. */
		error->unread =
			error->code == ECONNREFUSED && IN6_ARE_ADDR_EQUAL(&error->reporter, &peer);
	}
	return found;
}

bool
rv_udp_errors_next_refusal(struct rv_udp_errors *errors, struct in6_addr *host)
{
	for (unsigned int i = 0; i < RV_UDP_ERRORS; i++) {
		if (errors->latest[i].unread) {
			errors->latest[i].unread = false;
			*host = errors->latest[i].peer;
			return true;
		}
	}
	return false;
}

static void
describe_own(const struct rv_udp_error *error, uint16_t udp_port, char *text, size_t size)
{
	const char *peer = rv_address_text(&error->peer);

	if (error->code == EPERM)
		snprintf(text, size,
			 "this host's firewall drops what we send to %s: allow UDP port %u", peer,
			 udp_port);
	else if (error->code == EMSGSIZE)
		snprintf(text, size,
			 "the path to %s does not carry our packets: choose a smaller path MTU",
			 peer);
	else
		snprintf(text, size,
			 "the kernel refused packets to %s (%s): check that the interface is up",
			 peer, strerror(error->code));
}

static void
describe_icmp(const struct rv_udp_error *error, uint16_t udp_port, char *text, size_t size)
{
	const char *peer = rv_address_text(&error->peer);
	const char *reporter = rv_address_text(&error->reporter);

	if (error->code == EMSGSIZE)
		snprintf(text, size,
			 "%s says that the path to %s has an MTU of %u: choose a smaller path MTU",
			 reporter, peer, error->mtu);
	else if (error->code == EACCES)
		snprintf(text, size,
			 "a firewall at %s rejects what we send to %s: allow UDP port %u", reporter,
			 peer, udp_port);
	else if (error->code == ECONNREFUSED)
		snprintf(
			text, size,
			"%s says that UDP port %u of %s is closed: the peer has ended, a firewall rejects the port, or another interface there answers ARP (see arp_ignore)",
			reporter, udp_port, peer);
	else
		snprintf(text, size, "%s says that it cannot reach %s (%s): check its routes",
			 reporter, peer, strerror(error->code));
}

const char *
rv_udp_errors_explain(struct rv_udp_errors *errors, uint32_t qpn, uint16_t udp_port)
{
	const struct rv_udp_error *latest = NULL;

	for (const struct rv_udp_error *error = errors->latest;
	     error < errors->latest + RV_UDP_ERRORS; error++)
		if (error->code != 0 && error->qpn == qpn &&
		    (latest == NULL || error->at_ms > latest->at_ms))
			latest = error;
	if (latest == NULL || rv_coarse_ms() - latest->at_ms > RELEVANT_MS)
		return NULL;
	if (IN6_IS_ADDR_UNSPECIFIED(&latest->reporter))
		describe_own(latest, udp_port, errors->text, sizeof(errors->text));
	else
		describe_icmp(latest, udp_port, errors->text, sizeof(errors->text));
	return errors->text;
}
