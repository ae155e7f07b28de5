/* SPDX-License-Identifier: BSD-3-Clause */
/* The objects of rove0. Each wraps one of Rove's, and holds the struct that the program sees. */
#ifndef RV_VERBS_OBJECTS_OBJECTS_H
#define RV_VERBS_OBJECTS_OBJECTS_H

#include <stdlib.h>

#include <infiniband/verbs.h>
#include <rte_bitops.h>
#include <rte_common.h>

#include "preload/real.h"
#include "progress/event_queue.h"
#include "progress/progress.h"

#define VB_DEVICE_NAME "rove0"
#define VB_NODE_NAME "uverbs_rove0"

/* The first member of every object. */
struct vb_object {
	LIST_ENTRY(vb_object) link;
	uint32_t generation;
	uint32_t events; /* given to the program, which must acknowledge them */
	const struct vb_class *class;
	void *ibv;		/* what the program sees, which starts with its context */
	struct vb_object *self; /* NULL once it is destroyed */
	uint32_t handle;
};

struct vb_class {
	/* Destroys Rove's object. It returns as that call does, or as vb_refuse() does. */
	int (*release)(struct vb_object *object);
	/* Optional. Waits, without the lock, until the program has acknowledged its events. */
	void (*await_acks)(struct vb_object *object);
	/* Optional. Where the verbs struct has its `handle`, by which the kernel would know it. */
	size_t handle_offset;
};

struct vb_context {
	struct vb_event_queue events;
	LIST_ENTRY(vb_context) link;
	LIST_HEAD(, vb_object) objects;
	struct verbs_context verbs;
};

struct vb_pd {
	struct vb_object object;
	struct rove_pd *rove;
	uint32_t children;			/* parent domains that are made of it */
	uint32_t queues;			/* QPs, SRQs and CQs that are made with it */
	const struct rove_allocator *allocator; /* a parent domain's, or NULL */
	struct ibv_pd ibv;
};

/* It is on worker 0, and so are its SRQs and targets. */
struct vb_xrcd {
	struct vb_object object;
	struct rove_xrcd *rove;
	uint32_t users; /* SRQs and QPs. Rove counts those of all the process's handles together */
	struct ibv_xrcd ibv;
};

struct vb_dm {
	struct vb_object object;
	struct rove_dm *rove;
	struct ibv_dm ibv;
};

struct vb_ah {
	struct vb_object object;
	struct rove_av av;
	struct rove_ah
		*rove[VB_MAX_WORKERS]; /* each is made at its first use, but for worker 0's */
	struct ibv_ah ibv;
};

/* A channel may outlive its context, as in the kernel, and so keeps the context's memory. */
struct vb_channel {
	struct vb_event_queue queue;
	uint32_t generation;
	struct vb_worker *_Atomic worker; /* of the newest QP that it serves */
	struct ibv_comp_channel ibv;
};

/* A CQ has one of Rove's on each worker that its QPs are on, which is usually one. */
struct vb_cq {
	struct vb_object object;
	atomic_uint workers; /* the set of those; worker 0 stands in until there is a QP */
	bool placed;	     /* there has been a QP */
	bool solicited_only;
	atomic_uint drains; /* empty polls that will not poll the worker, since it was armed */
	uint32_t users;	    /* the queues that complete into it */
	struct vb_pd *pd;   /* its parent domain, or NULL */
	atomic_uint turn;   /* the worker that is polled first, of several */
	struct rove_cq *rove[VB_MAX_WORKERS];
	struct vb_event *_Atomic notification; /* while it is armed */
	atomic_bool missed;	   /* a part has notified after another part had taken the event */
	atomic_uint notifications; /* given to the program, which must acknowledge them */
	pthread_mutex_t polling;   /* from ibv_start_poll() to ibv_end_poll() */
	struct rove_wc current;
	union {
		struct ibv_cq ibv;
		struct ibv_cq_ex ex;
	};
};

struct vb_srq {
	struct vb_object object;
	struct rove_srq *rove;
	struct vb_worker *worker;
	struct vb_xrcd *xrcd; /* or NULL */
	struct vb_cq *cq;     /* with `xrcd` */
	struct ibv_srq ibv;
};

struct vb_qp {
	struct vb_object object;
	struct rove_qp *rove;
	struct vb_worker *worker;
	struct vb_xrcd *xrcd;	/* or NULL */
	struct vb_batch *batch; /* if it was made for ibv_wr_*() */
	struct ibv_qp_cap cap;
	bool signal_all;
	union {
		struct ibv_qp ibv;
		struct ibv_qp_ex ex;
	};
};

#define VB(type, pointer) ((struct vb_##type *)((char *)(pointer)-offsetof(struct vb_##type, ibv)))

static inline struct vb_context *
vb_context_of(struct ibv_context *context)
{
	return container_of(context, struct vb_context, verbs.context);
}

static inline struct vb_context *
vb_owner_of(const struct vb_object *object)
{
	return vb_context_of(*(struct ibv_context **)object->ibv);
}

/* datagram.c; with the worker's lock */
struct rove_ah *vb_ah_add(struct vb_ah *ah, const struct vb_worker *worker);

/* Gives NULL for a handle that is NULL or destroyed, and Rove then refuses the request. */
static inline struct rove_ah *
vb_ah_of(struct ibv_ah *ah, const struct vb_worker *worker)
{
	return ah != NULL ? VB(ah, ah)->rove[worker->index] ?: vb_ah_add(VB(ah, ah), worker) : NULL;
}

/* Adapters ignore the other bits of a request's flags, so programs may leave anything there. */
#define VB_SEND_FLAGS (IBV_SEND_FENCE | IBV_SEND_SIGNALED | IBV_SEND_SOLICITED | IBV_SEND_INLINE)

/*
 * Adapters round a queue's size up to a power of two, and programs have come to rely on the room.
 * A size too large to round stays as it is, and is refused later.
 */
static inline uint32_t
vb_round_size(uint32_t size)
{
	return rte_align32pow2(size) ?: size;
}

extern struct ibv_device *const vb_device;

static inline bool
vb_is_ours(const struct ibv_context *context)
{
	return context->device == vb_device;
}

/* Rove's type of QP, or -1 if it has none such. */
static inline int
vb_qp_type(enum ibv_qp_type type)
{
	switch (type) {
	case IBV_QPT_RC:
		return ROVE_QPT_RC;
	case IBV_QPT_UC:
		return ROVE_QPT_UC;
	case IBV_QPT_UD:
		return ROVE_QPT_UD;
	case IBV_QPT_XRC_SEND:
		return ROVE_QPT_XRC_SEND;
	case IBV_QPT_XRC_RECV:
		return ROVE_QPT_XRC_RECV;
	default:
		return -1;
	}
}

/* Begins an exported call, and leaves another device's object to libibverbs. */
#define VB_FORWARD(context, function, ...)                    \
	do {                                                  \
		if (!vb_is_ours(context))                     \
			return (REAL(function))(__VA_ARGS__); \
	} while (0)

/* Makes one call into Rove about an object, and gives 0 or an errno. */
#define VB_CALL(owner, call)                                    \
	({                                                      \
		int error_ = vb_object_enter(&(owner)->object); \
		if (error_ == 0) {                              \
			error_ = vb_check(call);                \
			vb_leave();                             \
		}                                               \
		error_;                                         \
	})

/*
 * object.c. vb_object_begin() takes the lock, opens the device and allocates the object, or sets
 * errno and returns NULL. `parent` is an object that the new one depends on, or NULL.
 * vb_object_end() unlocks and returns `ibv`, or after an error frees the object and returns NULL.
 */
void *vb_object_begin(size_t size, const struct vb_class *class, const struct vb_object *parent);
void *vb_object_end(struct vb_object *object, void *ibv, int error);
/* Whether the object exists, is this process's and this context's, and has its own handle. */
bool vb_object_is_usable(const struct vb_object *object, struct ibv_context *context);
/* As vb_enter(), and it refuses an object that was destroyed or whose handle was changed. */
int vb_object_enter(const struct vb_object *object);
int vb_object_destroy(struct vb_object *object);
/* Needs the lock. It waits for no acknowledgement. */
void vb_objects_destroy(struct vb_context *context);
/* Sets errno, and gives NULL. */
void *vb_refuse_object(int error, const char *cause);
/* Waits until the member `acked` of a verbs struct has reached the number of events `given`. */
#define VB_AWAIT_ACKS(ibv, acked, given) \
	vb_await_acks(&(ibv)->mutex, &(ibv)->cond, &(ibv)->acked, given)
void vb_await_acks(pthread_mutex_t *mutex, pthread_cond_t *cond, const uint32_t *acked,
		   uint32_t given);

/* context.c */
extern LIST_HEAD(vb_contexts, vb_context) vb_contexts;

/* cq.c; with the lock. Gives a CQ its part on a worker, and returns 0 or an errno. */
int vb_cq_place(struct vb_cq *cq, struct vb_worker *worker);

/* event.c; with the lock */
void vb_events_deliver(void);

/* Each installs one file's ops, which verbs.h calls inline, in a new context. */
void vb_query_ops(struct verbs_context *verbs);
void vb_memory_ops(struct verbs_context *verbs);
void vb_device_memory_ops(struct verbs_context *verbs);
void vb_cq_ops(struct verbs_context *verbs);
void vb_qp_ops(struct verbs_context *verbs);
void vb_srq_ops(struct verbs_context *verbs);
void vb_domain_ops(struct verbs_context *verbs);
void vb_post_ops(struct verbs_context *verbs);
void vb_unsupported_ops(struct verbs_context *verbs);

/* poll.c */
int vb_poll_cq(struct ibv_cq *cq, int max, struct ibv_wc *wc);
void vb_poll_ops(struct ibv_cq_ex *ex);
/* The device's clock in nanoseconds, as the program sees it. */
uint64_t vb_clock_ns(void);

/* batch.c */
int vb_batch_create(struct vb_qp *qp, uint64_t operations);

/* qp.c; with the lock */
struct vb_qp *vb_qp_find(const struct vb_context *context, uint32_t number);
/* Tells the user why a QP, which may be NULL, is in the error state. */
void vb_qp_explain(const struct vb_qp *qp);

/* qp_mask.c. The bits of a mask that Linux ignores for a type of QP. */
int vb_qp_ignored_mask(enum ibv_qp_type type);
/* It gives 0 or an errno. */
int vb_qp_check_mask(enum ibv_qp_type type, enum ibv_qp_state from, enum ibv_qp_state to, int mask);

/* post.c */
void vb_describe_bind(struct rove_send_wr *wr, const struct ibv_mw *mw, uint32_t rkey,
		      const struct ibv_mw_bind_info *info);

#endif
