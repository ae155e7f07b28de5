/* SPDX-License-Identifier: BSD-3-Clause */
/* An open adapter, and what it can do. */

#ifndef MDV_ADAPTER_H
#define MDV_ADAPTER_H

#include <stdbool.h>

#include "prm.h"

/* Each ConnectX port is a verbs device of its own. */
#define MDV_IB_PORT 1

struct mdv_adapter {
	struct ibv_context *context;
	struct ibv_pd *pd;
	const char *name;
	struct ibv_device_attr_ex attr;
	bool multi_packet; /* Enhanced multi-packet WQEs. */
	bool cqe_compression;
	uint16_t min_inline;	  /* Bytes of each frame that have to be in its WQE. */
	uint32_t encap_icm_slots; /* 0 unless both the adapter and libmlx5 have encap ICM. */
	struct {
		uint32_t value;
		uint32_t mask;
	} reg_c0; /* What the e-switch marks this function's frames with. No mask outside switchdev.
		   */
};

#define MDV_ENCAP_SLOT_BYTES 64U

/* Logs the cause and the remedy of any failure, and leaves nothing open then. */
int mdv_adapter_open(struct mdv_adapter *adapter, const char *name, bool allow_roce);
void mdv_adapter_close(struct mdv_adapter *adapter);

/* Reads a number from a file below the device's sysfs directory. */
int mdv_adapter_read_number(const struct mdv_adapter *adapter, const char *file, int64_t *number);

/* The failure of the verbs call that just returned NULL, as a negative errno. */
static inline int
mdv_verbs_error(void)
{
	int error = -errno;

	return error < 0 ? error : -EIO;
}

#endif
