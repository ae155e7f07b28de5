/* SPDX-License-Identifier: BSD-3-Clause */
/* What the forwarder and its graph version share: setting up, and the mirroring itself. */

#include <rte_ethdev.h>

#include "mirror.h"

#define DESCRIPTORS 512
#define BACKLOG 256

atomic_bool stopping;

static struct rove_device *device;
static struct rove_qp *qp;
static uint32_t rkey;
static bool connected;
static uint16_t chosen_port;
static unsigned long mirrored, missed;

static void
stop(int number __rte_unused)
{
	stopping = true;
}

static void
start_port(uint16_t port, struct rte_mempool *pool)
{
	if (rte_eth_dev_configure(port, 1, 1, &(struct rte_eth_conf){0}) < 0 ||
	    rte_eth_rx_queue_setup(port, 0, DESCRIPTORS, SOCKET_ID_ANY, NULL, pool) < 0 ||
	    rte_eth_tx_queue_setup(port, 0, DESCRIPTORS, SOCKET_ID_ANY, NULL) < 0 ||
	    rte_eth_dev_start(port) < 0)
		errx(1, "cannot start port %u", port);
	rte_eth_promiscuous_enable(port);
}

struct rove_device *
mirror_start(int argc, char **argv)
{
	int used = rte_eal_init(argc, argv);
	struct rte_mempool *pool;
	struct rove_pd *pd;
	struct rove_cq *cq;

	if (used < 0 || argc - used != 4)
		errx(2, "usage: EAL_OPTION... -- guest,ip=ADDRESS/LENGTH COLLECTOR UDP_PORT");
	argv += used;
	chosen_port = strtoul(argv[3], NULL, 10);
	pool = rte_pktmbuf_pool_create("packets", 8191, 128, 0, RTE_MBUF_DEFAULT_BUF_SIZE,
				       SOCKET_ID_ANY);
	if (pool == NULL)
		errx(1, "cannot create the pool");
	start_port(0, pool);
	start_port(1, pool);

	CHECK(rove_device_open(
		NEW(rove_device_attr, argv[1], .guest = NEW(rove_guest_attr, pool, .port_id = 0)),
		&device));
	CHECK(rove_pd_create(device, &pd));
	CHECK(rove_cq_create(device, NEW(rove_cq_attr, .cqe = BACKLOG), &cq));
	CHECK(rove_qp_create(
		pd, NEW(rove_qp_init_attr, cq, cq, .max_send_wr = BACKLOG, .max_send_sge = 1),
		&qp));
	start_connecting(device, qp, argv[2], FIRST_PORT);
	signal(SIGINT, stop);
	signal(SIGTERM, stop);
	return device;
}

static bool
is_chosen(const struct rte_mbuf *mbuf)
{
	const struct {
		struct rte_ether_hdr ether;
		struct rte_ipv4_hdr ip;
		struct rte_udp_hdr udp;
	} __attribute__((packed, aligned(2))) *headers = rte_pktmbuf_mtod(mbuf, const void *);

	return mbuf->data_len >= sizeof(*headers) && mbuf->pkt_len <= SLOT_SIZE &&
	       headers->ether.ether_type == htons(RTE_ETHER_TYPE_IPV4) &&
	       headers->ip.version_ihl == RTE_IPV4_VHL_DEF &&
	       headers->ip.next_proto_id == IPPROTO_UDP &&
	       headers->udp.dst_port == htons(chosen_port);
}

/* Rove gets a reference of its own, which it drops once the collector has the packet. */
static void
mirror(struct rte_mbuf *mbuf)
{
	uint32_t slot = mirrored % SLOTS;
	struct rove_send_wr wr = {.mbuf = mbuf,
				  .opcode = ROVE_WR_RDMA_WRITE_WITH_IMM,
				  .flags = ROVE_SEND_MBUF,
				  .imm_data = htonl(slot),
				  .remote_addr = (uint64_t)slot * SLOT_SIZE};

	connected = connected || is_connected(device, &rkey);
	wr.rkey = rkey;
	rte_pktmbuf_refcnt_update(mbuf, 1);
	if (connected && rove_qp_error(qp) == NULL && rove_post_send(qp, &wr, 1) == 1) {
		mirrored++;
	} else {
		rte_pktmbuf_free(mbuf);
		missed++;
	}
}

void
mirror_burst(struct rte_mbuf **burst, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		if (is_chosen(burst[i]))
			mirror(burst[i]);
}

void
mirror_report(void)
{
	printf("mirrored %lu, missed %lu\n", mirrored, missed);
}
