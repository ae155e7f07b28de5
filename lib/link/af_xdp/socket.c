/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The link over a kernel interface, through an AF_XDP socket on each of its receive queues. DPDK's
 * af_xdp port would take all of a queue's traffic from the kernel, and cannot wake a process.
 */

#include <errno.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <bpf/bpf.h>
#include <xdp/xsk.h>

#include "diag/error.h"
#include "link/af_xdp/program.h"
#include "link/port_sharing.h"
#include "net/unreachable.h"
#include "os/close_on_fork.h"

/* The kernel limits a UMEM chunk to a page, and reserves part of each chunk as headroom. */
#define CHUNK 4096
#define RX_CHUNKS 1024
#define TX_CHUNKS 256
/* A kernel that copies frames sends this many in one call, and then says EAGAIN. */
#define KERNEL_BATCH 32
#define AREA_BYTES ((size_t)(RX_CHUNKS + TX_CHUNKS) * CHUNK)
/* Each queue pins its own UMEM area, and is checked in every poll iteration. */
#define MOST_QUEUES 16
/* The kernel frees a queue some time after its last socket was closed. */
#define BIND_TRIES 200
#define BIND_INTERVAL_US 10000

struct queue {
	struct xsk_ring_cons rx, sent;
	struct xsk_ring_prod fill, tx;
	uint8_t *area;
	struct xsk_umem *umem;
	struct xsk_socket *socket;
	int fd;
};

struct xdp_link {
	struct rv_link link;
	unsigned int queue_count;
	struct queue *current; /* the queue of the last received burst */
	uint32_t rx_held, rx_first;
	uint32_t reserved, spare_count;
	int send_error, epoll_fd;
	int icmp[2]; /* by rv_is_ipv6() */
	struct rv_xdp_program program;
	struct rv_port_sharing sharing;
	uint32_t spare[TX_CHUNKS]; /* free chunks of queue 0, which does all sending */
	struct queue queues[];
};

static struct xdp_link *
xdp_of(struct rv_link *link)
{
	return container_of(link, struct xdp_link, link);
}

/* Returns the last burst's chunks to the fill ring, which has room for every chunk. */
static void
refill_rx(struct xdp_link *xdp)
{
	struct queue *queue = xdp->current;
	uint32_t to = 0;

	xsk_ring_prod__reserve(&queue->fill, xdp->rx_held, &to);
	for (uint32_t i = 0; i < xdp->rx_held; i++)
		*xsk_ring_prod__fill_addr(&queue->fill, to + i) = RTE_ALIGN_FLOOR(
			xsk_ring_cons__rx_desc(&queue->rx, xdp->rx_first + i)->addr, CHUNK);
	xsk_ring_cons__release(&queue->rx, xdp->rx_held);
	xsk_ring_prod__submit(&queue->fill, xdp->rx_held);
	xdp->rx_held = 0;
}

static unsigned int
xdp_receive(struct rv_link *link, struct rv_frame *frames)
{
	struct xdp_link *xdp = xdp_of(link);
	struct queue *queue = xdp->current;

	if (xdp->rx_held > 0)
		refill_rx(xdp);
	for (unsigned int i = 0; i < xdp->queue_count && xdp->rx_held == 0; i++) {
		if (++queue == xdp->queues + xdp->queue_count)
			queue = xdp->queues;
		xdp->rx_held = xsk_ring_cons__peek(&queue->rx, RV_LONG_BURST, &xdp->rx_first);
		if (xdp->rx_held == 0 && unlikely(xsk_ring_prod__needs_wakeup(&queue->fill)))
			recv(queue->fd, NULL, 0, MSG_DONTWAIT);
	}
	xdp->current = queue;
	for (uint32_t i = 0; i < xdp->rx_held; i++) {
		const struct xdp_desc *desc = xsk_ring_cons__rx_desc(&queue->rx, xdp->rx_first + i);

		frames[i] = (struct rv_frame){queue->area + desc->addr, desc->len};
	}
	return xdp->rx_held;
}

static void
collect_sent(struct xdp_link *xdp)
{
	struct xsk_ring_cons *sent = &xdp->queues->sent;
	uint32_t first = 0, count = xsk_ring_cons__peek(sent, TX_CHUNKS, &first);

	for (uint32_t i = 0; i < count; i++)
		xdp->spare[xdp->spare_count++] = *xsk_ring_cons__comp_addr(sent, first + i);
	xsk_ring_cons__release(sent, count);
}

static uint8_t *
xdp_reserve(struct rv_tx_ops *tx_ops, uint32_t qpn __rte_unused, uint32_t len)
{
	struct xdp_link *xdp = container_of(tx_ops, struct xdp_link, link.tx_ops);
	struct queue *queue = xdp->queues;
	uint32_t index, chunk;

	if (unlikely(xdp->spare_count == 0))
		collect_sent(xdp);
	if (unlikely(xdp->spare_count == 0 || len > CHUNK ||
		     xsk_ring_prod__reserve(&queue->tx, 1, &index) == 0))
		return NULL;
	chunk = xdp->spare[--xdp->spare_count];
	*xsk_ring_prod__tx_desc(&queue->tx, index) = (struct xdp_desc){.addr = chunk, .len = len};
	xdp->reserved++;
	return queue->area + chunk;
}

static bool
has_unsent(struct queue *queue)
{
	return xsk_prod_nb_free(&queue->tx, TX_CHUNKS) < TX_CHUNKS;
}

static bool
xdp_flush(struct rv_link *link)
{
	struct xdp_link *xdp = xdp_of(link);
	struct queue *queue = xdp->queues;

	if (xdp->reserved > 0)
		xsk_ring_prod__submit(&queue->tx, xdp->reserved);
	else if (!has_unsent(queue))
		return false;
	xdp->reserved = 0;
	for (int i = 0; i < TX_CHUNKS / KERNEL_BATCH && xsk_ring_prod__needs_wakeup(&queue->tx);
	     i++) {
		xdp->send_error = send(queue->fd, NULL, 0, MSG_DONTWAIT) < 0 ? errno : 0;
		/* EBUSY means a dropped frame. Other errors leave the frame in the ring. */
		link->counters[RV_DROP_TX_ERROR] += xdp->send_error == EBUSY;
		if (xdp->send_error != EAGAIN || !has_unsent(queue))
			break;
	}
	collect_sent(xdp);
	return has_unsent(queue);
}

/* The epoll set is created on demand, because watching a socket adds a cost to each frame. */
static int
xdp_wake_fd(struct rv_link *link)
{
	struct xdp_link *xdp = xdp_of(link);

	if (xdp->epoll_fd < 0)
		xdp->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	for (unsigned int i = 0; i < xdp->queue_count; i++)
		if (epoll_ctl(xdp->epoll_fd, EPOLL_CTL_ADD, xdp->queues[i].fd,
			      &(struct epoll_event){.events = EPOLLIN}) < 0 &&
		    errno != EEXIST)
			return -1;
	return xdp->epoll_fd;
}

static void
xdp_count(struct rv_link *link)
{
	struct xdp_link *xdp = xdp_of(link);

	link->counters[RV_DROP_RX_OVERFLOW] = 0;
	for (unsigned int i = 0; i < xdp->queue_count; i++) {
		struct xdp_statistics stats = {0};
		socklen_t len = sizeof(stats);

		getsockopt(xdp->queues[i].fd, SOL_XDP, XDP_STATISTICS, &stats, &len);
		link->counters[RV_DROP_RX_OVERFLOW] += stats.rx_dropped + stats.rx_ring_full;
	}
}

static const char *
xdp_diagnose(struct rv_link *link, uint32_t qpn __rte_unused)
{
	int error = xdp_of(link)->send_error;

	if (error == 0 || error == EAGAIN)
		return NULL;
	return "the kernel refused frames: check that the interface is up with its MTU unchanged";
}

static bool
xdp_next_refusal(struct rv_link *link, struct in6_addr *host)
{
	const int *icmp = xdp_of(link)->icmp;

	return rv_unreachable_read(icmp[false], false, host) ||
	       rv_unreachable_read(icmp[true], true, host);
}

static void
xdp_set_mac(struct rv_link *link, const struct rte_ether_addr *mac)
{
	rv_xdp_set_mac(&xdp_of(link)->program, mac);
}

static int
xdp_close(struct rv_link *link)
{
	struct xdp_link *xdp = xdp_of(link);

	if (xdp->epoll_fd >= 0)
		close(xdp->epoll_fd);
	rv_close_on_fork_close(xdp->icmp[false]);
	rv_close_on_fork_close(xdp->icmp[true]);
	rv_xdp_detach(&xdp->program);
	for (struct queue *queue = xdp->queues; queue < xdp->queues + xdp->queue_count; queue++) {
		if (queue->socket != NULL)
			rv_close_on_fork_forget(queue->fd);
		xsk_socket__delete(queue->socket);
		xsk_umem__delete(queue->umem);
		if (queue->area != NULL)
			munmap(queue->area, AREA_BYTES);
	}
	rv_port_sharing_end(&xdp->sharing);
	rv_free(xdp);
	return 0;
}

static int
create_area(struct queue *queue)
{
	const struct xsk_umem_config config = {
		.fill_size = RX_CHUNKS, .comp_size = TX_CHUNKS, .frame_size = CHUNK};
	void *area =
		mmap(NULL, AREA_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uint32_t first = 0;
	int ret;

	if (area == MAP_FAILED)
		return rv_fail_errno("cannot map memory for AF_XDP");
	rv_unmap_on_fork(area, AREA_BYTES);
	queue->area = area;
	ret = xsk_umem__create(&queue->umem, area, AREA_BYTES, &queue->fill, &queue->sent, &config);
	if (ret < 0)
		return rv_fail(
			-ret,
			"cannot give AF_XDP %zu MiB (%s): it takes CAP_NET_RAW, and room under 'ulimit -l'",
			AREA_BYTES >> 20, strerror(-ret));
	xsk_ring_prod__reserve(&queue->fill, RX_CHUNKS, &first);
	for (uint64_t i = 0; i < RX_CHUNKS; i++)
		*xsk_ring_prod__fill_addr(&queue->fill, first + i) = (TX_CHUNKS + i) * CHUNK;
	xsk_ring_prod__submit(&queue->fill, RX_CHUNKS);
	return 0;
}

/* Each ring is a mapping of the socket, from the producer's index to the last entry. */
static void
unmap_rings_on_fork(struct queue *queue)
{
	const struct {
		void *start, *end;
	} rings[] = {
		{queue->rx.producer, (struct xdp_desc *)queue->rx.ring + RX_CHUNKS},
		{queue->tx.producer, (struct xdp_desc *)queue->tx.ring + TX_CHUNKS},
		{queue->fill.producer, (uint64_t *)queue->fill.ring + RX_CHUNKS},
		{queue->sent.producer, (uint64_t *)queue->sent.ring + TX_CHUNKS},
	};

	for (size_t i = 0; i < RTE_DIM(rings); i++)
		rv_unmap_on_fork(rings[i].start, RTE_PTR_DIFF(rings[i].end, rings[i].start));
}

static int
bind_queue(struct xdp_link *xdp, const char *name, uint32_t index)
{
	const struct xsk_socket_config config = {
		.rx_size = RX_CHUNKS,
		.tx_size = TX_CHUNKS,
		.libxdp_flags = XSK_LIBXDP_FLAGS__INHIBIT_PROG_LOAD,
		.bind_flags = XDP_USE_NEED_WAKEUP | (xdp->program.in_driver ? 0 : XDP_COPY),
	};
	struct queue *queue = &xdp->queues[index];
	int tries = BIND_TRIES, ret;

	while ((ret = xsk_socket__create(&queue->socket, name, index, queue->umem, &queue->rx,
					 &queue->tx, &config)) == -EBUSY &&
	       --tries > 0)
		usleep(BIND_INTERVAL_US);
	if (ret == 0) {
		queue->fd = rv_close_on_fork(xsk_socket__fd(queue->socket));
		unmap_rings_on_fork(queue);
		ret = bpf_map_update_elem(xdp->program.sockets, &index, &queue->fd, BPF_ANY);
	}
	if (ret < 0)
		return rv_fail(-ret,
			       "cannot bind AF_XDP to queue %u of %s (%s): leave out xdp:", index,
			       name, strerror(-ret));
	return 0;
}

/* A driver that does not report its channels has one queue. */
static unsigned int
count_queues(const char *name)
{
	struct ethtool_channels channels = {.cmd = ETHTOOL_GCHANNELS};
	struct ifreq request = {.ifr_data = (void *)&channels};
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	memcpy(request.ifr_name, name, IF_NAMESIZE);
	if (fd >= 0) {
		ioctl(fd, SIOCETHTOOL, &request);
		close(fd);
	}
	return channels.rx_count + channels.combined_count ?: 1;
}

static int
start(struct xdp_link *xdp, const char *name, const struct rv_interface *interface, uint32_t vni)
{
	int ret = rv_port_sharing_exclude(&xdp->sharing, interface);

	if (ret == 0)
		ret = rv_xdp_attach(&xdp->program, interface, vni, xdp->queue_count);
	for (uint32_t i = 0; ret == 0 && i < xdp->queue_count; i++)
		ret = create_area(&xdp->queues[i]) ?: bind_queue(xdp, name, i);
	for (; xdp->spare_count < TX_CHUNKS; xdp->spare_count++)
		xdp->spare[xdp->spare_count] = xdp->spare_count * CHUNK;
	return ret;
}

int
rv_xdp_open(const struct rv_link_attr *attr, const struct rv_interface *interface, uint32_t vni,
	    struct rv_link **link)
{
	char name[IF_NAMESIZE] = "";
	struct xdp_link *xdp;
	unsigned int queues;
	int ret;

	if (if_indextoname(interface->ifindex, name) == NULL)
		return rv_fail_errno("cannot find the interface");
	queues = count_queues(name);
	if (queues > MOST_QUEUES)
		return rv_fail(
			EINVAL,
			"%s has %u receive queues, and xdp: takes up to %d: run 'ethtool -L %s combined 1'",
			name, queues, MOST_QUEUES, name);
	xdp = rv_alloc(attr->heap, sizeof(*xdp) + queues * sizeof(xdp->queues[0]), "a link");
	if (xdp == NULL)
		return -ENOMEM;
	xdp->queue_count = queues;
	xdp->current = xdp->queues;
	xdp->epoll_fd = xdp->program.sockets = xdp->program.attachment = -1;
	xdp->icmp[false] = rv_close_on_fork(rv_unreachable_open(false, interface->ifindex));
	xdp->icmp[true] = rv_close_on_fork(rv_unreachable_open(true, interface->ifindex));
	ret = start(xdp, name, interface, vni);
	if (ret < 0) {
		xdp_close(&xdp->link);
		return ret;
	}
	xdp->link = (struct rv_link){
		.tx_ops.reserve = xdp_reserve,
		.receive = xdp_receive,
		.medium = RV_MEDIUM_KERNEL,
		.flush = xdp_flush,
		.close = xdp_close,
		.wake_fd = xdp_wake_fd,
		.count = xdp_count,
		.diagnose = xdp_diagnose,
		.next_refusal = xdp_next_refusal,
		.long_bursts = true,
		.set_mac = xdp_set_mac,
		.counters = attr->counters,
	};
	*link = &xdp->link;
	return rv_claim_slot(&xdp->link.claims, attr->slot, &xdp->link.slot);
}
