/* SPDX-License-Identifier: BSD-3-Clause */
/* Parses the device arguments. */

#include <ctype.h>
#include <stdlib.h>

#include <rte_kvargs.h>
#include <rte_string_fns.h>

#include "log.h"
#include "txq.h"

static int
parse_number(const char *key, const char *value, unsigned int max, unsigned int *number)
{
	char *end;
	unsigned long parsed = strtoul(value, &end, 10);

	if (!isdigit((unsigned char)value[0]) || *end != '\0' || parsed > max) {
		MDV_LOG(ERR, "%s has to be a number from 0 to %u, not \"%s\"", key, max, value);
		return -EINVAL;
	}
	*number = parsed;
	return 0;
}

static int
parse_pair(const char *key, const char *value, struct mdv_devargs *args)
{
	const struct {
		const char *key;
		unsigned int *number;
		unsigned int max;
	} numbers[] = {
		{"allow_roce", &args->allow_roce, 1},
		{"rx_compress", &args->rx_compress, 1},
		{"rx_vector", &args->rx_vector, 1},
		{"tx_blueflame", &args->tx_blueflame, 1},
		{"tx_inline", &args->tx_inline, MDV_TX_MAX_INLINE},
		{"tx_multi_packet", &args->tx_multi_packet, 1},
	};

	if (strcmp(key, "ibdev") == 0) {
		strlcpy(args->ibdev, value, sizeof(args->ibdev));
		return 0;
	}
	for (unsigned int i = 0; i < RTE_DIM(numbers); i++)
		if (strcmp(key, numbers[i].key) == 0)
			return parse_number(key, value, numbers[i].max, numbers[i].number);
	MDV_LOG(ERR, "unknown argument \"%s\"; there are: " MDV_DEVARGS_USAGE, key);
	return -EINVAL;
}

int
mdv_devargs_parse(const char *text, struct mdv_devargs *args)
{
	struct rte_kvargs *list = rte_kvargs_parse(text != NULL ? text : "", NULL);
	int ret = 0;

	if (list == NULL) {
		MDV_LOG(ERR, "cannot parse \"%s\"; the arguments are: " MDV_DEVARGS_USAGE, text);
		return -EINVAL;
	}
	*args = (struct mdv_devargs){
		.rx_compress = 1,
		.rx_vector = 1,
		.tx_blueflame = 1,
		.tx_multi_packet = 1,
	};
	for (unsigned int i = 0; i < list->count && ret == 0; i++) {
		const struct rte_kvargs_pair *pair = &list->pairs[i];

		ret = parse_pair(pair->key, pair->value != NULL ? pair->value : "", args);
	}
	rte_kvargs_free(list);
	if (ret == 0 && args->ibdev[0] == '\0') {
		MDV_LOG(ERR, "name the adapter, as in ibdev=mlx5_0; ibv_devices lists them");
		ret = -EINVAL;
	}
	return ret;
}
