/* SPDX-License-Identifier: BSD-3-Clause */
/* A link that lies over another, and sees or changes its frames. */
#ifndef RV_LINK_LAYER_LAYER_H
#define RV_LINK_LAYER_LAYER_H

#include "link/link.h"

struct rv_layer {
	struct rv_link link;
	struct rv_link *below;
};

/* The caller sets reserve(), flush() and close(), and may replace receive(). */
void rv_layer_init(struct rv_layer *layer, struct rv_link *below);

#endif
