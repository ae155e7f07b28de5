/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An echo service and its client, each a guest on DPDK port 0. Restart either at any time.
 *
 *     echo EAL_OPTION... -- guest,ip=192.0.2.1/24               the service
 *     echo EAL_OPTION... -- guest,ip=192.0.2.2/24 192.0.2.1     a client
 */

#include <arpa/inet.h>
#include <err.h>

#include <rte_ethdev.h>

#include <rove.h>

#define CHECK(call) ((call) < 0 ? errx(1, "%s", rove_last_error()) : (void)0)
#define NEW(type, ...) (&(struct type){.size = sizeof(struct type), __VA_ARGS__})

/* Takes a request only when its reply has room, so a slow client holds back only itself. */
static void
serve(struct rove_channel *channel, uint32_t event)
{
	struct rte_mbuf *message;
	int length;

	while ((length = rove_channel_peek(channel)) >= 0 &&
	       rove_channel_check_send(channel, length) == 0 &&
	       rove_channel_receive_mbufs(channel, &message, 1) == 1)
		rove_channel_send_mbufs(channel, &message, 1);
	if (event == ROVE_CHANNEL_CLOSED)
		rove_channel_close(channel);
}

/* Sends one number at a time. A service that has restarted will not answer, so it asks again. */
static void
ask(struct rove_channel *channel, uint32_t event)
{
	static uint64_t number, reply, waiting;
	bool answered = rove_channel_receive(channel, &(struct iovec){&reply, 8}, 1) == 1;

	if (answered && reply == number && ++number % 100 == 0)
		warnx("%" PRIu64 " replies", number);
	if (!waiting || answered || event == ROVE_CHANNEL_RESET)
		waiting = rove_channel_send(channel, &(struct iovec){&number, 8}, 1) == 1;
}

int
main(int argc, char **argv)
{
	struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(7471)};
	int used = rte_eal_init(argc, argv), client = argc - used == 3;
	struct rte_mbuf *burst[32], **frames;
	struct rove_channel_event events[32];
	struct rove_channel_group *group;
	struct rove_channel *channel;
	struct rove_device *device;
	struct rte_mempool *pool;

	if (used < 0 || (client ? !inet_aton(argv[used + 2], &address.sin_addr) : argc - used != 2))
		errx(2, "usage: EAL_OPTION... -- guest,ip=ADDRESS/LENGTH [SERVICE]");
	pool = rte_pktmbuf_pool_create("all", 4095, 32, 0, RTE_MBUF_DEFAULT_BUF_SIZE,
				       SOCKET_ID_ANY);
	if (pool == NULL || rte_eth_dev_configure(0, 1, 1, &(struct rte_eth_conf){0}) < 0 ||
	    rte_eth_rx_queue_setup(0, 0, 256, SOCKET_ID_ANY, NULL, pool) < 0 ||
	    rte_eth_tx_queue_setup(0, 0, 256, SOCKET_ID_ANY, NULL) < 0 || rte_eth_dev_start(0) < 0)
		errx(1, "cannot start port 0");
	CHECK(rove_device_open(
		NEW(rove_device_attr, argv[used + 1], .guest = NEW(rove_guest_attr, .pool = pool)),
		&device));
	CHECK(rove_channel_group_create(device, NEW(rove_channel_group_attr, .pool = pool),
					&group));
	CHECK(client ? rove_channel_connect(group, (struct sockaddr *)&address, NULL, &channel) :
		       rove_channel_listen(group, (struct sockaddr *)&address, NULL));
	for (;;) {
		int count = rte_eth_rx_burst(0, 0, burst, 32);

		rte_pktmbuf_free_bulk(burst, rove_guest_input(device, burst, count));
		rove_poll(device);
		count = rove_channel_group_poll(group, events, 32);
		for (struct rove_channel_event *event = events; event < events + count; event++) {
			if (event->status != 0)
				warnx("%s", rove_channel_error(event->channel));
			(client ? ask : serve)(event->channel, event->type);
		}
		count = rove_guest_output(device, &frames);
		rove_guest_sent(device, rte_eth_tx_burst(0, 0, frames, count));
	}
}
