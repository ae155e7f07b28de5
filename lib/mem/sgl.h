/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds the memory behind part of a scatter/gather list, and copies payloads into it. */
#ifndef RV_MEM_SGL_H
#define RV_MEM_SGL_H

#include <stdatomic.h>

#include "mem/region.h"
#include "wire/build.h"

#define RV_MAX_SGE 32

/*
 * Resolves the bytes from `offset` to `offset + len`, which the list must hold. Every packet
 * does this anew, so no state has to be rewound, and a deregistered key fails at once.
 *
 * Returns the number of pieces, which is at least one; or 0 if a key does not grant the access.
 */
static __rte_always_inline unsigned int
rv_sgl_resolve(const struct rove_pd *pd, const struct rove_sge *sge, uint32_t offset, uint32_t len,
	       uint32_t access, struct rv_piece pieces[RV_MAX_SGE])
{
	unsigned int count = 0;

	if (unlikely(len == 0)) {
		pieces[0] = (struct rv_piece){0};
		return 1;
	}
	for (;; sge++) {
		uint32_t take;
		uint8_t *data;

		if (unlikely(offset >= sge->length)) {
			offset -= sge->length;
			continue;
		}
		data = rv_region_resolve(pd, sge->lkey, sge->addr, sge->length, access);
		if (unlikely(data == NULL))
			return 0;
		take = RTE_MIN(len, sge->length - offset);
		pieces[count++] = (struct rv_piece){data + offset, take};
		len -= take;
		if (likely(len == 0))
			return count;
		offset = 0;
	}
}

static inline void
rv_scatter(const struct rv_piece *pieces, unsigned int count, const uint8_t *from)
{
	for (unsigned int i = 0; i < count && pieces[i].len > 0; i++) {
		memcpy(pieces[i].data, from, pieces[i].len);
		from += pieces[i].len;
	}
}

/* Programs spin on the last byte of a WRITE, so it must land after all others. `len` is not 0. */
static inline void
rv_copy_last_byte_last(uint8_t *to, const uint8_t *from, uint32_t len)
{
	memcpy(to, from, len - 1);
	__atomic_store_n(&to[len - 1], from[len - 1], __ATOMIC_RELEASE);
}

#endif
