/* SPDX-License-Identifier: BSD-3-Clause */
/* Walks the steering entries (STEs, format 1) that software wrote into the adapter's ICM. */
#include <byteswap.h>

#include "kernel/memory.h"
#include "steering/steering.h"

#define MAX_STEPS 4096
#define CRC32_POLYNOMIAL 0xedb88320

/* The first two compare a key under a mask. The third is used only to carry more actions. */
enum {
	FORMAT_BYTES = 0,
	FORMAT_WORDS = 1,
	FORMAT_DEFINER = 4
};

enum {
	STE_FORMAT = FIELD(0x00, 8),
	STE_COUNTER = FIELD(0x08, 24),
	STE_LOOKUP = FIELD(0x30, 8),
	STE_MISS_HIGH = FIELD(0x38, 8),
	STE_MISS_LOW = FIELD(0x40, 26),
	STE_REPARSE = FIELD(0x5c, 1),
	STE_NEXT_LOOKUP = FIELD(0x70, 8),
	STE_NEXT_HIGH = FIELD(0x78, 8),
	STE_NEXT_LOW = FIELD(0x80, 27),
	STE_NEXT_BYTE_MASK = FIELD(0xa0, 16),
	STE_NEXT_FORMAT = FIELD(0xb0, 1),
};

/* Offsets in bytes. */
enum {
	STE_DEFINER_ACTIONS = 20,
	STE_ACTIONS = 24,
	STE_MASK = 32,
	STE_TAG = 48
};

#define LOOKUP_DONT_CARE 0x0f

/* These return the next address. */
static uint64_t
fault(const struct journey *journey, uint64_t address, const char *what)
{
	violation(journey->port, "steering: ICM address %#lx %s", address, what);
	return ICM_DROP;
}

static uint32_t
hash(const uint8_t *key)
{
	uint32_t crc = 0;

	for (int i = 0; i < STE_KEY_LEN; i++) {
		crc ^= key[i];
		for (int bit = 0; bit < 8; bit++)
			crc = crc >> 1 ^ (crc & 1 ? CRC32_POLYNOMIAL : 0);
	}
	return bswap_32(crc);
}

static uint64_t
enter_next_table(const struct journey *journey, uint64_t address, const uint8_t *ste)
{
	/* The table's address in half lines, with its number of entries as the lowest set bit. */
	uint64_t table = field_get(ste, STE_NEXT_HIGH) << FIELD_WIDTH(STE_NEXT_LOW) |
			 field_get(ste, STE_NEXT_LOW);
	uint64_t entries = table & -table, start = (table - entries) * (ICM_LINE / 2);
	uint16_t lookup = field_get(ste, STE_NEXT_FORMAT) << 8 | field_get(ste, STE_NEXT_LOOKUP);
	uint16_t byte_mask = field_get(ste, STE_NEXT_BYTE_MASK);
	uint8_t mask[STE_KEY_LEN], key[STE_KEY_LEN];

	if (entries == 0)
		return fault(journey, address, "holds an STE that hits and leads nowhere");
	if (entries == 1)
		return start;
	for (int i = 0; i < STE_KEY_LEN; i++)
		mask[i] = byte_mask & 0x8000 >> i ? UINT8_MAX : 0;
	if (field_get(ste, STE_FORMAT) == FORMAT_DEFINER ||
	    !lookup_key(lookup, &journey->fields, mask, key))
		return fault(journey, address, "hashes a field that is not modelled");
	return start + hash(key) % entries * ICM_LINE;
}

static bool
count(const struct journey *journey, uint32_t number)
{
	struct counters *counters =
		object_find(journey->port, KIND_COUNTERS, number >> COUNTER_OFFSET_BITS);
	uint32_t offset = number % (1 << COUNTER_OFFSET_BITS);

	if (!counters || offset >= counters->count)
		return false;
	counter_add(&counters->each[offset], journey->packet);
	return true;
}

static uint64_t
hit(struct journey *journey, uint64_t address, const uint8_t *ste, size_t actions)
{
	if (field_get(ste, STE_COUNTER) && !count(journey, field_get(ste, STE_COUNTER)))
		return fault(journey, address, "names a counter that does not exist");
	if (!ste_run_actions(journey, ste + actions, STE_MASK - actions))
		return ICM_DROP;
	if (field_get(ste, STE_REPARSE))
		journey_reparse(journey);
	return enter_next_table(journey, address, ste);
}

static uint64_t
step(struct journey *journey, uint64_t address)
{
	const uint8_t *ste = dm_icm(journey->port, DM_STEERING_ICM, address, ICM_LINE);
	uint8_t format, key[STE_KEY_LEN];

	if (!ste)
		return fault(journey, address, "is not allocated");
	port_add(journey->port, COUNT_STES_WALKED, 1);
	format = field_get(ste, STE_FORMAT);
	if (format == FORMAT_DEFINER && field_get(ste, STE_LOOKUP) == LOOKUP_DONT_CARE)
		return hit(journey, address, ste, STE_DEFINER_ACTIONS);
	if (format > FORMAT_WORDS || !lookup_key(format << 8 | field_get(ste, STE_LOOKUP),
						 &journey->fields, ste + STE_MASK, key))
		return fault(journey, address, "holds no STE, or one whose lookup is not modelled");
	if (memcmp(key, ste + STE_TAG, STE_KEY_LEN) == 0)
		return hit(journey, address, ste, STE_ACTIONS);
	return (field_get(ste, STE_MISS_HIGH) << FIELD_WIDTH(STE_MISS_LOW) |
		field_get(ste, STE_MISS_LOW)) *
	       ICM_LINE;
}

static enum fate
arrive(struct journey *journey, uint64_t address)
{
	static const struct {
		uint64_t address;
		enum domain domain;
		enum fate fate;
	} ends[] = {
		{ICM_ALLOW, DOMAIN_TX, FATE_DEFAULT},
		{ICM_UPLINK, DOMAIN_FDB, FATE_UPLINK},
		{ICM_OWN_VPORT, DOMAIN_FDB, FATE_OWN_VPORT},
		{ICM_OTHER_VPORT, DOMAIN_FDB, FATE_OTHER_VPORT},
	};
	uint64_t qp = (address - ICM_QPS) / ICM_LINE;

	for (size_t i = 0; i < ARRAY_SIZE(ends); i++)
		if (ends[i].address == address && ends[i].domain == journey->domain)
			return ends[i].fate;
	if (journey->domain == DOMAIN_RX && object_find(journey->port, KIND_QP, qp))
		return journey_to_qp(journey, qp);
	if (journey->domain == DOMAIN_RX && address >= ICM_FIRMWARE)
		return firmware_steer(journey, (address - ICM_FIRMWARE) / ICM_LINE);
	if (address != ICM_DROP)
		fault(journey, address, "is no destination in this domain, or a QP that is gone");
	return FATE_DROP;
}

enum fate
ste_walk(struct journey *journey, uint64_t address)
{
	for (int steps = 0; address >= ICM_STEERING; steps++)
		address = steps < MAX_STEPS ? step(journey, address) :
					      fault(journey, address, "is part of a loop");
	return arrive(journey, address);
}
