/* SPDX-License-Identifier: BSD-3-Clause */
/* The port's own RSS settings, which its filters spread frames by. */

#include "log.h"
#include "port.h"

/* The key of Microsoft's RSS specification, which most drivers start with. */
static const uint8_t default_key[MDV_RSS_KEY_BYTES] = {
	0x6d, 0x5a, 0x56, 0xda, 0x25, 0x5b, 0x0e, 0xc2, 0x41, 0x67, 0x25, 0x3d, 0x43, 0xa3,
	0x8f, 0xb0, 0xd0, 0xca, 0x2b, 0xcb, 0xae, 0x7b, 0x30, 0xb4, 0x77, 0xcb, 0x2d, 0xa3,
	0x80, 0x30, 0xf2, 0x0c, 0x6a, 0x42, 0xb7, 0x3b, 0xbe, 0xac, 0x01, 0xfa,
};

/* Swapping two addresses, or two ports, moves their bits by a multiple of this. */
#define SYMMETRIC_PERIOD 2

static bool
is_symmetric(const uint8_t *key)
{
	return memcmp(key, key + SYMMETRIC_PERIOD, MDV_RSS_KEY_BYTES - SYMMETRIC_PERIOD) == 0;
}

/* Verbs cannot ask for the adapter's symmetric mode, but a key that repeats has the same effect. */
const char *
mdv_rss_set_key(struct mdv_rss *rss, enum rte_eth_hash_function function, const uint8_t *key)
{
	bool symmetric = function == RTE_ETH_HASH_FUNCTION_SYMMETRIC_TOEPLITZ;

	if (!symmetric && function != RTE_ETH_HASH_FUNCTION_DEFAULT &&
	    function != RTE_ETH_HASH_FUNCTION_TOEPLITZ)
		return "the only hash functions are Toeplitz and symmetric Toeplitz";
	if (symmetric && key != NULL && !is_symmetric(key))
		return "symmetric Toeplitz needs no key, or one that repeats every two bytes";
	if (key != NULL)
		memcpy(rss->key, key, sizeof(rss->key));
	if (symmetric && !is_symmetric(rss->key))
		for (unsigned int i = 0; i < sizeof(rss->key); i++)
			rss->key[i] = default_key[i % SYMMETRIC_PERIOD];
	rss->function = function;
	return NULL;
}

static int
set_hash(struct mdv_rss *rss, const struct rte_eth_rss_conf *conf)
{
	enum rte_eth_hash_function function = RTE_ETH_HASH_FUNCTION_DEFAULT;
	const char *problem;

	if (conf->rss_key != NULL && conf->rss_key_len != MDV_RSS_KEY_BYTES) {
		MDV_LOG(ERR, "an RSS key has %u bytes, not %u", MDV_RSS_KEY_BYTES,
			conf->rss_key_len);
		return -EINVAL;
	}
#ifdef HAVE_RSS_ALGORITHM
	function = conf->algorithm;
#endif
	problem = mdv_rss_set_key(rss, function, conf->rss_key);
	if (problem != NULL) {
		MDV_LOG(ERR, "%s", problem);
		return -EINVAL;
	}
	rss->types = conf->rss_hf;
	return 0;
}

int
mdv_rss_configure(struct mdv_port *port)
{
	const struct rte_eth_dev_data *data = port->dev->data;

	port->rss = (struct mdv_rss){0};
	memcpy(port->rss.key, default_key, sizeof(default_key));
	if (!(data->dev_conf.rxmode.mq_mode & RTE_ETH_MQ_RX_RSS_FLAG) || data->nb_rx_queues == 0)
		return 0;
	for (unsigned int i = 0; i < MDV_RETA_SIZE; i++)
		port->rss.reta[i] = i % data->nb_rx_queues;
	return set_hash(&port->rss, &data->dev_conf.rx_adv_conf.rss_conf);
}

/* The kernel's table cannot hold the old and the new filters at once, so briefly there are none. */
static int
reinstall_filters(struct mdv_port *port, const struct mdv_rss *rss)
{
	bool active = port->filters.active;

	mdv_filters_set_active(port, false);
	port->rss = *rss;
	return mdv_filters_set_active(port, active);
}

static int
change(struct mdv_port *port, const struct mdv_rss *rss)
{
	struct mdv_rss old = port->rss;
	int ret = reinstall_filters(port, rss);

	if (ret != 0)
		reinstall_filters(port, &old);
	return ret;
}

int
mdv_rss_hash_update(struct rte_eth_dev *dev, struct rte_eth_rss_conf *conf)
{
	struct mdv_rss rss = mdv_port_of(dev)->rss;
	int ret = set_hash(&rss, conf);

	return ret != 0 ? ret : change(mdv_port_of(dev), &rss);
}

int
mdv_rss_hash_conf_get(struct rte_eth_dev *dev, struct rte_eth_rss_conf *conf)
{
	const struct mdv_rss *rss = &mdv_port_of(dev)->rss;

	if (conf->rss_key != NULL && conf->rss_key_len >= sizeof(rss->key))
		memcpy(conf->rss_key, rss->key, sizeof(rss->key));
	conf->rss_key_len = sizeof(rss->key);
	conf->rss_hf = rss->types;
#ifdef HAVE_RSS_ALGORITHM
	conf->algorithm = rss->function;
#endif
	return 0;
}

/* NULL if the caller's mask leaves the entry out. */
static uint16_t *
selected(struct rte_eth_rss_reta_entry64 *reta, unsigned int index)
{
	struct rte_eth_rss_reta_entry64 *group = &reta[index / RTE_ETH_RETA_GROUP_SIZE];
	unsigned int bit = index % RTE_ETH_RETA_GROUP_SIZE;

	return group->mask & RTE_BIT64(bit) ? &group->reta[bit] : NULL;
}

static int
refuse_reta_size(struct rte_eth_dev *dev, uint16_t size)
{
	MDV_LOG(ERR, "the RSS table has %u entries, not %u", mdv_port_of(dev)->adapter.reta_size,
		size);
	return -EINVAL;
}

int
mdv_reta_update(struct rte_eth_dev *dev, struct rte_eth_rss_reta_entry64 *reta, uint16_t size)
{
	struct mdv_rss rss = mdv_port_of(dev)->rss;

	if (size != mdv_port_of(dev)->adapter.reta_size)
		return refuse_reta_size(dev, size);
	for (unsigned int i = 0; i < size; i++)
		if (selected(reta, i) != NULL)
			rss.reta[i] = *selected(reta, i);
	return change(mdv_port_of(dev), &rss);
}

int
mdv_reta_query(struct rte_eth_dev *dev, struct rte_eth_rss_reta_entry64 *reta, uint16_t size)
{
	if (size > mdv_port_of(dev)->adapter.reta_size)
		return refuse_reta_size(dev, size);
	for (unsigned int i = 0; i < size; i++)
		if (selected(reta, i) != NULL)
			*selected(reta, i) = mdv_port_of(dev)->rss.reta[i];
	return 0;
}
