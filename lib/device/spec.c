/* SPDX-License-Identifier: BSD-3-Clause */
/* Parses a device spec and its options. */

#include "device/spec.h"

#include <ctype.h>
#include <errno.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rte_string_fns.h>

#include "device/kind.h"
#include "diag/error.h"
#include "queue/context.h"

#define MAX_VLAN 4094

static bool
parse_number(const char *text, uint64_t least, uint64_t most, uint64_t *number)
{
	char *end;

	errno = 0;
	*number = strtoull(text, &end, 10);
	return isdigit(text[0]) && *end == '\0' && errno == 0 && *number >= least &&
	       *number <= most;
}

static bool
parse_fraction(const char *text, double *fraction)
{
	/* The program's locale might want a decimal comma, which separates options here. */
	locale_t c = newlocale(LC_NUMERIC_MASK, "C", NULL);
	char *end;

	if (c == NULL)
		return false;
	*fraction = strtod_l(text, &end, c);
	freelocale(c);
	if (end == text)
		return false;
	if (*end == '%') {
		*fraction /= 100;
		end++;
	}
	return *end == '\0' && *fraction >= 0 && *fraction <= 1;
}

static bool
parse_unicast(const char *text, struct in6_addr *address)
{
	if (!rv_address_parse(text, address))
		return false;
	if (rv_is_ipv6(address))
		return !IN6_IS_ADDR_UNSPECIFIED(address) && !IN6_IS_ADDR_MULTICAST(address);
	return address->s6_addr32[3] != INADDR_ANY && !IN_MULTICAST(ntohl(address->s6_addr32[3]));
}

static bool
add_prefix(struct rv_prefix *addresses, unsigned int *count, const char *value)
{
	const char *slash = strchr(value, '/');
	char address[INET6_ADDRSTRLEN + 1];
	struct rv_prefix prefix;
	uint64_t len, mapped;

	if (slash == NULL || *count == RV_MAX_ADDRESSES)
		return false;
	snprintf(address, sizeof(address), "%.*s", (int)(slash - value), value);
	if (!parse_unicast(address, &prefix.address))
		return false;
	mapped = rv_is_ipv6(&prefix.address) ? 0 : RV_MAPPED_PREFIX_LEN;
	if (!parse_number(slash + 1, 0, 128 - mapped, &len))
		return false;
	prefix.len = mapped + len;
	addresses[(*count)++] = prefix;
	return true;
}

static bool
take_ip(struct rv_spec *spec, const char *value)
{
	return add_prefix(spec->interface.addresses, &spec->interface.address_count, value);
}

static bool
take_inner(struct rv_spec *spec, const char *value)
{
	return add_prefix(spec->tunnel.addresses, &spec->tunnel.address_count, value);
}

static bool
take_vxlan(struct rv_spec *spec, const char *value)
{
	const char *at = strchr(value, '@');
	char digits[16];
	uint64_t vni;

	if (at == NULL || at - value >= (int)sizeof(digits))
		return false;
	snprintf(digits, sizeof(digits), "%.*s", (int)(at - value), value);
	if (!parse_number(digits, 0, RV_MAX_VNI, &vni))
		return false;
	spec->tunnel.vni = vni;
	spec->interface.underlay = true;
	return parse_unicast(at + 1, &spec->tunnel.remote);
}

static bool
take_gateway(struct rv_spec *spec, const char *value)
{
	struct in6_addr address;

	if (!parse_unicast(value, &address))
		return false;
	spec->interface.gateways[rv_is_ipv6(&address)] = address;
	return true;
}

static bool
take_vlan(struct rv_spec *spec, const char *value)
{
	uint64_t number;
	bool valid = parse_number(value, 1, MAX_VLAN, &number);

	spec->interface.vlan = number;
	return valid;
}

static bool
take_mtu(struct rv_spec *spec, const char *value)
{
	uint64_t number;
	bool valid = parse_number(value, RV_MIN_MTU + RV_MAX_OVERHEAD, UINT16_MAX, &number);

	spec->interface.mtu = number;
	return valid;
}

static bool
take_capture(struct rv_spec *spec, const char *value)
{
	return value[0] != '\0' && snprintf(spec->capture, sizeof(spec->capture), "%s", value) <
					   (int)sizeof(spec->capture);
}

static bool
take_seed(struct rv_spec *spec, const char *value)
{
	return parse_number(value, 0, UINT64_MAX, &spec->faults.seed);
}

#define TAKE_FAULT(name)                                                 \
	static bool take_##name(struct rv_spec *spec, const char *value) \
	{                                                                \
		return parse_fraction(value, &spec->faults.name);        \
	}

TAKE_FAULT(loss)
TAKE_FAULT(reorder)
TAKE_FAULT(dup)
TAKE_FAULT(corrupt)

static bool
take_switch(struct rv_spec *spec, const char *value, uint32_t mode)
{
	bool off = strcmp(value, "off") == 0;

	spec->modes_off = (spec->modes_off & ~mode) | (off ? mode : 0);
	return off || strcmp(value, "on") == 0;
}

#define TAKE_SWITCH(name, mode)                                          \
	static bool take_##name(struct rv_spec *spec, const char *value) \
	{                                                                \
		return take_switch(spec, value, mode);                   \
	}

TAKE_SWITCH(selective, ROVE_QP_SELECTIVE_RECOVERY)
TAKE_SWITCH(probe, ROVE_QP_FIXED_TIMER)
TAKE_SWITCH(cc, ROVE_QP_NO_CONGESTION_CONTROL)

static bool
take_gso(struct rv_spec *spec, const char *value)
{
	spec->gso = strcmp(value, "on") == 0  ? RV_GSO_ON :
		    strcmp(value, "off") == 0 ? RV_GSO_OFF :
						RV_GSO_AUTO;
	return spec->gso != RV_GSO_AUTO || strcmp(value, "auto") == 0;
}

static bool
take_spray(struct rv_spec *spec, const char *value)
{
	spec->spraying = strcmp(value, "on") == 0  ? RV_SPRAY_OFFERS :
			 strcmp(value, "off") == 0 ? RV_SPRAY_NEVER :
						     RV_SPRAY_ACCEPTS;
	return spec->spraying != RV_SPRAY_ACCEPTS || strcmp(value, "auto") == 0;
}

#define FRACTION "a fraction from 0 to 1, such as 0.01 or 1%"
#define ANY_KIND (~0u)

static const struct option {
	const char *key;
	bool (*take)(struct rv_spec *spec, const char *value);
	const char *wanted;
	unsigned int kinds;
} options[] = {
	{"ip", take_ip, "a unicast address and its prefix length, such as 192.0.2.1/24",
	 RV_OWN | RV_GUEST},
	{"gw", take_gateway, "a unicast address", RV_OWN | RV_GUEST},
	{"vlan", take_vlan, "a number from 1 to 4094", ~RV_KERNEL},
	{"mtu", take_mtu, "an Ethernet MTU from 340 to 65535", ANY_KIND},
	{"vxlan", take_vxlan,
	 "a VNI up to 16777215 and the far end's address, such as 42@192.0.2.2", ~RV_GUEST},
	{"inner", take_inner, "a unicast address and its prefix length, such as 192.0.2.1/24",
	 ~RV_LOCAL},
	{"selective", take_selective, "on or off", ANY_KIND},
	{"probe", take_probe, "on or off", ANY_KIND},
	{"cc", take_cc, "on or off", ANY_KIND},
	{"spray", take_spray, "on, off or auto", ANY_KIND},
	{"gso", take_gso, "on, off or auto", ANY_KIND},
	{"capture", take_capture, "a file name", ANY_KIND},
	{"loss", take_loss, FRACTION, ANY_KIND},
	{"reorder", take_reorder, FRACTION, ANY_KIND},
	{"dup", take_dup, FRACTION, ANY_KIND},
	{"corrupt", take_corrupt, FRACTION, ANY_KIND},
	{"seed", take_seed, "a whole number", ANY_KIND},
};

static int
parse_option(struct rv_spec *spec, char *text)
{
	const char *key = strsep(&text, "="), *value = text != NULL ? text : "";

	for (const struct option *option = options; option < options + RTE_DIM(options); option++) {
		if (strcmp(key, option->key) != 0)
			continue;
		if (!(option->kinds & spec->kind->addressing))
			return rv_fail(
				EINVAL, "%s does not take %s=: %s", spec->name, key,
				spec->kind->addressing == RV_GUEST ?
					"the program that it is a guest of does any tunnelling" :
				spec->kind->addressing == RV_KERNEL ?
					"the kernel's settings apply, so use 'ip' to change them" :
					"its addresses are automatic");
		if (!option->take(spec, value))
			return rv_fail(EINVAL, "the device option %s=%s is wrong: it takes %s", key,
				       value, option->wanted);
		return 0;
	}
	return rv_fail(
		EINVAL,
		"unknown device option '%s': there are ip, gw, vlan, mtu, vxlan, inner, selective, probe, cc, spray, gso, capture, loss, reorder, dup, corrupt and seed",
		key);
}

const char *
rv_spec_or_default(const char *text)
{
	text = text ?: secure_getenv("ROVE_DEVICE");
	return text != NULL && text[0] != '\0' ? text : "shm";
}

int
rv_spec_parse(const char *text, struct rv_spec *spec)
{
	char *copy = strdup(text), *rest = copy;
	int ret;

	if (copy == NULL)
		return rv_fail(ENOMEM, "too little memory to read a device spec");
	memset(spec, 0, sizeof(*spec));
	if (rte_strscpy(spec->name, strsep(&rest, ","), sizeof(spec->name)) < 0)
		ret = rv_fail(EINVAL, "the device name '%.20s...' is too long", text);
	else
		ret = rv_kind_parse(spec);
	while (ret == 0 && rest != NULL) {
		char *option = strsep(&rest, ",");

		option += strspn(option, " ");
		if (option[0] != '\0')
			ret = parse_option(spec, option);
	}
	free(copy);

	if (ret == 0 && spec->tunnel.address_count > 0 && !spec->interface.underlay)
		return rv_fail(EINVAL,
			       "inner= is an address within a tunnel: add vxlan=VNI@REMOTE");
	if (ret == 0 && spec->gso != RV_GSO_AUTO && strcmp(spec->kind->name, "udp") != 0)
		return rv_fail(EINVAL, "%s does not take gso=: it sends through no UDP socket",
			       spec->name);
	return ret;
}

/* A '+' in the name of a capture file, or before a digit in an option, starts no new spec. */
static size_t
first_spec_len(const char *text)
{
	size_t len = strcspn(text, ",+");

	while (text[len] == ',' ||
	       (text[len] == '+' && isdigit(text[len + 1]) && memchr(text, ',', len) != NULL)) {
		len += 1 + strspn(text + len + 1, " ");
		len += strcspn(text + len,
			       strncmp(text + len, "capture=", strlen("capture=")) == 0 ? "," :
											  ",+");
	}
	return len;
}

static int
check_member(const struct rv_specs *specs, const struct rv_spec *spec)
{
	const struct rv_spec *first = specs->at;

	if (spec->kind->addressing & (RV_LOCAL | RV_GUEST))
		return rv_fail(
			EINVAL,
			"%s cannot be one of several ports: join interfaces, xdp:, port: or mlx5dv: with '+'",
			spec->name);
	if (spec->interface.underlay)
		return rv_fail(EINVAL, "a device with several ports takes no vxlan=");
	if (spec->interface.vlan != first->interface.vlan)
		return rv_fail(EINVAL, "%s and %s need the same vlan=", first->name, spec->name);
	if (spec->spraying == RV_SPRAY_NEVER ||
	    (spec->modes_off & (ROVE_QP_SELECTIVE_RECOVERY | ROVE_QP_FIXED_TIMER)))
		return rv_fail(
			EINVAL,
			"with spray=off, selective=off or probe=off, a QP uses only one port: leave out the option, or the '+'");
	for (const struct rv_spec *other = first; other < spec; other++)
		if (strcmp(other->target, spec->target) == 0)
			return rv_fail(EINVAL, "the device names %s twice", spec->target);
	return 0;
}

static int
add_spec(struct rv_specs *specs, const char *text, size_t len)
{
	struct rv_spec *spec = &specs->at[specs->count];
	size_t used = strlen(specs->name);
	char *copy;
	int ret;

	if (specs->count == RV_MAX_PORTS)
		return rv_fail(EINVAL, "a device has at most %d ports", RV_MAX_PORTS);
	copy = strndup(text, len);
	if (copy == NULL)
		return rv_fail(ENOMEM, "too little memory to read a device spec");
	ret = rv_spec_parse(copy, spec);
	free(copy);
	if (ret < 0)
		return ret;
	if (specs->count++ > 0)
		specs->name[used++] = '+';
	rte_strscpy(specs->name + used, spec->name, sizeof(specs->name) - used);
	specs->at->modes_off |= spec->modes_off;
	return 0;
}

int
rv_specs_parse(const char *text, struct rv_specs *specs)
{
	int ret;

	specs->count = 0;
	specs->name[0] = '\0';
	do {
		size_t len = first_spec_len(text);

		ret = add_spec(specs, text, len);
		text += len;
	} while (ret == 0 && *text++ == '+');
	for (unsigned int i = 0; ret == 0 && specs->count > 1 && i < specs->count; i++)
		ret = check_member(specs, &specs->at[i]);
	return ret;
}
