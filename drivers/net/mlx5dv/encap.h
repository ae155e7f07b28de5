/* SPDX-License-Identifier: BSD-3-Clause */
/* The tunnel headers that the adapter holds, and where it holds them. */

#ifndef MDV_ENCAP_H
#define MDV_ENCAP_H

#include <stdatomic.h>

#include "table.h"

/* A steering entry gives the length in six bits of two-byte words. */
#define MDV_ENCAP_MAX_BYTES 126

struct mdv_encap_header {
	uint8_t len;
	bool replaces_l2; /* The frame loses its own Ethernet header. */
	uint8_t bytes[MDV_ENCAP_MAX_BYTES];
};

struct mdv_encap {
	struct mdv_encap_header header;
	struct mdv_domain *domain;
	struct mlx5dv_dr_action *action;
	unsigned int users;
	unsigned int slots; /* 0 for a firmware object. */
};

struct mdv_encaps {
	void *tree;
	uint32_t unreclaimed_slots[MDV_DOMAINS]; /* Freed, but not yet usable. */
	/* Statistics read these from any thread. */
	atomic_uint free_slots;
	atomic_uint in_icm;
	atomic_uint in_firmware;
	bool has_icm;
};

void mdv_encaps_init(struct mdv_encaps *encaps, const struct mdv_adapter *adapter);

/* Equal headers are shared. Put one only when no frame can reach it. Putting NULL does nothing. */
int mdv_encap_get(struct mdv_encaps *encaps, struct mdv_domain *domain,
		  const struct mdv_encap_header *header, struct mdv_encap **result);
void mdv_encap_put(struct mdv_encaps *encaps, struct mdv_encap *encap);

#endif
