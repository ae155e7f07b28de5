/* SPDX-License-Identifier: BSD-3-Clause */
/* Carries frames between hosts, and loses, delays, repeats and damages some. */

#include "network.h"

#include "dice.h"

#define TURN_NS 100

static void
send_copy(struct host *to, const struct parcel *original, bool late, uint64_t extra_ns)
{
	const struct network *network = to->network;
	struct parcel *parcel = parcel_create(original->len), *before;

	memcpy(parcel->data, original->data, original->len);
	parcel->arrival = network->now + network->weather.delay_ns + extra_ns;
	if (late)
		parcel->arrival += dice_between(1, 4 * network->weather.delay_ns + 10 * TURN_NS);
	/* Only RoCE has a CRC above Ethernet's, which would have caught the damage to any other. */
	if (!network->calm && dice_chance(network->weather.corrupt) &&
	    rv_parse(parcel->data, parcel->len, &(struct rv_packet){0}) == RV_PARSED)
		parcel->data[dice_between(RTE_ETHER_HDR_LEN, parcel->len - 1)] ^=
			1 << dice_between(0, 7);
	else if (dice_chance(network->weather.mark))
		parcel_mark(parcel);

	before = TAILQ_LAST(&to->travelling, parcels);
	while (before != NULL && before->arrival > parcel->arrival)
		before = TAILQ_PREV(before, parcels, link);
	if (before != NULL)
		TAILQ_INSERT_AFTER(&to->travelling, before, parcel, link);
	else
		TAILQ_INSERT_HEAD(&to->travelling, parcel, link);
}

static void
forward(const struct host *from, const struct parcel *parcel)
{
	const struct rte_ether_addr *mac = (const void *)parcel->data;
	struct network *network = from->network;
	const struct fate *fate = network->meddle != NULL ? network->meddle(parcel) : NULL;

	for (struct host *to = network->hosts; to < network->hosts + network->host_count; to++) {
		if (to == from || !(rte_is_multicast_ether_addr(mac) ||
				    rte_is_same_ether_addr(mac, &to->device->interface.mac)))
			continue;
		for (unsigned int i = 0; fate != NULL && i < fate->copies; i++)
			send_copy(to, parcel, false, fate->late_ns[i]);
		if (fate != NULL || (!network->calm && dice_chance(network->weather.loss)))
			continue;
		send_copy(to, parcel, dice_chance(network->weather.reorder), 0);
		if (dice_chance(network->weather.dup))
			send_copy(to, parcel, network->weather.reorder > 0 && dice_chance(0.5), 0);
	}
}

static uint8_t *
host_reserve(struct rv_tx_ops *tx_ops, uint32_t qpn __rte_unused, uint32_t len)
{
	struct host *host = container_of(tx_ops, struct host, link.tx_ops);
	struct parcel *parcel;

	if (dice_chance(host->network->weather.blocked))
		return NULL;
	parcel = parcel_create(len);
	TAILQ_INSERT_TAIL(&host->outgoing, parcel, link);
	return parcel->data;
}

static bool
host_flush(struct rv_link *link)
{
	struct host *host = container_of(link, struct host, link);
	struct parcel *parcel;

	TAILQ_FOREACH(parcel, &host->outgoing, link)
		forward(host, parcel);
	parcels_free(&host->outgoing);
	return false;
}

static unsigned int
host_receive(struct rv_link *link, struct rv_frame *frames)
{
	struct host *host = container_of(link, struct host, link);

	return parcels_lend(&host->travelling, &host->lent, host->network->now, frames);
}

static int
host_close(struct rv_link *link)
{
	struct host *host = container_of(link, struct host, link);

	parcels_free(&host->travelling);
	parcels_free(&host->lent);
	return 0;
}

static void
create_host(struct network *network, struct host *host, uint8_t number)
{
	*host = (struct host){
		.link = {.tx_ops.reserve = host_reserve,
			 .receive = host_receive,
			 .flush = host_flush,
			 .close = host_close,
			 .slot = RV_FIRST_SLOT},
		.network = network,
	};
	TAILQ_INIT(&host->outgoing);
	TAILQ_INIT(&host->travelling);
	TAILQ_INIT(&host->lent);
	host->device = plug_in(&host->link, number, &network->now, host->gids);
}

void
network_create(struct network *network, unsigned int host_count, const struct weather *weather)
{
	*network = (struct network){
		.now = dice() >> 20, .weather = *weather, .host_count = host_count};
	for (unsigned int i = 0; i < host_count; i++)
		create_host(network, &network->hosts[i], i + 1);
}

void
network_destroy(struct network *network)
{
	while (network->host_count > 0) {
		unplug(network->hosts[network->host_count - 1].device);
		network->host_count--;
	}
}

static uint64_t
next_event(const struct host *host)
{
	const struct rv_worker *worker = &host->device->worker;
	const struct parcel *first = TAILQ_FIRST(&host->travelling);

	if (rv_worker_is_busy(worker))
		return 0;
	return RTE_MIN(worker->wheel.due, first != NULL ? first->arrival : RV_NEVER);
}

void
network_step(struct network *network, uint64_t longest_ns)
{
	uint64_t next = network->now + longest_ns;

	for (unsigned int i = 0; i < network->host_count; i++)
		next = RTE_MIN(next, next_event(&network->hosts[i]));
	network->now = RTE_MAX(next, network->now + TURN_NS);
	for (unsigned int i = 0; i < network->host_count; i++)
		rove_poll(network->hosts[i].device);
}
