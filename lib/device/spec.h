/* SPDX-License-Identifier: BSD-3-Clause */
/* The parsed form of a device spec, such as "port:net_tap0,ip=192.0.2.1/24". */
#ifndef RV_DEVICE_SPEC_H
#define RV_DEVICE_SPEC_H

#include <limits.h>

#include "link/layer/tunnel.h"

#define RV_NAME_SIZE 80

struct rv_spec {
	const struct rv_kind *kind;
	char name[RV_NAME_SIZE];       /* all before the options */
	char target[RV_NAME_SIZE];     /* the shm network, the interface or the port */
	struct rv_interface interface; /* as far as the options give it */
	enum rv_gso gso;
	struct rv_tunnel_spec tunnel;
	struct rv_faults faults;
	uint32_t modes_off; /* the enum rove_qp_modes whose options are off */
	uint8_t spraying;   /* enum rv_spraying */
	char capture[PATH_MAX];
};

/* A device's specs, one for each port. The options that concern QPs are gathered in the first. */
struct rv_specs {
	unsigned int count;
	char name[RV_MAX_PORTS * RV_NAME_SIZE]; /* their names, joined by '+' */
	struct rv_spec at[RV_MAX_PORTS];
};

/* The text, or else $ROVE_DEVICE, or else "shm". */
const char *rv_spec_or_default(const char *text);
int rv_spec_parse(const char *text, struct rv_spec *spec);
/* Parses SPEC[+SPEC]... */
int rv_specs_parse(const char *text, struct rv_specs *specs);

#endif
