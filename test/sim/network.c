/* SPDX-License-Identifier: BSD-3-Clause */
/* Carries frames between hosts, and loses, delays, repeats and damages some. */

#include "network.h"

#include "rng.h"

#define POLL_NS 100

static void
send_copy(struct host *to, const struct sim_frame *original, bool late, uint64_t extra_ns)
{
	const struct network *network = to->network;
	struct sim_frame *frame = sim_frame_create(original->len), *before;

	memcpy(frame->data, original->data, original->len);
	frame->arrival = network->now + network->impairments.delay_ns + extra_ns;
	if (late)
		frame->arrival += rng_between(1, 4 * network->impairments.delay_ns + 10 * POLL_NS);
	/* Only RoCE has a CRC above Ethernet's, which would have caught the damage to any other. */
	if (!network->lossless && rng_chance(network->impairments.corrupt) &&
	    rv_parse(frame->data, frame->len, &(struct rv_packet){0}) == RV_PARSED)
		frame->data[rng_between(RTE_ETHER_HDR_LEN, frame->len - 1)] ^= 1
									       << rng_between(0, 7);
	else if (rng_chance(network->impairments.mark))
		sim_frame_mark(frame);

	before = TAILQ_LAST(&to->in_flight, sim_frames);
	while (before != NULL && before->arrival > frame->arrival)
		before = TAILQ_PREV(before, sim_frames, link);
	if (before != NULL)
		TAILQ_INSERT_AFTER(&to->in_flight, before, frame, link);
	else
		TAILQ_INSERT_HEAD(&to->in_flight, frame, link);
}

static void
forward(const struct host *from, const struct sim_frame *frame)
{
	const struct rte_ether_addr *mac = (const void *)frame->data;
	struct network *network = from->network;
	const struct delivery *delivery =
		network->intercept != NULL ? network->intercept(frame) : NULL;

	for (struct host *to = network->hosts; to < network->hosts + network->host_count; to++) {
		if (to == from || !(rte_is_multicast_ether_addr(mac) ||
				    rte_is_same_ether_addr(mac, &to->device->interface.mac)))
			continue;
		for (unsigned int i = 0; delivery != NULL && i < delivery->copies; i++)
			send_copy(to, frame, false, delivery->late_ns[i]);
		if (delivery != NULL ||
		    (!network->lossless && rng_chance(network->impairments.loss)))
			continue;
		send_copy(to, frame, rng_chance(network->impairments.reorder), 0);
		if (rng_chance(network->impairments.dup))
			send_copy(to, frame, network->impairments.reorder > 0 && rng_chance(0.5),
				  0);
	}
}

static uint8_t *
host_reserve(struct rv_tx_ops *tx_ops, uint32_t qpn __rte_unused, uint32_t len)
{
	struct host *host = container_of(tx_ops, struct host, link.tx_ops);
	struct sim_frame *frame;

	if (rng_chance(host->network->impairments.blocked))
		return NULL;
	frame = sim_frame_create(len);
	TAILQ_INSERT_TAIL(&host->outgoing, frame, link);
	return frame->data;
}

static bool
host_flush(struct rv_link *link)
{
	struct host *host = container_of(link, struct host, link);
	struct sim_frame *frame;

	TAILQ_FOREACH(frame, &host->outgoing, link)
		forward(host, frame);
	sim_frames_free(&host->outgoing);
	return false;
}

static unsigned int
host_receive(struct rv_link *link, struct rv_frame *frames)
{
	struct host *host = container_of(link, struct host, link);

	return sim_frames_receive(&host->in_flight, &host->rx_burst, host->network->now, frames);
}

static int
host_close(struct rv_link *link)
{
	struct host *host = container_of(link, struct host, link);

	sim_frames_free(&host->in_flight);
	sim_frames_free(&host->rx_burst);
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
	TAILQ_INIT(&host->in_flight);
	TAILQ_INIT(&host->rx_burst);
	host->device = sim_device_create(&host->link, number, &network->now, host->gids);
}

void
network_create(struct network *network, unsigned int host_count,
	       const struct impairments *impairments)
{
	*network = (struct network){
		.now = rng_next() >> 20, .impairments = *impairments, .host_count = host_count};
	for (unsigned int i = 0; i < host_count; i++)
		create_host(network, &network->hosts[i], i + 1);
}

void
network_destroy(struct network *network)
{
	while (network->host_count > 0) {
		sim_device_destroy(network->hosts[network->host_count - 1].device);
		network->host_count--;
	}
}

static uint64_t
next_event(const struct host *host)
{
	const struct rv_worker *worker = &host->device->worker;
	const struct sim_frame *first = TAILQ_FIRST(&host->in_flight);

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
	network->now = RTE_MAX(next, network->now + POLL_NS);
	for (unsigned int i = 0; i < network->host_count; i++)
		rove_poll(network->hosts[i].device);
}
