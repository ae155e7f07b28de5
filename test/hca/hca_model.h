/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What a test can do to the modelled adapters. Every call needs test/hca/run, and may come from
 * any thread. doc/model.md lists the names; an unknown one ends the process.
 */
#ifndef HCA_MODEL_H
#define HCA_MODEL_H

#include <stddef.h>
#include <stdint.h>

#define HCA_MODEL_API __attribute__((visibility("default")))

/* In place of an adapter's index: set on both, or get the sum over both. */
#define HCA_MODEL_BOTH (-1)

/* The exit status of a run in which a rule was broken. */
#define HCA_MODEL_VIOLATION_STATUS 86

/* Changes a setting or a counter. Events that follow are readable in this process on return. */
HCA_MODEL_API void hca_model_set(int adapter, const char *name, uint64_t value);

HCA_MODEL_API uint64_t hca_model_get(int adapter, const char *name);

/* Sets the counters of both adapters to 0, except those that say how much exists now. */
HCA_MODEL_API void hca_model_clear_counters(void);

/* Has a frame arrive from the cable. */
HCA_MODEL_API void hca_model_receive(int adapter, const void *frame, size_t len);

/* Has another vport of the adapter's switch send a frame, with the oldest local SQ's number. */
HCA_MODEL_API void hca_model_vport_send(int adapter, const void *frame, size_t len);

/* Runs this process's adapters in the calling thread, held or not, until they have no work. */
HCA_MODEL_API void hca_model_settle(void);

/* The text of the latest violation in any process, or "". */
HCA_MODEL_API const char *hca_model_last_violation(void);

#endif
