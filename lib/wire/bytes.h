/* SPDX-License-Identifier: BSD-3-Clause */
/* Loads and stores at any alignment. Frames are assembled from little-endian words. */
#ifndef RV_WIRE_BYTES_H
#define RV_WIRE_BYTES_H

#include <endian.h>
#include <stdint.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "Rove needs a little-endian CPU");

#define RV_DEFINE_ACCESS(bits)                                            \
	static inline uint##bits##_t rv_load##bits(const void *from)      \
	{                                                                 \
		uint##bits##_t value;                                     \
                                                                          \
		memcpy(&value, from, sizeof(value));                      \
		return value;                                             \
	}                                                                 \
	static inline void rv_store##bits(void *to, uint##bits##_t value) \
	{                                                                 \
		memcpy(to, &value, sizeof(value));                        \
	}

RV_DEFINE_ACCESS(16)
RV_DEFINE_ACCESS(32)
RV_DEFINE_ACCESS(64)

#endif
