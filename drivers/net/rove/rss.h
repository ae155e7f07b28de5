/* SPDX-License-Identifier: BSD-3-Clause */
/* Receive side scaling: the Toeplitz hash of a frame's flow chooses its queue, as on an adapter. */
#ifndef NR_RSS_H
#define NR_RSS_H

#include <ethdev_driver.h>

#define NR_RSS_KEY_LEN 40
#define NR_RSS_TABLE_SIZE 128
#define NR_RSS_TYPES (RTE_ETH_RSS_IP | RTE_ETH_RSS_UDP | RTE_ETH_RSS_TCP)
/* Two IPv6 addresses and two ports. */
#define NR_RSS_MAX_INPUT 36

struct nr_rss {
	uint64_t types; /* 0 if RSS is off */
	uint8_t table[NR_RSS_TABLE_SIZE];
	uint8_t key[NR_RSS_KEY_LEN];
	/* What each value of each byte of the input adds to the hash. */
	uint32_t terms[NR_RSS_MAX_INPUT][UINT8_MAX + 1];
};

/* Sets the frame's hash, and returns its queue. */
uint16_t nr_rss_steer(const struct nr_rss *rss, struct rte_mbuf *frame);

/* Applies the port's configuration, and spreads the table over its receive queues. */
int nr_rss_configure(struct rte_eth_dev *dev);
int nr_rss_hash_update(struct rte_eth_dev *dev, struct rte_eth_rss_conf *conf);
int nr_rss_hash_conf_get(struct rte_eth_dev *dev, struct rte_eth_rss_conf *conf);
int nr_rss_reta_update(struct rte_eth_dev *dev, struct rte_eth_rss_reta_entry64 *reta,
		       uint16_t size);
int nr_rss_reta_query(struct rte_eth_dev *dev, struct rte_eth_rss_reta_entry64 *reta,
		      uint16_t size);

#endif
