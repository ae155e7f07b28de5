/* SPDX-License-Identifier: BSD-3-Clause */
/* The reply to a telemetry command: an object or an array, as DPDK's data or else as JSON text. */
#ifndef RV_DEVICE_TELEMETRY_REPLY_H
#define RV_DEVICE_TELEMETRY_REPLY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* As DPDK's. */
#define RV_TELEMETRY_REPLY_SIZE 16384
#define RV_TELEMETRY_PAGE 512

/* DPDK's data can be read only by its own telemetry threads, and only the EAL starts those. */
struct rv_telemetry_reply {
	struct rte_tel_data *data; /* or NULL for text */
	char *text;		   /* of RV_TELEMETRY_REPLY_SIZE bytes */
	size_t len;
	unsigned int count; /* of members or elements */
	bool array;
};

/* The first of these calls decides between an object and an array. */
void rv_reply_uint(struct rv_telemetry_reply *reply, const char *key, uint64_t value);
void rv_reply_int(struct rv_telemetry_reply *reply, const char *key, int value);
void rv_reply_string(struct rv_telemetry_reply *reply, const char *key, const char *value);
int rv_reply_strings(struct rv_telemetry_reply *reply, const char *key, const char *const *values,
		     unsigned int count);
void rv_reply_begin_array(struct rv_telemetry_reply *reply);
/* Returns false once the array holds RV_TELEMETRY_PAGE numbers. */
bool rv_reply_element(struct rv_telemetry_reply *reply, int value);

/* For text only: begins the object that holds the reply under its command, and ends both. */
void rv_reply_begin_text(struct rv_telemetry_reply *reply, const char *command);
/* If `failed`, the reply becomes null. */
void rv_reply_end_text(struct rv_telemetry_reply *reply, bool failed);

#endif
