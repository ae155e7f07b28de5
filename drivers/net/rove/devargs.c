/* SPDX-License-Identifier: BSD-3-Clause */
/* Parses the device arguments. Those that are not the driver's become options of the spec. */

#include "devargs.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

#include <rte_ethdev.h>
#include <rte_kvargs.h>
#include <rte_string_fns.h>

#include "log.h"
#include "queue.h"

#define DEFAULT_GROUP "239.255.82.86"
#define DEFAULT_CM_PORT 4790
#define DEFAULT_TIMEOUT 18
#define DEFAULT_AGE_S 30
#define MAX_TIMEOUT 31
#define MAX_AGE_S 86400
#define IPV4_OFFSET 12

struct parser {
	const char *name;
	struct nr_devargs *args;
	char options[sizeof(((struct nr_devargs *)NULL)->spec)];
	const char *needs_connected, *needs_datagram; /* a key that only that mode has */
};

#define REFUSE(parser, ...) (NR_LOG(ERR, (parser)->name, __VA_ARGS__), -EINVAL)

static int
parse_number(const struct parser *parser, const char *key, const char *value, unsigned int max,
	     unsigned int *number)
{
	char *end;
	unsigned long parsed = strtoul(value, &end, 10);

	if (!isdigit((unsigned char)value[0]) || *end != '\0' || parsed < 1 || parsed > max)
		return REFUSE(parser, "%s= has to be a number from 1 to %u, not '%s'", key, max,
			      value);
	*number = parsed;
	return 0;
}

static bool
parse_address(const char *text, bool multicast, struct in6_addr *address)
{
	*address = (struct in6_addr){.s6_addr = {[10] = 0xff, [11] = 0xff}};
	if (inet_pton(AF_INET, text, &address->s6_addr[IPV4_OFFSET]) != 1 &&
	    inet_pton(AF_INET6, text, address) != 1)
		return false;
	if (IN6_IS_ADDR_V4MAPPED(address))
		return address->s6_addr32[3] != 0 &&
		       IN_MULTICAST(ntohl(address->s6_addr32[3])) == multicast;
	return !IN6_IS_ADDR_UNSPECIFIED(address) && IN6_IS_ADDR_MULTICAST(address) == multicast;
}

static int
name_device(struct parser *parser, const char *kind, const char *value)
{
	struct nr_devargs *args = parser->args;

	if (args->spec[0] != '\0' || value[0] == '\0')
		return REFUSE(parser, "name one device, with either device= or port=");
	snprintf(args->spec, sizeof(args->spec), "%s%s", kind, value);
	return 0;
}

static int
parse_pair(struct parser *parser, const char *key, const char *value)
{
	struct nr_devargs *args = parser->args;
	size_t used = strlen(parser->options);

	if (strcmp(key, "device") == 0)
		return name_device(parser, "", value);
	if (strcmp(key, "port") == 0)
		return name_device(parser, "port:", value);
	if (strcmp(key, "mode") == 0) {
		args->datagram = strcmp(value, "datagram") == 0;
		if (!args->datagram && strcmp(value, "connected") != 0)
			return REFUSE(parser, "mode= is connected or datagram, not '%s'", value);
	} else if (strcmp(key, "mac") == 0) {
		if (rte_ether_unformat_addr(value, &args->mac) != 0 ||
		    !rte_is_valid_assigned_ether_addr(&args->mac))
			return REFUSE(parser, "mac= needs a unicast MAC address, not '%s'", value);
	} else if (strcmp(key, "peer") == 0) {
		parser->needs_connected = key;
		if (!parse_address(value, false, &args->peer))
			return REFUSE(parser, "peer= needs a host's IP address, not '%s'", value);
	} else if (strcmp(key, "cm_port") == 0) {
		parser->needs_connected = key;
		return parse_number(parser, key, value, UINT16_MAX, &args->cm_port);
	} else if (strcmp(key, "timeout") == 0) {
		parser->needs_connected = key;
		return parse_number(parser, key, value, MAX_TIMEOUT, &args->timeout);
	} else if (strcmp(key, "workers") == 0) {
		parser->needs_connected = key;
		return parse_number(parser, key, value, NR_MAX_QUEUES, &args->workers);
	} else if (strcmp(key, "group") == 0) {
		parser->needs_datagram = key;
		if (!parse_address(value, true, &args->group))
			return REFUSE(parser, "group= needs a multicast address, not '%s'", value);
	} else if (strcmp(key, "age") == 0) {
		parser->needs_datagram = key;
		return parse_number(parser, key, value, MAX_AGE_S, &args->age_s);
	} else {
		snprintf(parser->options + used, sizeof(parser->options) - used, ",%s=%s", key,
			 value);
	}
	return 0;
}

/* The device's own options may repeat, as ip= does. */
static int
refuse_repeats(const struct parser *parser, const struct rte_kvargs *list)
{
	static const char *const keys[] = {"mode",    "mac",	 "peer",  "cm_port",
					   "timeout", "workers", "group", "age"};

	for (size_t i = 0; i < RTE_DIM(keys); i++)
		if (rte_kvargs_count(list, keys[i]) > 1)
			return REFUSE(parser, "%s= is given twice, but a port has only one",
				      keys[i]);
	return 0;
}

static int
finish(struct parser *parser)
{
	struct nr_devargs *args = parser->args;
	const char *stray = args->datagram ? parser->needs_connected : parser->needs_datagram;
	const char *lower = args->spec + strlen("port:");
	uint16_t port;

	if (stray != NULL)
		return REFUSE(parser, "%s= needs mode=%s", stray,
			      args->datagram ? "connected" : "datagram");
	/* Rove would probe it here and now, without the arguments that come later. */
	if (strncmp(args->spec, "port:", lower - args->spec) == 0 &&
	    rte_eth_dev_get_port_by_name(lower, &port) != 0)
		return REFUSE(parser, "there is no port '%s': put its --vdev before this one",
			      lower);
	if (args->spec[0] == '\0')
		strlcpy(args->spec, getenv("ROVE_DEVICE") ?: "", sizeof(args->spec));
	if (args->spec[0] == '\0')
		strlcpy(args->spec, "shm", sizeof(args->spec));
	if (strlcat(args->spec, parser->options, sizeof(args->spec)) >= sizeof(args->spec) - 1)
		return REFUSE(parser, "the device and its options are too long");
	return 0;
}

int
nr_devargs_parse(const char *name, const char *text, struct nr_devargs *args)
{
	struct rte_kvargs *list = rte_kvargs_parse(text ?: "", NULL);
	struct parser parser = {.name = name, .args = args};
	int ret = 0;

	if (list == NULL)
		return REFUSE(&parser, "cannot parse '%s'; the arguments are " NR_DEVARGS_USAGE,
			      text);
	*args = (struct nr_devargs){
		.cm_port = DEFAULT_CM_PORT,
		.timeout = DEFAULT_TIMEOUT,
		.age_s = DEFAULT_AGE_S,
	};
	parse_address(DEFAULT_GROUP, true, &args->group);
	rte_eth_random_addr(args->mac.addr_bytes);
	for (unsigned int i = 0; i < list->count && ret == 0; i++)
		ret = parse_pair(&parser, list->pairs[i].key, list->pairs[i].value ?: "");
	ret = ret ?: refuse_repeats(&parser, list);
	ret = ret ?: finish(&parser);
	rte_kvargs_free(list);
	return ret;
}
