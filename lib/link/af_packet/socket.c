/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The link over a kernel interface, through an AF_PACKET ring. DPDK's af_packet port would copy all
 * the interface's traffic to every process, and cannot wake a sleeping process. Frames to our own
 * addresses go through the loopback interface, so that the processes that share an interface reach
 * one another. Multicast is sent on both interfaces.
 */

#include <errno.h>
#include <linux/filter.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "diag/error.h"
#include "link/port_sharing.h"
#include "os/close_on_fork.h"
#include "wire/parse.h"

#define LOOPBACK_IFINDEX 1
#define RING_FRAMES 1024
#define FRAME_SIZE 8192
#define BLOCK_SIZE 65536
#define RING_BYTES ((size_t)RING_FRAMES * FRAME_SIZE)
#define TX_QUEUE (2 * RV_BURST)
#define TX_BUFFER_BYTES (4 << 20)

struct packet_link {
	struct rv_link link;
	int fd;
	uint8_t *ring;
	uint32_t next, rx_held;
	unsigned int tx_sent, tx_addressed, tx_count;
	bool refused; /* the latest send failed, and not for a full queue */
	struct rte_ether_addr mac;
	const struct rv_interface *interface;
	struct sockaddr_ll outward, inward;
	struct rv_port_sharing sharing;
	struct mmsghdr messages[TX_QUEUE];
	struct iovec iovs[TX_QUEUE];
	uint8_t frames[TX_QUEUE][RTE_CACHE_LINE_ROUNDUP(RV_MAX_FRAME)];
};

static struct tpacket2_hdr *
ring_frame(const struct packet_link *packet, uint32_t index)
{
	return (struct tpacket2_hdr *)(packet->ring + (size_t)(index % RING_FRAMES) * FRAME_SIZE);
}

static unsigned int
packet_receive(struct rv_link *link, struct rv_frame *frames)
{
	struct packet_link *packet = container_of(link, struct packet_link, link);

	for (; packet->rx_held > 0; packet->rx_held--)
		__atomic_store_n(&ring_frame(packet, packet->next - packet->rx_held)->tp_status,
				 TP_STATUS_KERNEL, __ATOMIC_RELEASE);
	for (; packet->rx_held < RV_BURST; packet->next++) {
		struct tpacket2_hdr *header = ring_frame(packet, packet->next);

		if (!(__atomic_load_n(&header->tp_status, __ATOMIC_ACQUIRE) & TP_STATUS_USER))
			break;
		frames[packet->rx_held++] =
			(struct rv_frame){(uint8_t *)header + header->tp_mac, header->tp_snaplen};
	}
	return packet->rx_held;
}

static uint8_t *
packet_reserve(struct rv_tx_ops *tx_ops, uint32_t qpn __rte_unused, uint32_t len)
{
	struct packet_link *packet = container_of(tx_ops, struct packet_link, link.tx_ops);

	if (unlikely(packet->tx_count == TX_QUEUE))
		return NULL;
	packet->iovs[packet->tx_count].iov_len = len;
	return packet->frames[packet->tx_count++];
}

/* Checks the IP address too, because without ARP (as on ipvlan) every peer has our MAC address. */
static bool
is_for_us(const struct packet_link *packet, const uint8_t *frame)
{
	const struct rte_ether_hdr *ethernet = (const void *)frame;
	const uint8_t *ip = frame + sizeof(*ethernet);
	struct in6_addr to;

	if (likely(!rte_is_same_ether_addr(&ethernet->dst_addr, &packet->mac)))
		return false;
	if (ethernet->ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV6))
		memcpy(&to, ip + offsetof(struct rte_ipv6_hdr, dst_addr), sizeof(to));
	else
		to = rv_map_ipv4(ip + offsetof(struct rte_ipv4_hdr, dst_addr));
	return rv_interface_owns(packet->interface, &to);
}

static void
address_message(struct packet_link *packet, unsigned int index)
{
	const struct rte_ether_addr *to = (const void *)packet->frames[index];
	struct msghdr *message = &packet->messages[index].msg_hdr;

	if (unlikely(rte_is_multicast_ether_addr(to))) {
		message->msg_name = &packet->inward;
		sendmsg(packet->fd, message, MSG_DONTWAIT);
	}
	message->msg_name =
		is_for_us(packet, packet->frames[index]) ? &packet->inward : &packet->outward;
}

static bool
packet_flush(struct rv_link *link)
{
	struct packet_link *packet = container_of(link, struct packet_link, link);

	for (; packet->tx_addressed < packet->tx_count; packet->tx_addressed++)
		address_message(packet, packet->tx_addressed);
	while (packet->tx_sent < packet->tx_count) {
		int sent = sendmmsg(packet->fd, packet->messages + packet->tx_sent,
				    packet->tx_count - packet->tx_sent, MSG_DONTWAIT);

		if (sent < 0 && errno == EAGAIN)
			return true;
		packet->refused = sent < 0 && errno != ENOBUFS;
		if (sent < 0)
			link->counters[RV_DROP_TX_ERROR]++;
		packet->tx_sent += RTE_MAX(sent, 1);
	}
	packet->tx_sent = packet->tx_addressed = packet->tx_count = 0;
	return false;
}

static int
packet_wake_fd(struct rv_link *link)
{
	return container_of(link, struct packet_link, link)->fd;
}

static void
packet_count(struct rv_link *link)
{
	struct tpacket_stats stats;
	socklen_t len = sizeof(stats);

	if (getsockopt(packet_wake_fd(link), SOL_PACKET, PACKET_STATISTICS, &stats, &len) == 0)
		link->counters[RV_DROP_RX_OVERFLOW] += stats.tp_drops;
}

static const char *
packet_diagnose(struct rv_link *link, uint32_t qpn __rte_unused)
{
	if (!container_of(link, struct packet_link, link)->refused)
		return NULL;
	return "the kernel refused frames: check that the interface is up with its MTU unchanged, and lo too for a peer on this machine";
}

static int
packet_close(struct rv_link *link)
{
	struct packet_link *packet = container_of(link, struct packet_link, link);

	if (packet->ring != NULL)
		munmap(packet->ring, RING_BYTES);
	rv_close_on_fork_close(packet->fd);
	rv_port_sharing_end(&packet->sharing);
	rv_free(packet);
	return 0;
}

#define LOAD(size, offset) BPF_STMT(BPF_LD | BPF_##size | BPF_ABS, offset)
#define SKIP_IF(value, count) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, count, 0)
#define RETURN(bytes) BPF_STMT(BPF_RET | BPF_K, bytes)
#define REQUIRE(value) SKIP_IF(value, 1), RETURN(0)
#define REQUIRE_MAC_LEN 6
#define REQUIRE_MAC(offset, mac)                                                  \
	LOAD(W, offset), REQUIRE(be32toh(rv_load32(mac))), LOAD(H, (offset) + 4), \
		REQUIRE(be16toh(rv_load16((mac) + 4)))
#define REQUIRE_ROCE_LEN 13
#define REQUIRE_ROCE(type, protocol_offset, port, slot_mask, slot)                             \
	LOAD(B, ETH_HLEN + offsetof(type, protocol_offset)), REQUIRE(IPPROTO_UDP),             \
		LOAD(H, ETH_HLEN + sizeof(type) + offsetof(struct rte_udp_hdr, dst_port)),     \
		REQUIRE(port),                                                                 \
		LOAD(W, ETH_HLEN + sizeof(type) + sizeof(struct rte_udp_hdr) +                 \
				offsetof(struct rv_bth, qpn)),                                 \
		BPF_STMT(BPF_ALU | BPF_AND | BPF_K, slot_mask), SKIP_IF(0, 3),                 \
		SKIP_IF((RV_SLOTS - 1) << RV_SLOT_SHIFT, 2), REQUIRE((slot) << RV_SLOT_SHIFT), \
		RETURN(UINT32_MAX)

/*
 * Accepts only RoCE frames for this interface whose destination QP is in our slot or is addressed
 * to all slots. VXLAN frames are accepted whatever their slot.
 */
static int
attach_filter(const struct packet_link *packet)
{
	const uint8_t *mac = packet->mac.addr_bytes;
	uint16_t port = packet->sharing.udp_port;
	uint32_t slot_mask = port == RV_ROCE_UDP_PORT ? (RV_SLOTS - 1) << RV_SLOT_SHIFT : 0;
	struct sock_filter code[] = {
		LOAD(W, SKF_AD_OFF + SKF_AD_IFINDEX),
		SKIP_IF(packet->outward.sll_ifindex, 2 + REQUIRE_MAC_LEN),
		REQUIRE(LOOPBACK_IFINDEX),
		REQUIRE_MAC(ETH_ALEN, mac),
		/*
		 * A tagged frame belongs to the VLAN's own interface. When Linux 5 passes the frame
		 * on to that interface, it clears only the tag-present flag and leaves the tag's
		 * value.
		 */
		LOAD(W, SKF_AD_OFF + SKF_AD_VLAN_TAG_PRESENT),
		SKIP_IF(0, 4),
		LOAD(W, SKF_AD_OFF + SKF_AD_VLAN_TAG),
		BPF_STMT(BPF_ALU | BPF_AND | BPF_K, RV_VLAN_ID_MASK),
		REQUIRE(0),
		LOAD(B, 0),
		BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, RTE_ETHER_GROUP_ADDR, REQUIRE_MAC_LEN, 0),
		REQUIRE_MAC(0, mac),
		LOAD(H, 2 * ETH_ALEN),
		SKIP_IF(ETH_P_IPV6, 2 + REQUIRE_ROCE_LEN),
		REQUIRE(ETH_P_IP),
		REQUIRE_ROCE(struct rte_ipv4_hdr, next_proto_id, port, slot_mask,
			     packet->sharing.slot),
		REQUIRE_ROCE(struct rte_ipv6_hdr, proto, port, slot_mask, packet->sharing.slot),
	};
	struct sock_fprog program = {RTE_DIM(code), code};

	return setsockopt(packet->fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof(program));
}

static void
packet_set_mac(struct rv_link *link, const struct rte_ether_addr *mac)
{
	struct packet_link *packet = container_of(link, struct packet_link, link);

	packet->mac = *mac;
	attach_filter(packet);
}

static int
start_ring(struct packet_link *packet)
{
	struct tpacket_req layout = {BLOCK_SIZE, RING_BYTES / BLOCK_SIZE, FRAME_SIZE, RING_FRAMES};
	struct sockaddr_ll all = {.sll_family = AF_PACKET, .sll_protocol = htons(ETH_P_ALL)};
	int version = TPACKET_V2, yes = 1, buffer = TX_BUFFER_BYTES, fd = packet->fd;
	void *ring;

	if (attach_filter(packet) < 0 ||
	    setsockopt(fd, SOL_PACKET, PACKET_IGNORE_OUTGOING, &yes, sizeof(yes)) < 0 ||
	    setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &buffer, sizeof(buffer)) < 0 ||
	    setsockopt(fd, SOL_PACKET, PACKET_VERSION, &version, sizeof(version)) < 0 ||
	    setsockopt(fd, SOL_PACKET, PACKET_RX_RING, &layout, sizeof(layout)) < 0)
		return rv_fail_errno("cannot set up a packet ring");
	ring = mmap(NULL, RING_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (ring == MAP_FAILED)
		return rv_fail_errno("cannot map a packet ring");
	rv_unmap_on_fork(ring, RING_BYTES);
	packet->ring = ring;
	if (bind(fd, (struct sockaddr *)&all, sizeof(all)) < 0)
		return rv_fail_errno("cannot bind a packet socket");
	return 0;
}

static void
prepare_messages(struct packet_link *packet, int ifindex)
{
	packet->outward = (struct sockaddr_ll){.sll_family = AF_PACKET, .sll_ifindex = ifindex};
	packet->inward =
		(struct sockaddr_ll){.sll_family = AF_PACKET, .sll_ifindex = LOOPBACK_IFINDEX};
	for (unsigned int i = 0; i < TX_QUEUE; i++) {
		packet->iovs[i].iov_base = packet->frames[i];
		packet->messages[i].msg_hdr = (struct msghdr){
			.msg_namelen = sizeof(packet->outward),
			.msg_iov = &packet->iovs[i],
			.msg_iovlen = 1,
		};
	}
}

int
rv_packet_open(const struct rv_link_attr *attr, const struct rv_interface *interface,
	       struct rv_link **link)
{
	int fd = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0), ret;
	struct packet_link *packet;

	if (fd < 0 && errno == EPERM)
		return rv_fail(
			EPERM,
			"no permission to use a network interface: run as root or with CAP_NET_RAW, or use the device shm");
	if (fd < 0)
		return rv_fail_errno("cannot create a packet socket");
	packet = rv_alloc(attr->heap, sizeof(*packet), "a link");
	if (packet == NULL) {
		close(fd);
		return -ENOMEM;
	}
	packet->fd = rv_close_on_fork(fd);
	packet->mac = interface->mac;
	packet->interface = attr->interface;
	prepare_messages(packet, interface->ifindex);
	ret = rv_port_sharing_begin(&packet->sharing, interface);
	if (ret == 0)
		ret = start_ring(packet);
	if (ret < 0) {
		packet_close(&packet->link);
		return ret;
	}
	packet->link = (struct rv_link){
		.tx_ops.reserve = packet_reserve,
		.receive = packet_receive,
		.flush = packet_flush,
		.close = packet_close,
		.wake_fd = packet_wake_fd,
		.count = packet_count,
		.diagnose = packet_diagnose,
		.set_mac = packet_set_mac,
		.counters = attr->counters,
		.slot = packet->sharing.slot,
		.claims = {RV_CLAIMS_SOCKETS, interface->ifindex},
		.shared = true,
	};
	*link = &packet->link;
	return 0;
}
