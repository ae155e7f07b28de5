/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs the actions of an STE: tags, rewrites, and the insertion and removal of headers. */
#include "kernel/memory.h"
#include "steering/steering.h"

#define SINGLE_LEN 4
#define DOUBLE_LEN 8
/* Sizes and offsets count in these. */
#define WORD_LEN 2
#define ATTRIBUTE_ENCAP 1

enum {
	ACTION_NONE = 0x00,
	ACTION_SET = 0x06,
	ACTION_ADD = 0x07,
	ACTION_REMOVE_BYTES = 0x08,
	ACTION_REMOVE_HEADERS = 0x09,
	ACTION_INSERT_INLINE = 0x0a,
	ACTION_INSERT_POINTER = 0x0b,
	ACTION_TAG = 0x0c,
	ACTION_LIST = 0x0f,
};

enum {
	ANCHOR_START = 0x00,
	ANCHOR_VLAN = 0x02,
	ANCHOR_IP = 0x07,
	ANCHOR_INNER_MAC = 0x13,
	ANCHOR_INNER_IP = 0x19,
};

enum {
	ACTION_ID = FIELD(0x00, 8),
	ACTION_START = FIELD(0x0a, 6),
	TAG_VALUE = FIELD(0x08, 24),
	REMOVE_END = FIELD(0x12, 6),
	REMOVE_OFFSET = FIELD(0x12, 7),
	REMOVE_SIZE = FIELD(0x1a, 6),
	REMOVE_IS_DECAP = FIELD(0x1c, 1),
	INSERT_OFFSET = FIELD(0x10, 7),
	INSERT_SIZE = FIELD(0x17, 6),
	INSERT_ATTRIBUTE = FIELD(0x1d, 3),
	INSERT_POINTER = FIELD(0x20, 32),
	LIST_COUNT = FIELD(0x08, 8),
	LIST_POINTER = FIELD(0x10, 16),
};

/* Returns the offset of a header, or SIZE_MAX if the packet lacks it. */
static size_t
find_anchor(const struct packet *packet, uint8_t anchor, size_t words_after)
{
	const uint8_t *anchors[1 << FIELD_WIDTH(ACTION_START)] = {
		[ANCHOR_START] = packet->bytes,	      [ANCHOR_VLAN] = packet->outer.vlan,
		[ANCHOR_IP] = packet->outer.l3,	      [ANCHOR_INNER_MAC] = packet->inner.l2,
		[ANCHOR_INNER_IP] = packet->inner.l3,
	};

	return anchors[anchor] ? anchors[anchor] - packet->bytes + words_after * WORD_LEN :
				 SIZE_MAX;
}

static bool
remove_bytes(struct packet *packet, const uint8_t *action)
{
	size_t at = find_anchor(packet, field_get(action, ACTION_START),
				field_get(action, REMOVE_OFFSET));
	size_t len = field_get(action, REMOVE_SIZE) * WORD_LEN;

	if (at > packet->len || len > packet->len - at)
		return false;
	packet_remove(packet, at, len);
	return true;
}

static bool
remove_headers(const struct journey *journey, const uint8_t *action)
{
	struct packet *packet = journey->packet;
	size_t start = find_anchor(packet, field_get(action, ACTION_START), 0);
	size_t end = find_anchor(packet, field_get(action, REMOVE_END), 0);

	if (start > end || end > packet->len)
		return false;
	packet_remove(packet, start, end - start);
	port_add(journey->port, COUNT_DECAPS, field_get(action, REMOVE_IS_DECAP));
	return true;
}

static const uint8_t *
find_header(struct port *port, uint32_t pointer, size_t len)
{
	const struct reformat *object = object_find(port, KIND_REFORMAT, pointer);
	const uint8_t *header;

	if (object)
		header = len <= object->len ? object->header : NULL;
	else
		header = dm_icm(port, DM_ENCAP_ICM, ICM_ENCAP_BASE + (uint64_t)pointer * ICM_LINE,
				len);
	if (header)
		port_add(port, object ? COUNT_ENCAP_FROM_FW : COUNT_ENCAP_FROM_ICM, 1);
	else
		violation(port, "steering: no header of %zu bytes at pointer %#x", len, pointer);
	return header;
}

static bool
insert(const struct journey *journey, const uint8_t *action)
{
	struct packet *packet = journey->packet;
	size_t at = find_anchor(packet, field_get(action, ACTION_START),
				field_get(action, INSERT_OFFSET));
	size_t len = field_get(action, INSERT_SIZE) * WORD_LEN;
	const uint8_t *header;

	if (field_get(action, ACTION_ID) == ACTION_INSERT_INLINE)
		return at <= packet->len &&
		       packet_insert(packet, at, action + SINGLE_LEN, DOUBLE_LEN - SINGLE_LEN);
	if (at != 0 || field_get(action, INSERT_ATTRIBUTE) != ATTRIBUTE_ENCAP) {
		violation(journey->port, "not modelled: an insertion that is no encapsulation");
		return false;
	}
	header = find_header(journey->port, field_get(action, INSERT_POINTER), len);
	return header && packet_encapsulate(packet, header, len);
}

static bool
run(const struct journey *journey, const uint8_t *action)
{
	switch (field_get(action, ACTION_ID)) {
	case ACTION_NONE:
		return true;
	case ACTION_TAG:
		journey->packet->flow_tag = field_get(action, TAG_VALUE);
		return true;
	case ACTION_SET:
	case ACTION_ADD:
		/* An earlier action of this STE may have moved the headers. */
		packet_parse(journey->packet);
		if (rewrite_by_ste(journey->packet, action, action[0] == ACTION_ADD))
			return true;
		violation(journey->port, "not modelled: the rewrite %#x", load32(action));
		return false;
	case ACTION_REMOVE_BYTES:
		return remove_bytes(journey->packet, action);
	case ACTION_REMOVE_HEADERS:
		return remove_headers(journey, action);
	case ACTION_INSERT_INLINE:
	case ACTION_INSERT_POINTER:
		return insert(journey, action);
	default:
		violation(journey->port, "not modelled: steering action %#x", action[0]);
		return false;
	}
}

/* libmlx5 puts such a list into ICM for rewrites, or to replace a tunnel with an Ethernet header.
 */
static bool
run_list(const struct journey *journey, const uint8_t *action)
{
	size_t len = field_get(action, LIST_COUNT) * DOUBLE_LEN;
	uint64_t address = ICM_MODIFY + field_get(action, LIST_POINTER) * ICM_LINE;
	const uint8_t *list = dm_icm(journey->port, DM_MODIFY_ICM, address, len);

	if (!list) {
		violation(journey->port, "steering: no list of actions at %#lx", address);
		return false;
	}
	for (size_t at = 0; at < len; at += DOUBLE_LEN)
		if (!run(journey, list + at))
			return false;
	return true;
}

bool
ste_run_actions(struct journey *journey, const uint8_t *actions, size_t len)
{
	for (size_t at = 0; at < len;) {
		const uint8_t *action = actions + at;
		uint8_t id = field_get(action, ACTION_ID);

		if (id == ACTION_LIST ? !run_list(journey, action) : !run(journey, action))
			return false;
		at += id == ACTION_SET || id == ACTION_ADD || id == ACTION_INSERT_INLINE ||
				      id == ACTION_INSERT_POINTER ?
			      DOUBLE_LEN :
			      SINGLE_LEN;
	}
	return true;
}
