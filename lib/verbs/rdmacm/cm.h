/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The kernel's side of rdma_cm, over Rove's connection manager. The program's own librdmacm runs
 * unchanged above it, and with that its synchronous calls, rdma_getaddrinfo() and rsockets.
 */
#ifndef RV_VERBS_RDMACM_CM_H
#define RV_VERBS_RDMACM_CM_H

#include <netinet/in.h>

#include <rdma/rdma_user_cm.h>

#include "objects/port.h"
#include "progress/event_queue.h"
#include "progress/progress.h"
#include "rdmacm/device.h"

/* rdma_cm's events, beyond those of enum rove_cm_event_type. */
enum {
	VB_CM_ROUTE_RESOLVED = 2,
	VB_CM_DEVICE_REMOVAL = 11,
	VB_CM_MULTICAST_JOIN = 12,
	VB_CM_MULTICAST_ERROR = 13,
};

/* Linux's states, which decide what each command may do. The kernel keeps a foreign ID's. */
enum vb_cm_state {
	VB_CM_IDLE,
	VB_CM_BOUND,
	VB_CM_LISTENING,
	VB_CM_ADDR_QUERY,
	VB_CM_HAS_ADDR,
	VB_CM_HAS_ROUTE,
	VB_CM_REQ_SENT,
	VB_CM_REQ_RECEIVED,
	VB_CM_REP_SENT,
	VB_CM_REP_RECEIVED,
	VB_CM_ESTABLISHED,
	VB_CM_DREQ_SENT,
	VB_CM_DREQ_RECEIVED, /* until the program disconnects too */
	VB_CM_TIME_WAIT,
	VB_CM_ENDED,
	VB_CM_REMOVED, /* its device has gone, or the process is ending */
};

/*
 * Linux's limit on the requests that wait in a channel. A program's own smaller backlog is ignored:
 * the requests of a burst would be dropped together, and repeated together, until some time out.
 */
#define VB_CM_BACKLOG 1024
#define VB_CM_HOP_LIMIT 64

/* The path attributes, which the client's route sets for both ends. */
struct vb_cm_path {
	uint32_t flow_label;
	uint32_t mtu; /* 0 for the largest */
	uint8_t traffic_class, sl, packet_life_time;
};

/* An option of the level RDMA_OPTION_ID, as rdma_set_option() takes it. */
struct vb_cm_option {
	union {
		int flag;     /* REUSEADDR and AFONLY */
		uint8_t byte; /* TOS and ACK_TIMEOUT */
	};
	uint32_t len; /* 0 until the program sets it */
};

struct vb_cm_group {
	LIST_ENTRY(vb_cm_group) link;
	uint64_t uid;
	uint32_t handle, kernel_handle;
	uint32_t reported;
};

struct vb_cm_id {
	struct vb_event_queue *channel;
	struct rove_cm_id *rove; /* NULL until the ID has an address */
	uint64_t uid;		 /* librdmacm's own ID; 0 until a request is accepted */
	uint32_t handle;
	uint32_t reported; /* events, which librdmacm waits to have acknowledged */
	enum vb_cm_state state;
	uint16_t port_space;
	uint8_t qp_type;
	bool passive;
	bool taken;	/* it is a request that the program has been told of */
	bool on_device; /* an address ties it to rove0 */
	bool exit_due;	/* TIMEWAIT_EXIT waits for the program's own disconnect */
	uint8_t responder_resources;
	/*
	 * `in_kernel`: the kernel has a matching ID, `kernel_handle`. For a wildcard, that ID
	 * covers the other devices. `foreign`: the ID is on another device, so the kernel does all
	 * the work.
	 */
	bool in_kernel, foreign;
	uint32_t kernel_handle;
	struct vb_cm_option options[RDMA_OPTION_ID_ACK_TIMEOUT + 1];
	struct vb_cm_path path;
	/* The addresses that the program gave, IPv4 or IPv6. Rove may have been given aliases. */
	struct sockaddr_in6 source, destination;
	LIST_HEAD(, vb_cm_group) groups;
};

struct vb_cm_event {
	struct vb_event entry; /* about the ID, or for a request about its listener */
	struct vb_cm_id *request;
	struct vb_cm_group *group;
	struct rdma_ucm_event_resp response;
};

/* One rdma_cm command, zero-filled beyond what librdmacm wrote. */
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
	struct vb_event_queue *channel;
	struct vb_cm_id *id; /* the ID that the command names */
	uint32_t *handle;    /* the command's field that holds the ID's handle */
};

/* Everything here needs the lock. Each command returns 0 or an errno. */
int vb_cm_respond(const struct vb_cm_call *call, uint64_t to, const void *response, size_t len);

/* id.c */
struct vb_cm_id *vb_cm_id_create(struct vb_event_queue *channel, uint16_t port_space,
				 uint8_t qp_type);
struct vb_cm_id *vb_cm_id_find(uint32_t handle);
/* Iterates over the IDs. Start with a cursor of 0. */
struct vb_cm_id *vb_cm_id_next(uint32_t *cursor);
void vb_cm_id_destroy(struct vb_cm_id *id);
void vb_cm_ids_forget(void);
int vb_cm_create(struct vb_cm_call *call);
int vb_cm_destroy(struct vb_cm_call *call);
int vb_cm_migrate(struct vb_cm_call *call);
/* Counts a request as reported, which makes room for another in its listener's backlog. */
void vb_cm_take_request(struct vb_cm_id *listener, struct vb_cm_id *request);
/* Takes in an RTU that has arrived unnoticed, since it decides how the ID's connection ends. */
void vb_cm_catch_up(const struct vb_cm_id *id);

/* option.c */
int vb_cm_set_option(struct vb_cm_call *call);
/* Gives Rove the options that concern the port. */
int vb_cm_apply_options(const struct vb_cm_id *id);

/* address.c */
bool vb_cm_is_ip(const struct sockaddr_in6 *address);
struct in6_addr vb_cm_gid_of(const struct sockaddr_in6 *address);
struct sockaddr_in6 vb_cm_address_of(const struct in6_addr *gid, in_port_t port);
bool vb_cm_is_wildcard(const struct in6_addr *gid);
bool vb_cm_is_loopback(const struct in6_addr *gid);
/* rove0's address that best suits a peer. On shm it is a loopback address. */
struct in6_addr vb_cm_own_gid(const struct in6_addr *peer);
/* False for a link-local address whose scope is another interface than rove0's. */
bool vb_cm_is_in_scope(const struct sockaddr_in6 *address);
/* Binds or connects a UDP socket to the address, which sends nothing. Returns 0 or an errno. */
int vb_cm_probe(const struct sockaddr_in6 *address, bool connects);
struct rove_cm_info vb_cm_describe(const struct vb_cm_id *id);
/* The address that ties the ID to rove0, or a wildcard. */
struct in6_addr vb_cm_source_gid(const struct vb_cm_id *id);
int vb_cm_query_route(struct vb_cm_call *call);

/* bind.c */
int vb_cm_bind(struct vb_cm_call *call);
/* For a resolve that names a source, or has to have one chosen. */
int vb_cm_bind_client(struct vb_cm_call *call);
int vb_cm_listen(struct vb_cm_call *call);

/* resolve.c */
int vb_cm_resolve(struct vb_cm_call *call);
int vb_cm_resolve_route(struct vb_cm_call *call);
/* Completes route resolution with this path. */
int vb_cm_set_path(struct vb_cm_id *id, const struct vb_cm_path *path);

/* service_level.c. It is 0 unless the interface is a VLAN. */
uint8_t vb_cm_service_level(unsigned int ifindex, uint8_t tos);

/* group.c */
int vb_cm_join(struct vb_cm_call *call);
int vb_cm_leave(struct vb_cm_call *call);

/* connection.c */
int vb_cm_connect(struct vb_cm_call *call);
int vb_cm_accept(struct vb_cm_call *call);
int vb_cm_reject(struct vb_cm_call *call);
int vb_cm_disconnect(struct vb_cm_call *call);
int vb_cm_notify(struct vb_cm_call *call);
int vb_cm_qp_attr(struct vb_cm_call *call);
struct ib_uverbs_ah_attr vb_cm_ah_attr(const struct rove_av *av);

/* event.c */
/*
 * Queues an event, and returns it for the caller to fill in. Returns NULL if memory is short, or
 * for a request that is not yet accepted, which has no events.
 */
struct vb_cm_event *vb_cm_report(struct vb_cm_id *id, uint32_t type, int status);
/* The same, with a new ID in `request`. */
struct vb_cm_event *vb_cm_report_request(struct vb_cm_id *listener);
/* Reports TIMEWAIT_EXIT once it is due and both ends have disconnected. */
void vb_cm_follow_time_wait(struct vb_cm_id *id);
int vb_cm_get_event(struct vb_cm_call *call);

/* kernel.c */
/* Repeats the call on the kernel's ID, made if need be. ENODEV if the kernel has no rdma_cm. */
int vb_cm_share_with_kernel(struct vb_cm_call *call);
/* The same, and if that succeeds the ID is foreign from then on. */
int vb_cm_try_kernel(struct vb_cm_call *call);
int vb_cm_forward(struct vb_cm_call *call);
int vb_cm_kernel_accept(struct vb_cm_call *call);
int vb_cm_kernel_join(struct vb_cm_call *call, struct vb_cm_group *group);
/* `command` destroys an ID or leaves a group. */
void vb_cm_kernel_end(uint32_t command, uint32_t handle);
void vb_cm_kernel_deliver(void);
void vb_cm_kernel_forget(void);

#endif
