/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads a bundle, and rebuilds its frames. */

#include "link/udp/rx.h"

#include <errno.h>
#include <limits.h>
#include <netinet/udp.h>

#include "diag/error.h"
#include "net/udp_socket.h"
#include "os/coarse_clock.h"

/* From <linux/in6.h>, which cannot be included beside libc's headers. */
#define FLOWINFO 11
/* The kernel grants no more than net.core.rmem_max. */
#define RECEIVE_BUFFER_BYTES (16 << 20)
#define SHORTEST_PACKET (sizeof(struct rv_bth) + RV_ICRC_LEN)
/* A shorter bundle does not repay the preparation of a table of patches. */
#define MIN_FOR_PATCHES 4

/* Returns the segment length, or 0 for a single packet. */
static uint32_t
read_controls(struct msghdr *message, struct rv_path_attr *flow)
{
	uint32_t segment_len = 0;

	for (struct cmsghdr *at = CMSG_FIRSTHDR(message); at != NULL;
	     at = CMSG_NXTHDR(message, at)) {
		const uint8_t *value = CMSG_DATA(at);

		switch (at->cmsg_level << 8 | at->cmsg_type) {
		case SOL_UDP << 8 | UDP_GRO:
			segment_len = rv_load32(value);
			break;
		case IPPROTO_IP << 8 | IP_PKTINFO:
			flow->dst = rv_map_ipv4(value + offsetof(struct in_pktinfo, ipi_addr));
			break;
		case IPPROTO_IPV6 << 8 | IPV6_PKTINFO:
			memcpy(&flow->dst, value, sizeof(flow->dst));
			break;
		case IPPROTO_IP << 8 | IP_TOS:
			flow->traffic_class = *value;
			break;
		case IPPROTO_IPV6 << 8 | FLOWINFO:
			flow->traffic_class = be32toh(rv_load32(value)) >> RTE_IPV6_HDR_TC_SHIFT;
			flow->flow_label = be32toh(rv_load32(value)) & RTE_IPV6_HDR_FL_MASK;
			break;
		case IPPROTO_IP << 8 | IP_TTL:
		case IPPROTO_IPV6 << 8 | IPV6_HOPLIMIT:
			flow->hop_limit = rv_load32(value);
			break;
		default:
			break;
		}
	}
	return segment_len;
}

/* The sender's MAC address is unknown, and stays zero. */
static void
change_flow(struct rv_udp_rx *rx, const struct rv_path_attr *flow)
{
	memcpy(&rx->flow, flow, sizeof(*flow));
	rv_path_init(&rx->path, flow);
	rv_path_set_mac(&rx->path, &rx->attr.interface->mac);
	rv_store16(rx->path.headers + rx->path.head_offset - sizeof(rte_be16_t),
		   htobe16(rx->attr.port));
	rx->template_len = 0;
}

bool
rv_udp_rx_read(struct rv_udp_rx *rx)
{
	_Alignas(struct cmsghdr) char
		control[CMSG_SPACE(sizeof(struct in6_pktinfo)) + 3 * CMSG_SPACE(sizeof(int))];
	union rv_sockaddr from;
	struct iovec iov = {rx->bytes, sizeof(rx->bytes)};
	struct msghdr message = {&from, sizeof(from), &iov, 1, control, sizeof(control), 0};
	int programs_errno = errno;
	ssize_t len = recvmsg(rx->attr.socket, &message, 0);
	struct rv_path_attr flow;

	/* An idle poll must not change it: librdmacm polls between a failure and its report. */
	errno = programs_errno;
	if (len < 0)
		return false;
	/* With its padding, since it is compared as bytes. */
	memset(&flow, 0, sizeof(flow));
	flow.src = rv_sockaddr_address(&from);
	flow.src_port = be16toh(from.v4.sin_port);
	rx->at = 0;
	rx->len = len;
	rx->segment_len = read_controls(&message, &flow) ?: len;
	/* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison) */
	if (memcmp(&flow, &rx->flow, sizeof(flow)) != 0)
		change_flow(rx, &flow);
	rv_udp_peers_note(rx->attr.peers, &flow.src, flow.src_port, rv_coarse_ms());
	rx->attr.counters[RV_RX_BUNDLES] += rx->len > rx->segment_len;

	if (unlikely(len == 0)) {
		rx->attr.counters[RV_DROP_TRUNCATED]++;
	} else if (unlikely(rx->segment_len + rx->path.head_offset + sizeof(uint32_t) >
			    RV_MAX_FRAME)) {
		rx->attr.counters[RV_DROP_BAD_LENGTH] += (len - 1) / rx->segment_len + 1;
		rx->len = 0;
	} else if (!rx->path.ipv6 && rx->len >= MIN_FOR_PATCHES * rx->segment_len) {
		rv_id_patches_prepare(&rx->patches, rx->segment_len);
	}
	return true;
}

/* All that follows the BTH counts as extension headers, which may have any length. */
static void
prepare_template(struct rv_udp_rx *rx, uint32_t len)
{
	rv_header_template_init(&rx->template, &rx->path,
				&(struct rv_head){.extension_len = len - SHORTEST_PACKET});
	rx->template_len = len;
}

/* Whether an identification explains the difference between the packet's ICRC and our own. */
static inline bool
is_identification(struct rv_udp_rx *rx, uint32_t difference, uint32_t len)
{
	uint16_t id = rx->next_id;
	bool found = (len == rx->patches.len && difference == rx->patches.of[id % RV_ID_PATCHES]) ||
		     rv_icrc_solve_id(difference, len, &id);

	rx->next_id = id + 1;
	return found;
}

/* Stores all from the UDP length on, and returns whether the ICRC is right. */
static inline bool
copy_and_check(struct rv_udp_rx *rx, uint8_t *to, const uint8_t *packet, uint32_t len)
{
	uint64_t *head = rx->template.staging.head;
	uint8_t *icrc = to + sizeof(uint32_t) + len - RV_ICRC_LEN;
	uint32_t theirs = rv_load32(packet + len - RV_ICRC_LEN), difference;

	head[0] = (uint32_t)head[0] | (uint64_t)rv_load32(packet) << 32;
	head[1] = rv_load64(packet + sizeof(uint32_t));
	rv_icrc.seal(rx->template.crc, to, (const uint8_t *)head, RV_ICRC_HEAD_LEN,
		     packet + sizeof(struct rv_bth), len - SHORTEST_PACKET);
	difference = rv_load32(icrc) ^ theirs;
	if (difference == 0) {
		rx->next_id = 1;
		return true;
	}
	if (likely(!rx->path.ipv6 && is_identification(rx, difference, len)))
		return true;
	rv_store32(icrc, theirs);
	return false;
}

unsigned int
rv_udp_rx_unpack(struct rv_udp_rx *rx, struct rv_frame *frames, unsigned int max,
		 uint64_t *unchecked)
{
	const uint32_t head_offset = rx->path.head_offset;
	unsigned int count;

	max = RTE_MIN(max, CHAR_BIT * sizeof(*unchecked));
	for (count = 0; count < max && rv_udp_rx_has_packets(rx); count++) {
		uint32_t len = RTE_MIN(rx->segment_len, rx->len - rx->at);
		uint8_t *frame = rx->frames + rx->frames_used, *head = frame + head_offset;
		const uint8_t *packet = rx->bytes + rx->at;

		if (unlikely(len != rx->template_len))
			prepare_template(rx, len);
		memcpy(frame, rx->template.headers, sizeof(rx->template.headers));
		if (likely(!rx->attr.tunnel && len >= SHORTEST_PACKET && len % 4 == 0)) {
			if (unlikely(!copy_and_check(rx, head, packet, len)))
				*unchecked |= UINT64_C(1) << count;
		} else {
			*unchecked |= UINT64_C(1) << count;
			rv_store32(head, rx->template.staging.head[0]);
			memcpy(head + sizeof(uint32_t), packet, len);
		}
		frames[count] = (struct rv_frame){frame, rx->template.frame_len};
		rx->frames_used += RTE_CACHE_LINE_ROUNDUP(rx->template.frame_len);
		rx->at += len;
	}
	return count;
}

/* RoCE's UDP checksum is zero, which IPv6 takes for an error unless it is told otherwise. */
static bool
set_ipv6_options(int fd)
{
	return rv_socket_set(fd, IPPROTO_IPV6, IPV6_RECVPKTINFO, true) &&
	       rv_socket_set(fd, IPPROTO_IPV6, IPV6_RECVHOPLIMIT, true) &&
	       rv_socket_set(fd, IPPROTO_IPV6, FLOWINFO, true) &&
	       rv_socket_set(fd, SOL_UDP, UDP_NO_CHECK6_RX, true);
}

int
rv_udp_rx_open(struct rv_udp_rx *rx, const struct rv_udp_rx_attr *attr)
{
	int fd = attr->socket;

	rx->attr = *attr;
	/* Without it, each bundle is one packet. */
	rv_socket_set(fd, SOL_UDP, UDP_GRO, true);
	if ((rv_socket_has_ipv6(fd) ? set_ipv6_options(fd) :
				      rv_socket_set(fd, IPPROTO_IP, IP_PKTINFO, true)) &&
	    rv_socket_set(fd, IPPROTO_IP, IP_RECVTOS, true) &&
	    rv_socket_set(fd, IPPROTO_IP, IP_RECVTTL, true) &&
	    rv_socket_set(fd, IPPROTO_IP, IP_MULTICAST_ALL, true) &&
	    rv_socket_set(fd, SOL_SOCKET, SO_RCVBUF, RECEIVE_BUFFER_BYTES))
		return 0;
	return rv_fail_errno("cannot set up the socket of UDP port %u", attr->port);
}
