/* SPDX-License-Identifier: BSD-3-Clause */
/* What an shm link offers to a link that uses it for the processes of its own host. */
#ifndef RV_LINK_SHM_SHM_H
#define RV_LINK_SHM_SHM_H

#include "link/shm/registry.h"

struct rv_shm_registry *rv_shm_registry(struct rv_link *link);
/* Whether the ring to the QP's slot has no room for a frame, and its reader may soon make some. */
bool rv_shm_is_full(struct rv_link *link, uint32_t qpn, uint32_t len);

#endif
