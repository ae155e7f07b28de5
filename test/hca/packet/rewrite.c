/* SPDX-License-Identifier: BSD-3-Clause */
/* Rewrites header fields, as a firmware list or an STE names them, and updates the checksums. */

#include "kernel/object.h"
#include "packet/packet.h"

/* An STE names a field by a 32-bit word of the parser's, and by its place in that. */
static const struct header_field {
	uint8_t number; /* In a firmware list. */
	uint8_t word, shift, width;
	enum {
		IN_L2,
		IN_IPV4,
		IN_IPV6,
		IN_TCP,
		IN_UDP
	} header;
	uint16_t bit; /* From the start of that header. */
} fields[] = {
	{0x01, 0x08, 0, 32, IN_L2, 48},	   {0x02, 0x09, 16, 16, IN_L2, 80},
	{0x04, 0x00, 0, 32, IN_L2, 0},	   {0x05, 0x01, 16, 16, IN_L2, 32},
	{0x06, 0x0e, 18, 6, IN_IPV4, 8},   {0x06, 0x0e, 18, 6, IN_IPV6, 4},
	{0x0a, 0x0e, 8, 8, IN_IPV4, 64},   {0x47, 0x0e, 8, 8, IN_IPV6, 56},
	{0x08, 0x18, 16, 16, IN_TCP, 0},   {0x09, 0x18, 0, 16, IN_TCP, 16},
	{0x0b, 0x18, 16, 16, IN_UDP, 0},   {0x0c, 0x18, 0, 16, IN_UDP, 16},
	{0x0d, 0x4c, 0, 32, IN_IPV6, 64},  {0x0e, 0x4d, 0, 32, IN_IPV6, 96},
	{0x0f, 0x4e, 0, 32, IN_IPV6, 128}, {0x10, 0x4f, 0, 32, IN_IPV6, 160},
	{0x11, 0x44, 0, 32, IN_IPV6, 192}, {0x12, 0x45, 0, 32, IN_IPV6, 224},
	{0x13, 0x46, 0, 32, IN_IPV6, 256}, {0x14, 0x47, 0, 32, IN_IPV6, 288},
	{0x15, 0x40, 0, 32, IN_IPV4, 96},  {0x16, 0x41, 0, 32, IN_IPV4, 128},
};

enum {
	LIST_OPERATION = FIELD(0x00, 4),
	LIST_FIELD = FIELD(0x04, 12),
	LIST_OFFSET = FIELD(0x13, 5),
	LIST_WIDTH = FIELD(0x1b, 5),
	STE_WORD = FIELD(0x08, 8),
	STE_SHIFT = FIELD(0x13, 5), /* The bit above this one is always set. */
	STE_WIDTH = FIELD(0x1b, 5),
	VALUE = FIELD(0x20, 32),
};

enum {
	LIST_SET = 1,
	LIST_ADD
};

static uint8_t *
find_header(const struct headers *headers, const struct header_field *field)
{
	switch (field->header) {
	case IN_L2:
		return headers->l2;
	case IN_IPV4:
	case IN_IPV6:
		return headers->ip_version == (field->header == IN_IPV4 ? 4 : 6) ? headers->l3 :
										   NULL;
	default:
		return headers_have(headers, field->header == IN_TCP ? IPPROTO_TCP : IPPROTO_UDP) ?
			       headers->l4 :
			       NULL;
	}
}

/* A checksum that was wrong stays wrong, and a packet without the header stays as it is. */
static void
rewrite(const struct headers *headers, const struct header_field *field, bool add, uint32_t value)
{
	uint8_t *header = find_header(headers, field), *at;
	bool l3_good = checksum_l3_is_good(headers), l4_good = checksum_l4_is_good(headers);
	unsigned int place = FIELD(field->bit % 16, field->width);
	uint8_t old[sizeof(uint32_t)] = {0};

	if (!header)
		return;
	at = header + field->bit / 16 * 2;
	value += add ? field_get(at, place) : 0;
	field_put(old, place, field_get(at, place));
	store32(at, load32(at) ^ load32(old));
	field_put(at, place, value);
	if (l3_good)
		checksum_fill_l3(headers);
	if (l4_good && (headers->protocol == IPPROTO_TCP || load16(headers->l4 + UDP_CHECKSUM)))
		checksum_fill_l4(headers);
}

bool
rewrite_by_list(struct packet *packet, const uint8_t *entry)
{
	uint64_t operation = field_get(entry, LIST_OPERATION);
	bool known = false;

	for (const struct header_field *field = fields; field < fields + ARRAY_SIZE(fields);
	     field++) {
		if (field->number != field_get(entry, LIST_FIELD) ||
		    field_get(entry, LIST_OFFSET) != 0 ||
		    (operation != LIST_ADD &&
		     (operation != LIST_SET || field_get(entry, LIST_WIDTH) != field->width % 32)))
			continue;
		known = true;
		rewrite(&packet->outer, field, operation == LIST_ADD, field_get(entry, VALUE));
	}
	return known;
}

bool
rewrite_by_ste(struct packet *packet, const uint8_t *action, bool add)
{
	bool known = false;

	for (const struct header_field *field = fields; field < fields + ARRAY_SIZE(fields);
	     field++) {
		if (field->word != field_get(action, STE_WORD) ||
		    field->shift != field_get(action, STE_SHIFT) ||
		    field->width % 32 != field_get(action, STE_WIDTH))
			continue;
		known = true;
		rewrite(&packet->outer, field, add, field_get(action, VALUE));
	}
	return known;
}
