/* SPDX-License-Identifier: BSD-3-Clause */
/* Parses the device arguments. */

#include <ctype.h>
#include <stdlib.h>

#include <rte_devargs.h>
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

static const struct number {
	const char *key;
	size_t offset;
	unsigned int max;
} numbers[] = {
	{"allow_roce", offsetof(struct mdv_devargs, allow_roce), 1},
	{"rx_compress", offsetof(struct mdv_devargs, rx_compress), 1},
	{"rx_multi_packet", offsetof(struct mdv_devargs, rx_multi_packet), 1},
	{"rx_vector", offsetof(struct mdv_devargs, rx_vector), 1},
	{"tx_blueflame", offsetof(struct mdv_devargs, tx_blueflame), 1},
	{"tx_inline", offsetof(struct mdv_devargs, tx_inline), MDV_TX_MAX_INLINE},
	{"tx_multi_packet", offsetof(struct mdv_devargs, tx_multi_packet), 1},
};

static const struct number *
find_number(const char *key)
{
	for (unsigned int i = 0; i < RTE_DIM(numbers); i++)
		if (strcmp(key, numbers[i].key) == 0)
			return &numbers[i];
	return NULL;
}

bool
mdv_devargs_has_key(const char *key)
{
	return strcmp(key, "ibdev") == 0 || find_number(key) != NULL;
}

static int
parse_pair(const char *key, const char *value, struct mdv_devargs *args)
{
	const struct number *number = find_number(key);

	if (number != NULL)
		return parse_number(key, value, number->max, RTE_PTR_ADD(args, number->offset));
	if (strcmp(key, "ibdev") == 0) {
		strlcpy(args->ibdev, value, sizeof(args->ibdev));
		return 0;
	}
	/* driver= has already been used to select this driver. */
	if (strcmp(key, RTE_DEVARGS_KEY_DRIVER) == 0)
		return 0;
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
		.tx_inline = MDV_DEVARG_UNSET,
		.tx_multi_packet = 1,
	};
	for (unsigned int i = 0; i < list->count && ret == 0; i++) {
		const struct rte_kvargs_pair *pair = &list->pairs[i];

		ret = parse_pair(pair->key, pair->value != NULL ? pair->value : "", args);
	}
	rte_kvargs_free(list);
	return ret;
}
