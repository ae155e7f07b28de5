/* SPDX-License-Identifier: BSD-3-Clause */
/* An open adapter, and what it can do. */

#ifndef MDV_ADAPTER_H
#define MDV_ADAPTER_H

#include <stdbool.h>

#include "prm.h"

#define MDV_ROCE_UDP_PORT 4791
#define MDV_UPLINK_VPORT 0xffff

/* A value of register c0, with which the e-switch marks each frame by its source. */
struct mdv_source {
	uint32_t value;
	uint32_t mask; /* 0 if it is not known. */
};

struct mdv_adapter {
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_pd *ring_pd; /* The same domain, for queues: see mdv_ring_domain_create(). */
	struct mlx5dv_devx_obj *queue_counters; /* NULL if the queues count in the kernel's set. */
	uint8_t queue_counters_id;
	const char *name;
	struct ibv_device_attr_ex attr;
	uint32_t ib_port;  /* The verbs port of the uplink: 1, except in switchdev mode. */
	int numa_node;	   /* Or SOCKET_ID_ANY. */
	bool multi_packet; /* Enhanced multi-packet WQEs. */
	bool cqe_compression;
	bool switchdev;
	bool keeps_roce_port; /* Its own RoCE is on, and the user has not said to ignore that. */
	uint16_t min_inline;  /* Bytes of each frame that have to be in its WQE. */
	uint16_t reta_size;   /* A power of two, of at most MDV_RETA_SIZE. */
	uint32_t encap_icm_slots; /* 0 unless the adapter, the kernel and libmlx5 have encap ICM. */
	struct mdv_source reg_c0; /* The value on this PCI function's frames. */
	struct mdv_source uplink; /* The value on frames from the uplink. */
};

#define MDV_RETA_SIZE 512
#define MDV_ENCAP_SLOT_BYTES 64U

/* Logs the cause and the remedy of any failure, and leaves nothing open then. */
int mdv_adapter_open(struct mdv_adapter *adapter, const char *name, bool allow_roce);
void mdv_adapter_close(struct mdv_adapter *adapter);

/* Returns -EADDRINUSE, and logs the remedy, if the adapter's own RoCE has this UDP port. */
int mdv_adapter_check_udp_port(const struct mdv_adapter *adapter, uint16_t udp_port);

/* ring_domain.c. Returns a PD whose queues get their rings from DPDK's heap. "td" may be NULL. */
struct ibv_pd *mdv_ring_domain_create(const struct mdv_adapter *adapter, struct ibv_td *td);

/* queue_counters.c. A queue has to be attached again each time that it becomes ready. */
void mdv_queue_counters_create(struct mdv_adapter *adapter);
void mdv_queue_counters_attach(const struct mdv_adapter *adapter, struct ibv_wq *wq);
/* The frames that found no buffer. The count wraps. */
int mdv_queue_counters_read(const struct mdv_adapter *adapter, uint32_t *out_of_buffer);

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
