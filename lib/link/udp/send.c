/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Turns a bundle's headers into the arguments of sendmsg(), and corrects the ICRCs for the two
 * fields that the kernel may write otherwise: the IPv4 identification and the UDP source port.
 */

#include "link/udp/send.h"

#include <errno.h>
#include <netinet/udp.h>

#include "net/udp_socket.h"

/* From <linux/in6.h>, which cannot be included beside libc's headers. */
#define FLOWINFO 11

/* A part of the bundle that goes in one system call. */
struct call {
	const struct rv_source_port *source;
	union rv_sockaddr to;
	struct iovec iov;
	struct msghdr message;
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct in6_pktinfo)) +
					      4 * CMSG_SPACE(sizeof(int))];
};

static const void *
ip_of(const struct rv_udp_headers *headers)
{
	return (const uint8_t *)headers + RTE_ETHER_HDR_LEN;
}

static const struct rte_udp_hdr *
udp_of(const struct rv_udp_headers *headers)
{
	return RTE_PTR_ADD(headers, rv_udp_payload_offset(rv_frame_is_ipv6(headers)) -
					    sizeof(struct rte_udp_hdr));
}

struct in6_addr
rv_udp_destination(const struct rv_udp_headers *headers)
{
	const uint8_t *ip = ip_of(headers);
	struct in6_addr address;

	if (!rv_frame_is_ipv6(headers))
		return rv_map_ipv4(ip + offsetof(struct rte_ipv4_hdr, dst_addr));
	memcpy(&address, ip + offsetof(struct rte_ipv6_hdr, dst_addr), sizeof(address));
	return address;
}

static inline void
add_control(struct call *call, int level, int type, const void *value, size_t len)
{
	struct cmsghdr *header = (void *)(call->control + call->message.msg_controllen);

	*header = (struct cmsghdr){CMSG_LEN(len), level, type};
	memcpy(CMSG_DATA(header), value, len);
	call->message.msg_controllen += CMSG_SPACE(len);
}

static inline void
add_number(struct call *call, int level, int type, int value)
{
	add_control(call, level, type, &value, sizeof(value));
}

static void
describe_ipv4(struct call *call, const struct rte_ipv4_hdr *ip)
{
	struct in_pktinfo source = {.ipi_spec_dst.s_addr = ip->src_addr};

	add_control(call, IPPROTO_IP, IP_PKTINFO, &source, sizeof(source));
	add_number(call, IPPROTO_IP, IP_TOS, ip->type_of_service);
	add_number(call, IPPROTO_IP, IP_TTL, ip->time_to_live);
}

static void
describe_ipv6(struct call *call, const struct rte_ipv6_hdr *ip, bool with_label)
{
	rte_be32_t label = ip->vtc_flow & RTE_BE32(RTE_IPV6_HDR_FL_MASK);
	struct in6_pktinfo source = {0};

	memcpy(&source.ipi6_addr, &ip->src_addr, sizeof(source.ipi6_addr));
	add_control(call, IPPROTO_IPV6, IPV6_PKTINFO, &source, sizeof(source));
	add_number(call, IPPROTO_IPV6, IPV6_TCLASS,
		   (uint8_t)(be32toh(ip->vtc_flow) >> RTE_IPV6_HDR_TC_SHIFT));
	add_number(call, IPPROTO_IPV6, IPV6_HOPLIMIT, ip->hop_limits);
	if (label != 0 && with_label)
		add_control(call, IPPROTO_IPV6, FLOWINFO, &label, sizeof(label));
}

static void
prepare(struct rv_udp_tx *tx, struct call *call, uint32_t len)
{
	const struct rv_udp_bundle *bundle = &tx->bundle;
	const struct rv_udp_headers *headers = &bundle->headers;
	struct in6_addr to = rv_udp_destination(headers);

	call->iov = (struct iovec){rv_udp_tx_bytes(tx) + bundle->sent, len};
	call->message = (struct msghdr){
		.msg_name = &call->to,
		.msg_namelen = rv_sockaddr_make(&call->to, &to, be16toh(udp_of(headers)->dst_port),
						tx->attr.ifindex),
		.msg_iov = &call->iov,
		.msg_iovlen = 1,
		.msg_control = call->control,
	};
	if (rv_frame_is_ipv6(headers))
		describe_ipv6(call, ip_of(headers), !tx->no_flow_labels);
	else
		describe_ipv4(call, ip_of(headers));
	if (len > bundle->segment_len)
		add_control(call, SOL_UDP, UDP_SEGMENT, &(uint16_t){bundle->segment_len},
			    sizeof(uint16_t));
}

static inline void
patch_icrc(uint8_t *end, uint32_t patch)
{
	rv_store32(end - RV_ICRC_LEN, rv_load32(end - RV_ICRC_LEN) ^ patch);
}

/* The kernel numbers the segments from 0. Calling this again undoes it. */
static void
patch_icrcs(struct rv_udp_tx *tx, const struct call *call)
{
	const struct rv_udp_headers *headers = &tx->bundle.headers;
	uint32_t segment_len = tx->bundle.segment_len, whole = call->iov.iov_len / segment_len;
	uint32_t rest = call->iov.iov_len % segment_len;
	uint16_t port_change = be16toh(udp_of(headers)->src_port) ^ call->source->port;
	uint8_t *bytes = call->iov.iov_base;

	if (tx->attr.tunnel)
		return;
	if (port_change != 0) {
		uint32_t patch = rv_icrc_patch_port(port_change, segment_len);

		for (size_t i = 1; i <= whole; i++)
			patch_icrc(bytes + i * segment_len, patch);
		if (rest > 0)
			patch_icrc(bytes + call->iov.iov_len,
				   rv_icrc_patch_port(port_change, rest));
	}
	if (rv_frame_is_ipv6(headers))
		return;
	if (whole > 1)
		rv_id_patches_prepare(&tx->patches, segment_len);
	for (size_t id = 1; id < whole; id++)
		patch_icrc(bytes + (id + 1) * segment_len, tx->patches.of[id]);
	if (rest > 0 && whole > 0)
		patch_icrc(bytes + call->iov.iov_len, rv_icrc_patch_id(whole, rest));
}

/* Returns 0 or an errno. An ICMP error for an earlier packet fails the next call on its socket. */
static int
try_call(struct rv_udp_tx *tx, struct call *call, uint32_t len)
{
	int fd = call->source->fd, error;

	prepare(tx, call, len);
	patch_icrcs(tx, call);
	if (likely(sendmsg(fd, &call->message, 0) >= 0))
		return 0;
	error = errno;
	if (error != EAGAIN && rv_udp_errors_read(&tx->errors, fd))
		error = sendmsg(fd, &call->message, 0) < 0 ? errno : 0;
	patch_icrcs(tx, call);
	return error;
}

/* Linux refuses every flow label that is not leased, once any socket has an exclusive lease. */
static int
send_part(struct rv_udp_tx *tx, struct call *call, uint32_t len)
{
	int error = try_call(tx, call, len);

	if (likely(error != EINVAL) || tx->no_flow_labels || !rv_frame_is_ipv6(&tx->bundle.headers))
		return error;
	tx->no_flow_labels = true;
	error = try_call(tx, call, len);
	tx->no_flow_labels = error == 0;
	return error;
}

static __rte_cold void
drop(struct rv_udp_tx *tx, uint32_t len, int error)
{
	const struct rv_udp_bundle *bundle = &tx->bundle;
	struct in6_addr to = rv_udp_destination(&bundle->headers);

	tx->attr.counters[RV_DROP_TX_ERROR] += (len - 1) / bundle->segment_len + 1;
	/* A full queue of the interface's is congestion, and no fault. */
	if (error != ENOBUFS)
		rv_udp_errors_add(&tx->errors, &to, bundle->qpn, error);
}

static const struct rv_source_port *
find_socket(struct rv_udp_tx *tx)
{
	const struct rte_ether_hdr *ethernet = (const void *)&tx->bundle.headers;
	uint16_t port = be16toh(udp_of(&tx->bundle.headers)->src_port);
	const struct rv_source_port *source = NULL;

	if (unlikely(port == tx->attr.own_port.port))
		return &tx->attr.own_port;
	if (unlikely(rte_is_same_ether_addr(&ethernet->src_addr, &rv_any_interface_mac)))
		source = rv_source_port_get(&tx->untied, port);
	return source ?: rv_source_port_get(&tx->tied, port);
}

bool
rv_udp_send(struct rv_udp_tx *tx)
{
	struct rv_udp_bundle *bundle = &tx->bundle;
	bool singly = bundle->sent > 0 || tx->attr.gso == RV_GSO_OFF;
	struct call call;

	call.source = find_socket(tx);
	while (bundle->sent < bundle->len) {
		uint32_t left = bundle->len - bundle->sent;
		uint32_t len = singly ? RTE_MIN(left, bundle->segment_len) : left;
		int error = send_part(tx, &call, len);

		if (unlikely(error == EAGAIN))
			return false;
		/* Linux cannot segment for IPsec, nor before 6.11 without checksum offload. */
		if (unlikely(error == EIO || error == EINVAL) && len > bundle->segment_len) {
			singly = true;
			continue;
		}
		if (unlikely(error != 0))
			drop(tx, len, error);
		else if (len > bundle->segment_len)
			tx->attr.counters[RV_TX_BUNDLES]++;
		bundle->sent += len;
	}
	return true;
}
