/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The kernel's side of rdma_cm, over Rove's connection manager. The program's own librdmacm runs
 * unchanged above it, and with that its synchronous calls, rdma_getaddrinfo() and rsockets.
 */
#ifndef RV_VERBS_CM_H
#define RV_VERBS_CM_H

#include <netinet/in.h>

#include <rdma/rdma_user_cm.h>

#include "cm_device.h"
#include "mailbox.h"
#include "port.h"
#include "progress.h"

/* rdma_cm's events, beyond those of enum rove_cm_event_type. */
enum {
	VB_CM_ADDR_RESOLVED = 0,
	VB_CM_ADDR_ERROR = 1,
	VB_CM_ROUTE_RESOLVED = 2,
	VB_CM_MULTICAST_JOIN = 12,
	VB_CM_MULTICAST_ERROR = 13,
};

struct vb_cm_channel {
	LIST_ENTRY(vb_cm_channel) link;
	struct vb_mailbox mailbox;
};

struct vb_cm_group {
	LIST_ENTRY(vb_cm_group) link;
	uint64_t uid;
	uint32_t handle, kernel_handle;
	uint32_t reported;
};

struct vb_cm_id {
	struct vb_cm_channel *channel;
	struct rove_cm_id *rove; /* from when it has an address */
	uint64_t uid;		 /* librdmacm's own ID */
	uint32_t handle;
	uint32_t reported; /* events, which librdmacm waits to have acknowledged */
	uint16_t port_space;
	uint8_t qp_type;
	bool passive, routed;
	/* It is another device's, and the kernel knows it by `kernel_handle`. */
	bool foreign;
	uint32_t kernel_handle;
	uint8_t tos, ack_timeout;
	bool has_tos, has_ack_timeout;
	/* What the program named, where Rove was given something else. Either may hold IPv4. */
	struct sockaddr_in6 source, destination;
	LIST_HEAD(, vb_cm_group) groups;
};

struct vb_cm_event {
	struct vb_letter letter; /* about the ID, or for a request about its listener */
	struct vb_cm_id *request;
	struct vb_cm_group *group;
	struct rdma_ucm_event_resp response;
};

/* A command, as long as the longest, and zero beyond what librdmacm wrote. */
struct vb_cm_call {
	struct rdma_ucm_cmd_hdr header;
	union {
		struct rdma_ucm_create_id create;
		struct rdma_ucm_destroy_id destroy;
		struct rdma_ucm_bind_ip bind;
		struct rdma_ucm_resolve_ip resolve;
		struct rdma_ucm_resolve_route route;
		struct rdma_ucm_query query;
		struct rdma_ucm_connect connect;
		struct rdma_ucm_listen listen;
		struct rdma_ucm_accept accept;
		struct rdma_ucm_reject reject;
		struct rdma_ucm_disconnect disconnect;
		struct rdma_ucm_init_qp_attr qp_attr;
		struct rdma_ucm_get_event get_event;
		struct rdma_ucm_set_option option;
		struct rdma_ucm_notify notify;
		struct rdma_ucm_join_ip_mcast join;
		struct rdma_ucm_migrate_id migrate;
	};
	struct vb_cm_channel *channel;
	struct vb_cm_id *id; /* the one that it names */
	uint32_t *handle;    /* where in the command it does */
};

/* Everything here needs the lock. Each command returns 0 or an errno. */
int vb_cm_respond(const struct vb_cm_call *call, uint64_t to, const void *response, size_t len);

/* cm_id.c */
struct vb_cm_id *vb_cm_id_create(struct vb_cm_channel *channel, uint16_t port_space,
				 uint8_t qp_type);
struct vb_cm_id *vb_cm_id_find(uint32_t handle);
/* Gives each ID in turn: start with a cursor of 0. */
struct vb_cm_id *vb_cm_id_next(uint32_t *cursor);
void vb_cm_id_destroy(struct vb_cm_id *id);
void vb_cm_ids_forget(void);
int vb_cm_create(struct vb_cm_call *call);
int vb_cm_destroy(struct vb_cm_call *call);
int vb_cm_migrate(struct vb_cm_call *call);
int vb_cm_set_option(struct vb_cm_call *call);

/* cm_address.c */
int vb_cm_bind(struct vb_cm_call *call);
int vb_cm_listen(struct vb_cm_call *call);
int vb_cm_resolve(struct vb_cm_call *call);
int vb_cm_resolve_route(struct vb_cm_call *call);
int vb_cm_query_route(struct vb_cm_call *call);
int vb_cm_join(struct vb_cm_call *call);
int vb_cm_leave(struct vb_cm_call *call);

/* cm_connection.c */
int vb_cm_connect(struct vb_cm_call *call);
int vb_cm_accept(struct vb_cm_call *call);
int vb_cm_reject(struct vb_cm_call *call);
int vb_cm_disconnect(struct vb_cm_call *call);
int vb_cm_notify(struct vb_cm_call *call);
int vb_cm_qp_attr(struct vb_cm_call *call);
struct ib_uverbs_ah_attr vb_cm_ah_attr(const struct rove_av *av);

/* cm_event.c. The event is queued already, and the caller fills in the rest; or it is NULL. */
struct vb_cm_event *vb_cm_report(struct vb_cm_id *id, uint32_t type, int status);
/* The same, with a new ID in `request`. */
struct vb_cm_event *vb_cm_report_request(struct vb_cm_id *listener);
/* Has the thread wake for the connection manager's events from now on. */
void vb_cm_watch(void);
int vb_cm_get_event(struct vb_cm_call *call);

/* cm_kernel.c */
/* Repeats the call on a new ID of the kernel's, which serves from then on if that succeeds. */
int vb_cm_try_kernel(struct vb_cm_call *call);
int vb_cm_forward(struct vb_cm_call *call);
int vb_cm_kernel_join(struct vb_cm_call *call, struct vb_cm_group *group);
/* `command` destroys an ID or leaves a group. */
void vb_cm_kernel_end(uint32_t command, uint32_t handle);
void vb_cm_kernel_deliver(void);
void vb_cm_kernel_forget(void);

#endif
