/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Hands tunnel headers to libmlx5, which writes each into encap ICM while that lasts, and then asks
 * firmware for an object instead. libmlx5 does not report which it used, so its slots are counted
 * here.
 */

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "encap.h"
#include "log.h"

/* libmlx5 takes encap ICM from the kernel in pieces of this many slots. */
#define PIECE_SLOTS 4096U

void
mdv_encaps_init(struct mdv_encaps *encaps, const struct mdv_adapter *adapter)
{
	encaps->free_slots = adapter->encap_icm_slots;
	encaps->has_icm = adapter->encap_icm_slots != 0;
}

static int
compare(const void *left, const void *right)
{
	const struct mdv_encap *a = left, *b = right;

	if (a->domain != b->domain)
		return (int)a->domain->type - (int)b->domain->type;
	return memcmp(&a->header, &b->header, sizeof(a->header));
}

static void
reclaim(struct mdv_encaps *encaps, struct mdv_domain *domain)
{
	if (encaps->unreclaimed_slots[domain->type] != 0)
		mdv_domain_reclaim(domain);
	encaps->unreclaimed_slots[domain->type] = 0;
}

static int
place(struct mdv_encaps *encaps, struct mdv_encap *encap)
{
	struct mdv_encap_header *header = &encap->header;
	unsigned int slots = (header->len + MDV_ENCAP_SLOT_BYTES - 1) / MDV_ENCAP_SLOT_BYTES;

	/* libmlx5 would turn to firmware rather than wait for the slots that were freed. */
	if (encaps->free_slots < slots + encaps->unreclaimed_slots[encap->domain->type])
		reclaim(encaps, encap->domain);
	encap->action = mlx5dv_dr_action_create_packet_reformat(
		encap->domain->dr, 0,
		header->replaces_l2 ? MLX5DV_FLOW_ACTION_PACKET_REFORMAT_TYPE_L2_TO_L3_TUNNEL :
				      MLX5DV_FLOW_ACTION_PACKET_REFORMAT_TYPE_L2_TO_L2_TUNNEL,
		header->len, header->bytes);
	if (encap->action == NULL)
		return mdv_verbs_error();
	if (slots <= encaps->free_slots) {
		encap->slots = slots;
		encaps->free_slots -= slots;
		encaps->in_icm++;
	} else if (encaps->in_firmware++ == 0) {
		MDV_LOG(INFO, "%s: tunnel headers go to firmware objects",
			encaps->has_icm ? "encap ICM is full" : "no encap ICM");
	}
	return 0;
}

int
mdv_encap_get(struct mdv_encaps *encaps, struct mdv_domain *domain,
	      const struct mdv_encap_header *header, struct mdv_encap **result)
{
	struct mdv_encap *encap = malloc(sizeof(*encap)), **node;
	int ret;

	if (encap == NULL)
		return -ENOMEM;
	*encap = (struct mdv_encap){.header = *header, .domain = domain};
	node = tsearch(encap, &encaps->tree, compare);
	if (node == NULL) {
		free(encap);
		return -ENOMEM;
	}
	if (*node != encap) {
		free(encap);
	} else if ((ret = place(encaps, encap)) != 0) {
		tdelete(encap, &encaps->tree, compare);
		free(encap);
		return ret;
	}
	*result = *node;
	(*result)->users++;
	return 0;
}

void
mdv_encap_put(struct mdv_encaps *encaps, struct mdv_encap *encap)
{
	if (encap == NULL || --encap->users > 0)
		return;
	mlx5dv_dr_action_destroy(encap->action);
	if (encap->slots == 0) {
		encaps->in_firmware--;
	} else {
		uint32_t pending = encaps->unreclaimed_slots[encap->domain->type] += encap->slots;

		encaps->free_slots += encap->slots;
		/* Reclaiming takes several firmware commands, so it is done in batches. */
		if (--encaps->in_icm == 0 || pending >= PIECE_SLOTS)
			reclaim(encaps, encap->domain);
	}
	tdelete(encap, &encaps->tree, compare);
	free(encap);
}
