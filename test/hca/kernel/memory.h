/* SPDX-License-Identifier: BSD-3-Clause */
/* The memory that the adapter may reach: regions by key, umems, and its own memory. */
#ifndef HCA_KERNEL_MEMORY_H
#define HCA_KERNEL_MEMORY_H

#include "kernel/object.h"

/* As the ABI numbers them. Debian 12's headers lack the last. */
enum dm_type {
	DM_MEMIC,
	DM_STEERING_ICM,
	DM_MODIFY_ICM,
	DM_PATTERN_ICM,
	DM_ENCAP_ICM,
	DM_TYPES
};

struct umem {
	struct object object;
	uint8_t *start;
	uint64_t len;
};

/* The addresses that the adapter has for a type of device memory. */
struct dm_range {
	uint64_t start;
	unsigned int log_size; /* 0 if it has none. */
};

/*
 * Checks an access through a key, for IBV_ACCESS_* rights or 0 to read locally. Returns the
 * bytes, or NULL after reporting a violation.
 */
uint8_t *memory_access(const struct object *pd, uint32_t key, uint64_t address, uint64_t len,
		       unsigned int access);
bool memory_key_is_icm(const struct port *port, uint32_t key);
bool memory_is_mapped(uint64_t address, uint64_t len);
/* A real key would go on reaching the old pages, so any later use of it there is a fault. */
void memory_unmapped(uint64_t address, uint64_t len);

struct dm_range dm_range(const struct port *port, enum dm_type type);
/* Returns allocated ICM of that type, or NULL. */
const uint8_t *dm_icm(const struct port *port, enum dm_type type, uint64_t address, size_t len);

#endif
