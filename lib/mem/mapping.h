/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Remembers which pages of each region have been unmapped. An adapter pins a region's pages, so
 * its key never reaches what is mapped at their address later. Here the key is revoked for those
 * pages, and goes on working for the rest of the region.
 */
#ifndef RV_MEM_MAPPING_H
#define RV_MEM_MAPPING_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct rv_mkey;
struct rv_mapping;

/* Counts the regions that the process has ever tracked. */
extern _Atomic uint64_t rv_mapping_serial;

/* Creates a region's page map. `*mapping` is NULL if the region is empty or on demand. */
int rv_mapping_create(const struct rv_mkey *mkey, struct rv_mapping **mapping);
/* From now on, revoking a page takes `mkey` off the fast path. Both calls allow NULL. */
void rv_mapping_track(struct rv_mapping *mapping, struct rv_mkey *mkey);
void rv_mapping_destroy(struct rv_mapping *mapping);

/* Whether none of these bytes, which are within the region, has been revoked. */
bool rv_mapping_is_intact(const struct rv_mapping *mapping, uintptr_t addr, size_t len);
/* Whether any region has lost a page at one of this region's addresses. */
bool rv_mapping_overlaps_revoked(const struct rv_mapping *mapping);

/*
 * Revokes the pages that these bytes touch, and waits for accesses to them. It keeps errno and
 * allocates nothing, so an allocator may be its caller.
 */
void rv_mappings_revoke(uintptr_t addr, size_t len);
/* As rv_mappings_revoke(), for each page from `addr` on that the kernel reports as not mapped. */
void rv_mappings_revoke_unmapped(uintptr_t addr);

#endif
