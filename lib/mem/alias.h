/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Protects shared memory whose unmapping neither the hooks nor the watch would see. Rove maps its
 * pages a second time and uses only that alias, so the key keeps to the pages, as on an adapter.
 * Linux cannot map private pages twice.
 *
 * An alias takes one of the process's mappings, and counts as an attachment of a System V segment.
 * So what was mapped through the hooks gets none: the same code will unmap it.
 */
#ifndef RV_MEM_ALIAS_H
#define RV_MEM_ALIAS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/*
 * If these bytes can have an alias and need one, changes `*addr` to it and returns 1. Otherwise it
 * returns 0, or -ENOMEM with no message.
 */
int rv_alias_create(uintptr_t *addr, size_t len);
void rv_alias_destroy(uintptr_t addr, size_t len);

/* The hooks note which shared mappings they have made. These keep errno, and use no heap. */
void rv_alias_exempt(uintptr_t addr, size_t len, bool exempt);
bool rv_alias_is_exempt(uintptr_t addr, size_t len);

#endif
