/* SPDX-License-Identifier: BSD-3-Clause */
/* The kinds of device that a spec can name. Each is a row of the table in kind.c. */
#ifndef RV_DEVICE_KIND_H
#define RV_DEVICE_KIND_H

#include <rove.h>

#include "device/spec.h"
#include "link/mlx5dv/sysfs.h"

/* Where a device's addresses come from, which decides the options that it takes. */
enum rv_addressing {
	RV_LOCAL = 1 << 0,  /* 127.0.0.1 and ::1 */
	RV_KERNEL = 1 << 1, /* a kernel interface */
	RV_OWN = 1 << 2,    /* ip=, on a port that Rove drives */
	RV_GUEST = 1 << 3,  /* ip=, on a port that the program drives */
};

/* What is known of a device while it is being opened. */
struct rv_opening {
	struct rv_spec spec;
	const struct rove_device_attr *attr; /* NULL if it is only inspected */
	struct rv_interface interface;
	struct rv_adapter_entry
		port; /* its NUMA node, and the kernel interface that has its state */
	bool adapter;
	uint16_t port_id;
};

struct rv_kind {
	const char *name; /* before the colon */
	const char
		*target; /* the default after it; "" if it takes none, and NULL if it needs one */
	enum rv_addressing addressing;
	bool needs_eal;
	/* Fills in the interface and the port, and checks all that it can before the EAL starts. */
	int (*describe)(struct rv_opening *opening);
	/* Optional. Finds the DPDK port that the target names, once the EAL has started. */
	int (*find_port)(struct rv_opening *opening);
	/* Opens the link of one worker. */
	int (*open)(struct rv_opening *opening, const struct rv_link_attr *attr,
		    struct rv_link **link);
};

/* Sets the spec's kind and target from its name. */
int rv_kind_parse(struct rv_spec *spec);

#endif
