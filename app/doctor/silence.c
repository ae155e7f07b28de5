/* SPDX-License-Identifier: BSD-3-Clause */
/* Names why a peer does not answer RoCE, or else the few causes that the evidence leaves. */

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "doctor/path.h"
#include "peer/waiter.h"

/* A router tries ARP for three seconds before it says that a host is unreachable. */
#define ROUTER_ARP_SECONDS 3.5
#define LIST_RULES "sudo nft list ruleset"

bool
report_nat(const struct path *path)
{
	const struct outcome *plain = &path->outcomes[SOCKET_PLAIN_PROBE];
	const struct rove_probe *seen = &plain->probe;
	const struct in6_addr *ours = &path->endpoint->local.gid;

	if (!plain->replied ||
	    (IN6_ARE_ADDR_EQUAL(&seen->source, ours) &&
	     ntohs(seen->source_port) == path->plain_port &&
	     IN6_ARE_ADDR_EQUAL(&seen->destination, &path->endpoint->remote.gid)))
		return false;
	finding("nat", PROBLEM,
		"NAT rewrites our packets, which breaks RoCE's ICRC: one from %s port %u to %s arrived as from %s port %u to %s. Route without NAT, or through a tunnel",
		ADDRESS_TEXT(ours), path->plain_port, path->peer, ADDRESS_TEXT(&seen->source),
		ntohs(seen->source_port), ADDRESS_TEXT(&seen->destination));
	remedy(LIST_RULES
	       " | grep -E 'masquerade|[sd]nat'  # on each router, and each container's host");
	return true;
}

void
explain_no_next_hop(const struct path *path)
{
	uint64_t foreign = probe_counter(path, "drop_wrong_vlan");
	const struct subject *subject = path->subject;
	char vlan[32] = "", evidence[96] = "";

	if (subject->interface == NULL)
		snprintf(vlan, sizeof(vlan),
			 subject->info.vlan != 0 ? " (ours is %u)" : " (we send no tag)",
			 subject->info.vlan);
	if (foreign > 0)
		snprintf(evidence, sizeof(evidence),
			 ". Suspect the VLAN: %" PRIu64 " frames of other VLANs have come",
			 foreign);
	finding("next-hop", PROBLEM,
		"%s, or the gateway to it, does not answer %s: it is down, or on another VLAN%s, or the address is wrong%s",
		path->peer, path->ipv6 ? "neighbour discovery" : "ARP", vlan, evidence);
	remedy("rove stat  # on %s, for its addresses and its VLAN", path->peer);
}

static void
explain_own_error(const struct path *path, int error)
{
	if (error == EPERM) {
		finding("peer", PROBLEM, "this host's firewall drops what we send to UDP port %u",
			ROCE_PORT);
		remedy(LIST_RULES);
	} else {
		finding("peer", PROBLEM, "the kernel refuses to send to %s: %s", path->peer,
			strerror(error));
		remedy("ip route get %s", path->peer);
	}
}

static void
explain_icmp(const struct path *path, const struct outcome *outcome)
{
	const char *reporter = ADDRESS_TEXT(&outcome->reporter);
	bool by_peer = IN6_ARE_ADDR_EQUAL(&outcome->reporter, &path->endpoint->remote.gid);

	if (outcome->error == ECONNREFUSED && by_peer) {
		finding("peer", PROBLEM,
			"%s is up, but its UDP port %u is closed: its program is dead or has not started, or its firewall rejects the port",
			path->peer, ROCE_PORT);
		remedy("rove pingpong -d IFNAME  # on %s, to have something that answers",
		       path->peer);
	} else if (outcome->error == ECONNREFUSED || outcome->error == EACCES) {
		finding("peer", PROBLEM, "a firewall at %s rejects UDP port %u", reporter,
			ROCE_PORT);
		remedy(LIST_RULES "  # on %s", reporter);
	} else {
		finding("peer", PROBLEM, "%s says that it cannot reach %s: %s", reporter,
			path->peer,
			outcome->error == ENETUNREACH ?
				"it has no route" :
				"the peer is down or on another VLAN, or a route is wrong");
		remedy("ip route get %s  # on %s", path->peer, reporter);
	}
}

/* A Rove peer has answered a plain probe, so the way there is open. */
static void
explain_lost_replies(const struct path *path)
{
	if (probe_counter(path, "drop_bad_icrc") > 0)
		finding("peer", PROBLEM,
			"the replies of %s come with a wrong ICRC: NAT rewrites them, or something damages them",
			path->peer);
	else
		finding("peer", PROBLEM,
			"Rove on %s gets our packets, but what it sends to UDP port %u of this host never comes: a firewall must let that in, although it is no reply to our source port",
			path->peer, ROCE_PORT);
	remedy(LIST_RULES "  # here, and on each router");
}

static void
explain_without_error(const struct path *path)
{
	const char *ours = ADDRESS_TEXT(&path->endpoint->local.gid);

	if (socket_reached_peer(path, SOCKET_CLOSED_PORT) ||
	    socket_reached_peer(path, SOCKET_PING)) {
		finding("peer", PROBLEM,
			"%s is up and has a route back, but its UDP port %u is silent: a firewall drops the port, or the program there is not polling, or NAT breaks the ICRC for a stack that is not Rove",
			path->peer, ROCE_PORT);
		remedy(LIST_RULES "  # on %s, and on each router", path->peer);
		return;
	}
	if (path->sockets[SOCKET_CLOSED_PORT] >= 0)
		finding("peer", PROBLEM,
			"nothing at all comes back from %s: the route is one-way, with none back to %s, or a firewall drops everything, or the peer is down",
			path->peer, ours);
	else
		finding("peer", PROBLEM,
			"%s does not answer, and this device cannot tell why: the peer is dead, or a firewall drops UDP port %u, or the route is one-way, or NAT breaks the ICRC. A kernel interface on the same network can tell more",
			path->peer, ROCE_PORT);
	remedy("ip route get %s  # on %s", ours, path->peer);
}

static bool
has_evidence(const struct path *path)
{
	for (int kind = 0; kind < SOCKET_KINDS; kind++)
		if (path->outcomes[kind].replied || path->outcomes[kind].error != 0)
			return true;
	return path->sockets[SOCKET_CLOSED_PORT] < 0;
}

void
explain_silence(struct path *path, double began)
{
	const struct outcome *plain = &path->outcomes[SOCKET_PLAIN_PROBE];

	do
		sockets_read(path);
	while (!has_evidence(path) && probe_wait(path, began + ROUTER_ARP_SECONDS));
	sockets_read(path);

	if (report_nat(path))
		return;
	if (plain->replied)
		explain_lost_replies(path);
	else if (plain->icmp)
		explain_icmp(path, plain);
	else if (plain->error != 0)
		explain_own_error(path, plain->error);
	else
		explain_without_error(path);
}
