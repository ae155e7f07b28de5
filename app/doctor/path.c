/* SPDX-License-Identifier: BSD-3-Clause */
/* Tests the path to a peer: the next hop, who answers, loss, the MTU, and ECN and DSCP. */

#include "doctor/path.h"

#include "cli/interrupt.h"
#include "peer/waiter.h"

/* The kernel repeats an ARP request after a second. */
#define NEXT_HOP_SECONDS 1.5
#define ROVE_SECONDS 0.3
#define ANSWER_SECONDS 1
#define ROVE_PROBES 200
#define MANAGER_PROBES 50
#define SOCKET_PROBES 2
#define ECN_MASK 3
#define ECN_CE 3

const char *
format_address(const struct in6_addr *address, char text[INET6_ADDRSTRLEN])
{
	if (IN6_IS_ADDR_V4MAPPED(address))
		return inet_ntop(AF_INET, &address->s6_addr32[3], text, INET6_ADDRSTRLEN);
	return inet_ntop(AF_INET6, address, text, INET6_ADDRSTRLEN);
}

static bool
check_next_hop(struct path *path)
{
	const struct endpoint *endpoint = path->endpoint;
	struct rove_av av = {endpoint->remote.gid, endpoint->gid_index,
			     .traffic_class = PROBE_CLASS};
	double deadline = seconds_now() + NEXT_HOP_SECONDS;
	uint8_t mac[6];

	if (rove_ah_create(endpoint->pd, &av, &path->ah) < 0) {
		finding("next-hop", PROBLEM, "%s", rove_last_error());
		remedy("rove stat %s  # names the device that leads there", path->peer);
		return false;
	}
	while (rove_ah_mac(path->ah, mac) < 0) {
		if (!probe_wait(path, deadline)) {
			explain_no_next_hop(path);
			return false;
		}
	}
	finding("next-hop", FINE, "packets from %s to %s go to %02x:%02x:%02x:%02x:%02x:%02x",
		ADDRESS_TEXT(&endpoint->local.gid), path->peer, mac[0], mac[1], mac[2], mac[3],
		mac[4], mac[5]);
	return true;
}

/* The sockets go first, since a host soon stops sending ICMP errors for a while. */
static bool
check_peer(struct path *path)
{
	double began = seconds_now();
	uint32_t version;
	bool answers;

	for (int i = 0; i < SOCKET_PROBES; i++)
		socket_send(path, SOCKET_PLAIN_PROBE, 0);
	socket_send(path, SOCKET_CLOSED_PORT, 0);
	socket_send(path, SOCKET_PING, 0);
	probe_find_rove(path, ROVE_SECONDS);
	answers = path->peer_qpn != 0 || probe_manager(path, 1, ANSWER_SECONDS).answered > 0;
	/* A Rove peer that was busy has answered by now. */
	if (answers)
		probe_find_rove(path, ROVE_SECONDS);
	sockets_read(path);

	version = ntohl(path->reply.version);
	if (!answers)
		explain_silence(path, began);
	else if (path->peer_qpn != 0)
		finding("peer", FINE, "Rove %u.%u.%u answers at %s", version >> 16,
			version >> 8 & UINT8_MAX, version & UINT8_MAX, path->peer);
	else
		finding("peer", FINE,
			"a RoCE stack answers at %s: an adapter, Soft-RoCE or Rove 0.1.0",
			path->peer);
	if (answers)
		finding("nat", FINE, "there is none, since the ICRC holds both ways");
	return answers;
}

static void
check_loss(struct path *path)
{
	struct losses losses = path->peer_qpn != 0 ?
				       probe_rove(path, ROVE_PROBES) :
				       probe_manager(path, MANAGER_PROBES, ANSWER_SECONDS);

	finding("loss", losses.answered == losses.sent ? FINE : WARNING,
		"%u of %u probes or their replies were lost, and the best round trip took %.0f us",
		losses.sent - losses.answered, losses.sent,
		losses.answered > 0 ? losses.best_round_trip * 1e6 : 0);
	remedy("ip -s -s link  # on each host and router, for drops and errors");
}

/* `way` is where the probe's traffic class became `seen`. */
static void
report_marks(uint8_t seen, const char *way)
{
	uint8_t dscp = seen >> 2, ecn = seen & ECN_MASK;

	if (dscp == PROBE_DSCP)
		finding("dscp", FINE, "DSCP %u survives %s", dscp, way);
	else
		finding("dscp", WARNING, "DSCP %u becomes %u %s, so RoCE may lose its priority",
			PROBE_DSCP, dscp, way);
	remedy("sudo nft list ruleset | grep dscp  # on each router; on a switch, trust the DSCP");
	if (ecn != 0)
		finding("ecn", FINE, "ECN survives %s%s", way,
			ecn == ECN_CE ? ", and signals congestion" : "");
	else
		finding("ecn", WARNING, "ECN is cleared %s, so congestion shows only as loss", way);
	remedy("sudo nft list ruleset | grep ecn  # on each router");
}

static void
check_marks(const struct path *path)
{
	const struct outcome *ping = &path->outcomes[SOCKET_PING];

	if (path->peer_qpn != 0 && path->reply.traffic_class == path->reply_class) {
		report_marks(path->reply_class, "both ways");
	} else if (path->peer_qpn != 0) {
		report_marks(path->reply.traffic_class, "on the way there");
		report_marks(path->reply_class, "on the way back");
	} else if (ping->replied) {
		report_marks(ping->traffic_class, "in a ping's round trip");
	} else {
		finding("dscp", WARNING,
			"whether ECN and DSCP survive is unknown: only Rove and a ping report them, and %s",
			path->sockets[SOCKET_PING] >= 0 ? "the peer answers no ping" :
							  "this user or device cannot ping");
		remedy("sudo sysctl net.ipv4.ping_group_range='0 2147483647'");
	}
}

static bool
is_own_address(const struct endpoint *endpoint, const struct in6_addr *address)
{
	struct in6_addr gid;

	for (uint32_t i = 0; i < endpoint->info.gid_count; i++)
		if (rove_device_gid(endpoint->device, i, &gid) == 0 &&
		    IN6_ARE_ADDR_EQUAL(&gid, address))
			return true;
	return false;
}

int
check_path(const struct subject *subject, struct endpoint *endpoint, const struct in6_addr *peer)
{
	struct path path = {subject, endpoint, .ipv6 = !IN6_IS_ADDR_V4MAPPED(peer)};
	int status;

	format_address(peer, path.peer);
	if (is_own_address(endpoint, peer))
		return wrong_call("%s is this device's own address: name another host", path.peer);
	endpoint->remote.gid = *peer;
	status = endpoint_use_gid(endpoint, rove_device_select_gid(endpoint->device, peer)) ?:
			 probe_open(&path);
	sockets_open(&path);
	if (status == STATUS_OK && check_next_hop(&path) && check_peer(&path)) {
		check_loss(&path);
		check_path_mtu(&path);
		check_marks(&path);
	}
	sockets_close(&path);
	probe_close(&path);
	return interrupted ? fail("interrupted") : status;
}
