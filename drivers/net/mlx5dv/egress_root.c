/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Egress root rules, which steer only this port's frames to its egress tables. The root table also
 * sees what the kernel and other processes send, and in the switch what every other vport does, so
 * each transmit queue gets a rule there that picks out only its frames.
 */

#include <stdlib.h>

#include "txq.h"

void
mdv_egress_root_close(struct mdv_port *port, enum mdv_domain_type domain)
{
	struct mdv_egress_root *egress_root = &port->steering.egress_root[domain];

	while (egress_root->count > 0)
		mdv_rule_withdraw(port, &egress_root->rules[--egress_root->count]);
	free(egress_root->rules);
	egress_root->rules = NULL;
}

static int
add_queue_rule(struct mdv_port *port, enum mdv_domain_type domain, const struct mdv_txq *txq,
	       struct mdv_rule *rule, const char **cause)
{
	struct mdv_rule_spec spec = {
		.domain = domain,
		.level = MDV_ROOT_LEVEL,
		.actions = {.fate = MDV_FATE_JUMP, .next_level = MDV_FIRST_EGRESS_LEVEL},
	};

	mdv_match_require(&spec.match, MDV_MATCH_SOURCE_SQ, txq->sqn);
	/* Each vport numbers its own queues, so the number alone could be another's. */
	if (domain == MDV_DOMAIN_SWITCH)
		mdv_match_add(&spec.match, MDV_MATCH_REG_C0, port->adapter.reg_c0.value,
			      port->adapter.reg_c0.mask);
	return mdv_rule_install(port, rule, &spec, NULL, cause);
}

int
mdv_egress_root_open(struct mdv_port *port, enum mdv_domain_type domain, const char **cause)
{
	const struct rte_eth_dev_data *data = port->dev->data;
	struct mdv_egress_root *egress_root = &port->steering.egress_root[domain];
	int ret = 0;

	if (egress_root->rules != NULL || data->nb_tx_queues == 0)
		return 0;
	*cause = "no memory for the rule";
	egress_root->rules = calloc(data->nb_tx_queues, sizeof(*egress_root->rules));
	if (egress_root->rules == NULL)
		return -ENOMEM;
	for (; egress_root->count < data->nb_tx_queues && ret == 0; egress_root->count++)
		ret = add_queue_rule(port, domain, data->tx_queues[egress_root->count],
				     &egress_root->rules[egress_root->count], cause);
	if (ret != 0)
		mdv_egress_root_close(port, domain);
	return ret;
}
