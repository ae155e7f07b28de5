/* SPDX-License-Identifier: BSD-3-Clause */
/* A frame inside the adapter, and what the adapter can do to its bytes. */
#ifndef HCA_PACKET_PACKET_H
#define HCA_PACKET_PACKET_H

#include <net/ethernet.h>
#include <netinet/in.h>

#include "packet/field.h"
#include "port/port.h"

#define VLAN_TAG_LEN 4
#define UDP_HEADER_LEN 8
#define UDP_PORT_ROCE 4791
#define LOG_MAX_TSO 18
#define RSS_KEY_LEN 40

/* Offsets in the headers. */
enum {
	ETHER_TYPE = 12,
	IPV4_TOS = 1,
	IPV4_LEN = 2,
	IPV4_FRAGMENT = 6,
	IPV4_TTL = 8,
	IPV4_PROTOCOL = 9,
	IPV4_CHECKSUM = 10,
	IPV4_SOURCE = 12,
	IPV4_HEADER_LEN = 20,
	IPV6_PAYLOAD_LEN = 4,
	IPV6_NEXT_HEADER = 6,
	IPV6_HOP_LIMIT = 7,
	IPV6_SOURCE = 8,
	IPV6_HEADER_LEN = 40,
	L4_DESTINATION_PORT = 2,
	UDP_LEN = 4,
	UDP_CHECKSUM = 6,
	TCP_FLAGS = 12,
	TCP_CHECKSUM = 16,
	TCP_HEADER_LEN = 20,
};

/* The headers of a frame, or of the frame in its tunnel. A pointer is NULL if there is none. */
struct headers {
	uint8_t *l2;
	uint8_t *vlan; /* The first tag, from its type on. */
	uint8_t *l3;
	uint8_t *payload; /* Of IP, and not in a fragment. */
	uint8_t *l4;	  /* TCP or UDP, and not in a fragment. */
	uint8_t *end;	  /* Of the IP datagram, or NULL if the frame is too short for it. */
	uint16_t ethertype;
	uint8_t ip_version;
	uint8_t protocol;
	bool fragment;
};

struct packet {
	size_t len;
	struct headers outer, inner;
	uint8_t *vxlan, *gre, *geneve;
	uint8_t *bth;
	/* What travels beside the bytes. */
	enum origin origin;
	uint32_t send_queue;
	uint32_t reg_a;
	uint32_t flow_tag;
	uint8_t bytes[PORT_MAX_FRAME];
};

void packet_reset(struct packet *packet, enum origin origin);
/* Finds the headers. Needed again after every change of the length. */
void packet_parse(struct packet *packet);
/* Finds the headers from IP on, in a frame that ends at `end`. */
void headers_parse_ip(struct headers *headers, uint16_t ethertype, uint8_t *at, const uint8_t *end);
/* Returns false if the frame would outgrow the adapter's buffer. */
bool packet_insert(struct packet *packet, size_t at, const void *bytes, size_t len);
void packet_remove(struct packet *packet, size_t at, size_t len);
/* Prepends a tunnel header, and fills in its lengths and its IPv4 checksum. */
bool packet_encapsulate(struct packet *packet, const void *header, size_t len);

/* Each runs one action of 8 bytes. False if it is none that the model has. */
#define REWRITE_LEN 8
bool rewrite_by_list(struct packet *packet, const uint8_t *entry);
bool rewrite_by_ste(struct packet *packet, const uint8_t *action, bool add);

/* One of the frames of a large send. */
struct segment {
	size_t header_len, mss;
	unsigned int number;
	bool last;
};

/* Sets the fields that differ between segments. False unless the header ends with TCP's. */
bool segment_finish(struct packet *packet, const struct segment *segment);

bool checksum_l3_is_good(const struct headers *headers);
bool checksum_l4_is_good(const struct headers *headers);
void checksum_fill_l3(const struct headers *headers);
void checksum_fill_l4(const struct headers *headers);

/* Hashes those of the MLX5_RX_HASH_* fields that the packet has. */
uint32_t rss_hash(const struct packet *packet, uint64_t fields, const uint8_t *key);

static inline size_t
ip_address_len(const struct headers *headers)
{
	return headers->ip_version == 4 ? sizeof(struct in_addr) : sizeof(struct in6_addr);
}

/* The source address, which the destination follows. */
static inline const uint8_t *
ip_addresses(const struct headers *headers)
{
	return headers->l3 + (headers->ip_version == 4 ? IPV4_SOURCE : IPV6_SOURCE);
}

static inline size_t
ipv4_header_len(const uint8_t *ip)
{
	return (ip[0] & 0xf) * 4;
}

static inline bool
headers_have(const struct headers *headers, uint8_t protocol)
{
	return headers->l4 && headers->protocol == protocol;
}

#endif
