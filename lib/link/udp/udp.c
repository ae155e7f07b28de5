/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The link over a kernel interface, through ordinary UDP sockets. It needs no privilege, and the
 * host's firewall sees its packets.
 *
 * The processes that use one interface also form an shm network. It gives each its slot, carries
 * their traffic to one another, and lets each pass on the packets that the kernel gave it for
 * others.
 */

#include <errno.h>
#include <inttypes.h>
#include <linux/sock_diag.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "link/shm/shm.h"
#include "link/udp/rx.h"
#include "link/udp/steering.h"
#include "link/udp/tx.h"

/* A poll that returns no frames must have drained the socket, or a sleeper would miss the rest. */
#define MOST_READS 4096

struct udp_link {
	struct rv_link link;
	struct rv_link *local;
	bool busy;	  /* the last receive() found frames in the socket */
	bool local_first; /* which of the two sources the next receive() tries first */
	int epoll_fd;
	struct rv_interface underlay; /* with a tunnel, the device's interface is the inner one */
	struct rv_port_sharing port;
	struct rv_steering steering;
	struct rv_udp_peers peers;
	struct rv_udp_tx tx;
	struct rv_udp_rx rx;
};

static struct udp_link *
udp_of(struct rv_link *link)
{
	return container_of(link, struct udp_link, link);
}

static uint8_t *
udp_reserve(struct rv_tx_ops *tx_ops, uint32_t qpn, uint32_t len)
{
	return rv_udp_tx_reserve(&container_of(tx_ops, struct udp_link, link.tx_ops)->tx, qpn, len);
}

static bool
udp_flush(struct rv_link *link)
{
	struct udp_link *udp = udp_of(link);
	bool blocked = rv_udp_tx_flush(&udp->tx);

	return udp->local->flush(udp->local) || blocked;
}

static void
forward(struct udp_link *udp, const struct rv_frame *frame, uint32_t slot)
{
	struct rv_tx_ops *local = &udp->local->tx_ops;
	uint8_t *to = local->reserve(local, slot << RV_SLOT_SHIFT, frame->len);

	if (to == NULL) {
		udp->link.counters[RV_DROP_INBOX_FULL]++;
		return;
	}
	memcpy(to, frame->data, frame->len);
	udp->local->flush(udp->local);
	udp->link.counters[RV_RELAYED_PACKETS] += rv_steering_is_member(&udp->steering, slot);
}

static void
copy_to_others(struct udp_link *udp, const struct rv_frame *frame)
{
	for (uint32_t slot = RV_FIRST_SLOT;
	     !udp->steering.alone && slot < RV_FIRST_SLOT + RV_USABLE_SLOTS; slot++)
		if (slot != udp->link.slot && rv_steering_is_member(&udp->steering, slot))
			forward(udp, frame, slot);
}

/*
 * Passes on a frame that is not for our slot alone, and returns whether we keep it too. The kernel
 * gives multicast to every socket, unless that is in a tunnel.
 */
static __rte_noinline bool
share(struct udp_link *udp, const struct rv_frame *frame, uint32_t slot)
{
	if (slot == RV_SLOTS - 1 && !udp->rx.attr.tunnel)
		return true;
	if (slot - RV_FIRST_SLOT >= RV_USABLE_SLOTS) {
		copy_to_others(udp, frame);
		return true;
	}
	forward(udp, frame, slot);
	rv_steering_suspect(&udp->steering);
	return false;
}

/* Returns how many of a bundle's frames are ours. Those include the damaged ones, to be counted. */
static inline unsigned int
keep_ours(struct udp_link *udp, struct rv_frame *frames, unsigned int count, uint64_t unchecked)
{
	size_t offset = udp->rx.path.head_offset + sizeof(uint32_t);
	unsigned int kept = 0;

	for (const struct rv_frame *frame = frames; frame < frames + count;
	     frame++, unchecked >>= 1) {
		const uint8_t *payload = frame->data + offset;
		const struct rv_bth *bth = (const void *)payload;
		uint32_t slot = udp->link.slot;

		if (likely(!(unchecked & 1))) {
			slot = (be32toh(bth->qpn) & RV_QPN_MASK) >> RV_SLOT_SHIFT;
		} else {
			if (rv_steering_take_probe(&udp->steering, payload, frame->len - offset))
				continue;
			if (udp->rx.attr.tunnel)
				slot = rv_steering_inner_slot(payload, frame->len - offset);
			udp->link.icrcs_checked = false;
		}
		if (likely(slot == udp->link.slot) || share(udp, frame, slot))
			frames[kept++] = *frame;
	}
	return kept;
}

/* Looking for a second bundle costs a system call, which a lone one should not wait for. */
static unsigned int
receive_remote(struct udp_link *udp, struct rv_frame *frames)
{
	struct rv_udp_rx *rx = &udp->rx;
	unsigned int count = 0, unpacked = 0;

	udp->link.icrcs_checked = true;
	for (unsigned int reads = 0; reads < MOST_READS; reads++) {
		uint64_t unchecked = 0;
		unsigned int more;

		if (count == 0) {
			rv_udp_rx_release(rx);
			unpacked = 0;
		}
		if (!rv_udp_rx_has_packets(rx) &&
		    ((count > 0 && !udp->busy) || !rv_udp_rx_read(rx)))
			break;
		more = rv_udp_rx_unpack(rx, frames + count, RV_LONG_BURST - unpacked, &unchecked);
		count += keep_ours(udp, frames + count, more, unchecked);
		unpacked += more;
		if (unpacked == RV_LONG_BURST && count > 0)
			break;
	}
	udp->busy = count > 0;
	return count;
}

static unsigned int
receive_local(struct udp_link *udp, struct rv_frame *frames)
{
	udp->link.icrcs_checked = false;
	return udp->local->receive(udp->local, frames);
}

static unsigned int
udp_receive(struct rv_link *link, struct rv_frame *frames)
{
	struct udp_link *udp = udp_of(link);
	unsigned int count = 0;
	bool local_first = udp->local_first;

	rv_steering_poll(&udp->steering);
	if (local_first)
		count = receive_local(udp, frames);
	udp->local_first = count == 0;
	if (count == 0)
		count = receive_remote(udp, frames);
	if (count == 0 && !local_first)
		count = receive_local(udp, frames);
	return count;
}

/* The epoll set is created on demand, because watching a socket adds a cost to each packet. */
static int
udp_wake_fd(struct rv_link *link)
{
	struct udp_link *udp = udp_of(link);
	int fds[] = {udp->port.socket, udp->local->wake_fd(udp->local)};

	if (udp->epoll_fd < 0)
		udp->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	for (size_t i = 0; i < RTE_DIM(fds); i++)
		if (epoll_ctl(udp->epoll_fd, EPOLL_CTL_ADD, fds[i],
			      &(struct epoll_event){.events = EPOLLIN}) < 0 &&
		    errno != EEXIST)
			return -1;
	return udp->epoll_fd;
}

static bool
udp_arm(struct rv_link *link)
{
	struct udp_link *udp = udp_of(link);

	rv_steering_arm(&udp->steering);
	return udp->local->arm(udp->local);
}

static void
udp_count(struct rv_link *link)
{
	uint32_t info[SK_MEMINFO_VARS] = {0};

	if (getsockopt(udp_of(link)->port.socket, SOL_SOCKET, SO_MEMINFO, info,
		       &(socklen_t){sizeof(info)}) == 0)
		link->counters[RV_DROP_RX_OVERFLOW] = info[SK_MEMINFO_DROPS];
}

static const char *
udp_diagnose(struct rv_link *link, uint32_t qpn)
{
	struct udp_link *udp = udp_of(link);

	rv_udp_tx_read_errors(&udp->tx);
	return rv_udp_errors_explain(&udp->tx.errors, qpn, udp->port.udp_port);
}

static bool
udp_next_refusal(struct rv_link *link, struct in6_addr *host)
{
	struct rv_udp_tx *tx = &udp_of(link)->tx;

	rv_udp_tx_read_errors(tx);
	return rv_udp_errors_next_refusal(&tx->errors, host);
}

static enum rv_ping
udp_ping(struct rv_link *link, uint32_t slot)
{
	return udp_of(link)->local->ping(udp_of(link)->local, slot);
}

static int
udp_close(struct rv_link *link)
{
	struct udp_link *udp = udp_of(link);

	if (udp->epoll_fd >= 0)
		close(udp->epoll_fd);
	rv_udp_tx_close(&udp->tx);
	rv_port_sharing_end(&udp->port);
	rv_steering_leave(&udp->steering);
	if (udp->local != NULL)
		udp->local->close(udp->local);
	rv_free(udp);
	return 0;
}

/* The dots keep the name apart from any that shm:NAME can have. */
static int
open_local(struct udp_link *udp, const struct rv_link_attr *attr,
	   const struct rv_interface *interface)
{
	uint64_t namespace;
	char name[48];
	int ret = rv_network_namespace(&namespace);

	if (ret < 0)
		return ret;
	snprintf(name, sizeof(name), "udp.%" PRIx64 ".%d.%u", namespace, interface->ifindex,
		 rv_interface_udp_port(interface));
	return rv_shm_open(attr, name, &udp->local);
}

static int
start(struct udp_link *udp, const struct rv_link_attr *attr, const struct rv_interface *interface,
      enum rv_gso gso)
{
	const struct rv_shm_registry *registry = rv_shm_registry(udp->local);
	const struct rv_interface *current = interface->underlay ? &udp->underlay : attr->interface;
	int ret = rv_port_sharing_join(&udp->port, interface, registry->file);

	udp->underlay = *interface;
	if (ret == 0)
		ret = rv_steering_join(&udp->steering, registry, &udp->port, current);
	if (ret == 0)
		ret = rv_udp_rx_open(&udp->rx, &(struct rv_udp_rx_attr){
						       .socket = udp->port.socket,
						       .port = udp->port.udp_port,
						       .tunnel = interface->underlay,
						       .counters = attr->counters,
						       .peers = &udp->peers,
						       .interface = current,
					       });
	if (ret == 0)
		ret = rv_udp_tx_open(&udp->tx, &(struct rv_udp_tx_attr){
						       .ifindex = interface->ifindex,
						       .tunnel = interface->underlay,
						       .gso = gso,
						       .own_port = {.fd = udp->port.socket,
								    .port = udp->port.udp_port},
						       .counters = attr->counters,
						       .peers = &udp->peers,
						       .local = udp->local,
						       .interface = current,
					       });
	return ret;
}

int
rv_udp_open(const struct rv_link_attr *attr, const struct rv_interface *interface, enum rv_gso gso,
	    struct rv_link **link)
{
	struct udp_link *udp = rv_alloc(attr->heap, sizeof(*udp), "a link");
	int ret;

	if (udp == NULL)
		return -ENOMEM;
	udp->epoll_fd = udp->port.socket = udp->port.lock = -1;
	ret = open_local(udp, attr, interface) ?: start(udp, attr, interface, gso);
	if (ret < 0) {
		udp_close(&udp->link);
		return ret;
	}
	udp->link = (struct rv_link){
		.tx_ops.reserve = udp_reserve,
		.receive = udp_receive,
		.medium = RV_MEDIUM_KERNEL,
		.flush = udp_flush,
		.close = udp_close,
		.wake_fd = udp_wake_fd,
		.arm = udp_arm,
		.count = udp_count,
		.diagnose = udp_diagnose,
		.next_refusal = udp_next_refusal,
		.ping = udp_ping,
		.counters = attr->counters,
		.slot = udp->local->slot,
		.claims = udp->local->claims,
		.shared = true,
		.long_bursts = true,
	};
	*link = &udp->link;
	return 0;
}
