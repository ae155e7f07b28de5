/* SPDX-License-Identifier: BSD-3-Clause */
/* A firmware command that a program sends through DevX. */
#ifndef HCA_KERNEL_DEVX_H
#define HCA_KERNEL_DEVX_H

#include "kernel/uverbs.h"
#include "packet/field.h"

#define COMMAND_OPCODE FIELD(0x00, 16)
#define COMMAND_MODIFIER FIELD(0x30, 16)
#define COMMAND_OTHER_VPORT FIELD(0x40, 1)
#define COMMAND_VPORT FIELD(0x50, 16)
#define ANSWER_HEADER_LEN 16

struct command {
	struct call *call;
	struct object *object; /* The one that the command is about, or has made. */
	uint8_t in[512];
	uint8_t out[ANSWER_HEADER_LEN + 4096];
};

/* Each returns 0 or a negative errno. */
int devx_query_capabilities(struct command *command);
int devx_query_nic_vport(struct command *command);
int devx_query_switch_vport(struct command *command);

#endif
