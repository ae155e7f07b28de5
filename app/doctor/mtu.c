/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds the longest packet that a path carries, and compares it with what connections would use. */

#include <errno.h>

#include <rte_bitops.h>
#include <rte_common.h>

#include "doctor/path.h"
#include "peer/manager.h"
#include "peer/waiter.h"

#define MIN_PATH_MTU 256
#define ICMP_SECONDS 0.25
#define ICMP_TRIES 2

/* Returns the longest payload up to `most` that passes. Payloads are whole words. */
static uint32_t
bisect(struct path *path, uint32_t most, bool both_ways)
{
	uint32_t passes = sizeof(struct rove_probe), fails = most;

	if (probe_passes(path, most, both_ways))
		return most;
	while (fails - passes > 4) {
		uint32_t middle = RTE_ALIGN_FLOOR((passes + fails) / 2, 4);

		*(probe_passes(path, middle, both_ways) ? &passes : &fails) = middle;
	}
	return passes;
}

/* Sends one IP packet of this length, and waits for a reply or an error. */
static bool
socket_passes(struct path *path, enum socket_kind kind, uint32_t len)
{
	struct outcome *outcome = &path->outcomes[kind];

	for (int i = 0; i < ICMP_TRIES; i++) {
		double deadline = seconds_now() + ICMP_SECONDS;

		sockets_read(path);
		*outcome = (struct outcome){0};
		socket_send(path, kind, len);
		do
			sockets_read(path);
		while (!outcome->replied && outcome->error == 0 && probe_wait(path, deadline));
		if (outcome->replied || outcome->error != 0)
			break;
	}
	return socket_reached_peer(path, kind);
}

/* Asks the path who refuses a packet that is too long. */
static void
name_bottleneck(struct path *path, uint32_t len, char text[TEXT_SIZE])
{
	const struct outcome *outcome = &path->outcomes[SOCKET_CLOSED_PORT];

	text[0] = '\0';
	if (path->sockets[SOCKET_CLOSED_PORT] >= 0 &&
	    !socket_passes(path, SOCKET_CLOSED_PORT, len) && outcome->icmp &&
	    outcome->error == EMSGSIZE)
		snprintf(text, TEXT_SIZE, "; %s says that its next link has an MTU of %u",
			 ADDRESS_TEXT(&outcome->reporter), outcome->mtu);
}

static uint32_t
path_mtu_within(const struct path *path, uint32_t longest, uint32_t mtu)
{
	while (mtu >= MIN_PATH_MTU && mtu + roce_overhead(path) > longest)
		mtu /= 2;
	return mtu;
}

/* `longest` is an IP length, and `direction` ends the sentence about it. */
static void
report_small_mtu(struct path *path, uint32_t wanted, uint32_t longest, const char *direction)
{
	uint32_t fits = path_mtu_within(path, longest, wanted);
	char bottleneck[TEXT_SIZE];

	name_bottleneck(path, wanted + roce_overhead(path), bottleneck);
	finding("mtu", PROBLEM,
		"the path's MTU is too small: IP packets of %u bytes pass %s, but a path MTU of %u needs %u%s. Raise the MTU on the way, or use a path MTU of %u",
		longest, direction, wanted, wanted + roce_overhead(path), bottleneck, fits);
	remedy("export ROVE_DEVICE=%s,mtu=%u", path->subject->spec, longest);
}

static void
measure_with_rove(struct path *path, uint32_t mtu)
{
	uint32_t there = bisect(path, mtu, false), both = bisect(path, there, true);

	if (both < mtu)
		report_small_mtu(path, mtu, both + probe_overhead(path),
				 both < there ? "on the way back" : "on the way there");
	else
		finding("mtu", FINE, "a path MTU of %u passes both ways", mtu);
}

/* A host sends only a few ICMP errors a second, so this tries only the path MTUs, from the top. */
static void
measure_with_kernel(struct path *path, uint32_t wanted)
{
	enum socket_kind kind =
		path->outcomes[SOCKET_PING].replied ? SOCKET_PING : SOCKET_CLOSED_PORT;
	uint32_t mtu = socket_reached_peer(path, kind) ? wanted : 0;

	while (mtu >= MIN_PATH_MTU && !socket_passes(path, kind, mtu + roce_overhead(path)))
		mtu /= 2;
	if (mtu == wanted) {
		finding("mtu", FINE, "a path MTU of %u passes on the way there", mtu);
	} else if (mtu >= MIN_PATH_MTU) {
		report_small_mtu(path, wanted, mtu + roce_overhead(path), "on the way there");
	} else {
		finding("mtu", WARNING,
			"the path's MTU is unknown: only Rove answers long RoCE probes, and %s",
			path->sockets[kind] >= 0 ? "the peer sends no ICMP" :
						   "this device sends no others");
		remedy("ping -M do -s %u %s", wanted + roce_overhead(path) - (path->ipv6 ? 48 : 28),
		       path->peer);
	}
}

void
check_path_mtu(struct path *path)
{
	const struct endpoint *endpoint = path->endpoint;
	uint32_t ours = endpoint->info.max_path_mtu;
	uint32_t mtu = manager_path_mtu(endpoint->device, &endpoint->remote.gid);
	uint32_t theirs =
		path->peer_qpn != 0 ? rte_align32prevpow2(ntohl(path->reply.max_path_mtu)) : mtu;

	if (RTE_MIN(mtu, theirs) < ours) {
		finding("mtu", WARNING,
			"this device allows a path MTU of %u, but %s only %u: a program that sets its own must not go above that",
			ours, theirs < mtu ? "the peer's" : "the route", RTE_MIN(mtu, theirs));
		remedy("export ROVE_DEVICE=%s,mtu=%u", path->subject->spec,
		       RTE_MIN(mtu, theirs) + roce_overhead(&(struct path){.ipv6 = true}));
	}
	mtu = RTE_MAX(RTE_MIN(mtu, theirs), (uint32_t)MIN_PATH_MTU);
	if (path->peer_qpn != 0)
		measure_with_rove(path, mtu);
	else
		measure_with_kernel(path, mtu);
}
