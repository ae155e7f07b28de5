/* SPDX-License-Identifier: BSD-3-Clause */
/* Hashes received frames, and keeps the key and the redirection table. */

#include <errno.h>

#include <rte_net.h>
#include <rte_thash.h>

#include "log.h"
#include "owner.h"

#define PORTS_LEN 4
#define IPV4_TYPES (RTE_ETH_RSS_IPV4 | RTE_ETH_RSS_FRAG_IPV4 | RTE_ETH_RSS_NONFRAG_IPV4_OTHER)

/* The key of Microsoft's specification, which most adapters start with. */
static const uint8_t default_key[NR_RSS_KEY_LEN] = {
	0x6d, 0x5a, 0x56, 0xda, 0x25, 0x5b, 0x0e, 0xc2, 0x41, 0x67, 0x25, 0x3d, 0x43, 0xa3,
	0x8f, 0xb0, 0xd0, 0xca, 0x2b, 0xcb, 0xae, 0x7b, 0x30, 0xb4, 0x77, 0xcb, 0x2d, 0xa3,
	0x80, 0x30, 0xf2, 0x0c, 0x6a, 0x42, 0xb7, 0x3b, 0xbe, 0xac, 0x01, 0xfa,
};

/* rte_softrss() takes a step for each bit. The hash is linear, so a table does a byte in one. */
static void
set_key(struct nr_rss *rss, const uint8_t *key)
{
	_Alignas(uint32_t) uint8_t aligned[NR_RSS_KEY_LEN];

	memcpy(aligned, key, sizeof(aligned));
	memcpy(rss->key, aligned, sizeof(aligned));
	for (uint32_t at = 0; at < NR_RSS_MAX_INPUT; at++) {
		for (uint32_t value = 0; value <= UINT8_MAX; value++) {
			uint32_t word = value << CHAR_BIT * (3 - at % 4);

			rss->terms[at][value] = rte_softrss(&word, 1, aligned + at / 4 * 4);
		}
	}
}

/* Hashes `len` bytes of the frame, which are the input's from `at` on. */
static uint32_t
hash_bytes(const struct nr_rss *rss, const struct rte_mbuf *frame, uint32_t offset, uint32_t len,
	   uint32_t at)
{
	uint8_t copy[NR_RSS_MAX_INPUT];
	const uint8_t *bytes = rte_pktmbuf_read(frame, offset, len, copy);
	uint32_t hash = 0;

	for (uint32_t i = 0; bytes != NULL && i < len; i++)
		hash ^= rss->terms[at + i][bytes[i]];
	return hash;
}

/* The RSS types that make a frame's ports count. */
static uint64_t
types_with_ports(uint32_t type)
{
	bool ipv4 = RTE_ETH_IS_IPV4_HDR(type);

	if ((type & RTE_PTYPE_L4_MASK) == RTE_PTYPE_L4_UDP)
		return ipv4 ? RTE_ETH_RSS_NONFRAG_IPV4_UDP :
			      RTE_ETH_RSS_NONFRAG_IPV6_UDP | RTE_ETH_RSS_IPV6_UDP_EX;
	if ((type & RTE_PTYPE_L4_MASK) == RTE_PTYPE_L4_TCP)
		return ipv4 ? RTE_ETH_RSS_NONFRAG_IPV4_TCP :
			      RTE_ETH_RSS_NONFRAG_IPV6_TCP | RTE_ETH_RSS_IPV6_TCP_EX;
	return 0;
}

uint16_t
nr_rss_steer(const struct nr_rss *rss, struct rte_mbuf *frame)
{
	struct rte_net_hdr_lens lens = {0};
	uint32_t type = rte_net_get_ptype(
		frame, &lens, RTE_PTYPE_L2_MASK | RTE_PTYPE_L3_MASK | RTE_PTYPE_L4_MASK);
	bool ipv4 = RTE_ETH_IS_IPV4_HDR(type), with_ports = rss->types & types_with_ports(type);
	uint32_t len = 2 * (ipv4 ? sizeof(struct in_addr) : sizeof(struct in6_addr));
	uint32_t source = ipv4 ? offsetof(struct rte_ipv4_hdr, src_addr) :
				 offsetof(struct rte_ipv6_hdr, src_addr);

	if (!(type & RTE_PTYPE_L3_MASK) ||
	    !(with_ports || (rss->types & (ipv4 ? IPV4_TYPES : RTE_ETH_RSS_IP & ~IPV4_TYPES))))
		return 0;
	frame->hash.rss = hash_bytes(rss, frame, lens.l2_len + source, len, 0);
	if (with_ports)
		frame->hash.rss ^=
			hash_bytes(rss, frame, lens.l2_len + lens.l3_len, PORTS_LEN, len);
	frame->ol_flags |= RTE_MBUF_F_RX_RSS_HASH;
	return rss->table[frame->hash.rss % NR_RSS_TABLE_SIZE];
}

int
nr_rss_hash_update(struct rte_eth_dev *dev, struct rte_eth_rss_conf *conf)
{
	struct nr_port *port = nr_port_of(dev);

	if (conf->rss_key != NULL && conf->rss_key_len != NR_RSS_KEY_LEN) {
		NR_LOG(ERR, dev->data->name, "an RSS key has %u bytes, not %u", NR_RSS_KEY_LEN,
		       conf->rss_key_len);
		return -EINVAL;
	}
	nr_pause(port);
	if (conf->rss_key != NULL)
		set_key(&port->rss, conf->rss_key);
	port->rss.types = conf->rss_hf;
	nr_resume(port);
	return 0;
}

int
nr_rss_configure(struct rte_eth_dev *dev)
{
	struct rte_eth_rss_conf conf = dev->data->dev_conf.rx_adv_conf.rss_conf;
	struct nr_rss *rss = &nr_port_of(dev)->rss;

	if (!(dev->data->dev_conf.rxmode.mq_mode & RTE_ETH_MQ_RX_RSS_FLAG))
		conf = (struct rte_eth_rss_conf){0};
	set_key(rss, default_key);
	for (uint16_t i = 0; i < NR_RSS_TABLE_SIZE; i++)
		rss->table[i] = i % RTE_MAX(dev->data->nb_rx_queues, 1);
	return nr_rss_hash_update(dev, &conf);
}

int
nr_rss_hash_conf_get(struct rte_eth_dev *dev, struct rte_eth_rss_conf *conf)
{
	const struct nr_rss *rss = &nr_port_of(dev)->rss;

	if (conf->rss_key != NULL && conf->rss_key_len >= NR_RSS_KEY_LEN)
		memcpy(conf->rss_key, rss->key, NR_RSS_KEY_LEN);
	conf->rss_key_len = NR_RSS_KEY_LEN;
	conf->rss_hf = rss->types;
	return 0;
}

/* The caller's entry for a place in the table, or NULL if its mask leaves that out. */
static uint16_t *
reta_entry(struct rte_eth_rss_reta_entry64 *reta, uint16_t index)
{
	struct rte_eth_rss_reta_entry64 *group = &reta[index / RTE_ETH_RETA_GROUP_SIZE];

	index %= RTE_ETH_RETA_GROUP_SIZE;
	return group->mask & RTE_BIT64(index) ? &group->reta[index] : NULL;
}

static int
check_reta_size(const struct rte_eth_dev *dev, uint16_t size)
{
	if (size == NR_RSS_TABLE_SIZE)
		return 0;
	NR_LOG(ERR, dev->data->name, "the RSS table has %u entries, not %u", NR_RSS_TABLE_SIZE,
	       size);
	return -EINVAL;
}

/* ethdev has checked that each entry names a queue. */
int
nr_rss_reta_update(struct rte_eth_dev *dev, struct rte_eth_rss_reta_entry64 *reta, uint16_t size)
{
	struct nr_port *port = nr_port_of(dev);

	if (check_reta_size(dev, size) < 0)
		return -EINVAL;
	nr_pause(port);
	for (uint16_t i = 0; i < size; i++)
		if (reta_entry(reta, i) != NULL)
			port->rss.table[i] = *reta_entry(reta, i);
	nr_resume(port);
	return 0;
}

int
nr_rss_reta_query(struct rte_eth_dev *dev, struct rte_eth_rss_reta_entry64 *reta, uint16_t size)
{
	if (check_reta_size(dev, size) < 0)
		return -EINVAL;
	for (uint16_t i = 0; i < size; i++)
		if (reta_entry(reta, i) != NULL)
			*reta_entry(reta, i) = nr_port_of(dev)->rss.table[i];
	return 0;
}
