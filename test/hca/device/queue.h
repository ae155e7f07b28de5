/* SPDX-License-Identifier: BSD-3-Clause */
/* The adapter's side of the rings that it shares with the program. */
#ifndef HCA_DEVICE_QUEUE_H
#define HCA_DEVICE_QUEUE_H

#include <infiniband/mlx5dv.h>

#include "kernel/context.h"
#include "packet/packet.h"

#define QUEUE_MAX_ENTRIES 32768
#define SEGMENT_SIZE 16
#define SQ_MAX_WQE_SIZE 1024
#define RQ_MAX_WQE_SIZE 512
#define RQ_TABLE_MAX_LOG_SIZE 11
#define RQ_MIN_LOG_STRIDE_SIZE 6
#define RQ_MAX_LOG_STRIDE_SIZE 13
#define RQ_MIN_LOG_STRIDES 3
#define RQ_MAX_LOG_STRIDES 16
#define CQ_MAX_ENTRIES (1 << 22)
#define CQ_MAX_SESSION 64
#define CQ_VECTORS 4
#define UAR_BUFFER_SIZE 256

/* A doorbell record: a big-endian counter in the program's memory. */
typedef _Atomic uint32_t record_t;

struct uar {
	struct object object;
	uint8_t *page;
	bool write_combining;
	unsigned int send_queues;
	/* Queues share a register, so one's doorbell may replace another's before it is seen. */
	bool crowded;
	/* A register may hold the end of a WQE whose start was taken while it was being written. */
	bool may_hold_remains;
};

/* A completion, as 64 bytes of fields. */
struct cqe {
	uint8_t bytes[64];
};

enum cqe_field {
	CQE_OUTER_IPV6 = FIELD(0x006, 1),
	CQE_TUNNELLED = FIELD(0x007, 1),
	CQE_STRIDING_WQE = FIELD(0x010, 16),
	CQE_HASH = FIELD(0x060, 32),
	CQE_L4_OK = FIELD(0x0e5, 1),
	CQE_L3_OK = FIELD(0x0e6, 1),
	CQE_L2_OK = FIELD(0x0e7, 1),
	CQE_FRAGMENT = FIELD(0x0e8, 1),
	CQE_L4_TYPE = FIELD(0x0e9, 3),
	CQE_L3_TYPE = FIELD(0x0ec, 2),
	CQE_VLAN_STRIPPED = FIELD(0x0ef, 1),
	CQE_VLAN = FIELD(0x0f0, 16),
	CQE_USER_INDEX = FIELD(0x108, 24),
	CQE_BYTE_COUNT = FIELD(0x160, 32),
	CQE_FILLER = FIELD(0x160, 1), /* With strides, these two are part of the byte count. */
	CQE_STRIDES = FIELD(0x162, 14),
	CQE_TIMESTAMP = FIELD(0x180, 64),
	CQE_SYNDROME = FIELD(0x1b8, 8), /* An error has no timestamp. */
	CQE_WQE_OPCODE = FIELD(0x1c0, 8),
	CQE_QUEUE_OR_TAG = FIELD(0x1c8, 24),
	CQE_WQE_COUNTER = FIELD(0x1e0, 16),
	CQE_OPCODE = FIELD(0x1f8, 4),
	CQE_FORMAT = FIELD(0x1fc, 2),
	CQE_OWNER = FIELD(0x1ff, 1),
};

struct channel {
	struct object object;
	struct event_file file;
};

struct cq {
	struct object object;
	uint8_t *ring;
	record_t *records;
	uint32_t size, stride, produced;
	bool compresses, may_overrun, overran;
	bool minis_have_stride; /* In place of the hash. */

	struct uar *uar;
	struct channel *channel;
	uint64_t user_handle;
	enum {
		CQ_UNARMED,
		CQ_ARMED_FOR_ERRORS,
		CQ_ARMED
	} armed;
	int arm_sequence, fired_sequence;
	uint64_t unrung_since;
	uint32_t events;

	/* Receive completions that wait to be written as one compressed session. */
	struct cqe title, likeness;
	unsigned int session_len;
	uint8_t minis[CQ_MAX_SESSION][8];
};

enum queue_state {
	QUEUE_RESET,
	QUEUE_READY,
	QUEUE_ERROR
};

/* What send and receive queues have in common. Counters wrap at 16 bits, as the adapter's do. */
struct work_queue {
	struct object *owner; /* Its handle is the queue's number. */
	const struct object *pd;
	struct cq *cq;
	uint8_t *ring;
	record_t *record;
	uint32_t size, user_index;
	enum queue_state state;
	/* The state that the kernel last set or read. An error changes only the real one. */
	enum queue_state cached_state;
	uint16_t next;
};

struct sq {
	struct work_queue work;
	TAILQ_ENTRY(sq) link;
	struct uar *uar;
	uint16_t rung;	   /* How far doorbells have announced WQEs. */
	uint16_t reported; /* How far completions have given the ring back. */
	uint64_t unrung_since;
};

TAILQ_HEAD(sq_list, sq);
extern struct sq_list send_queues;

/* A send WQE, copied out of its ring. */
struct wqe {
	uint8_t opcode;
	bool signalled;
	size_t len;
	uint8_t bytes[SQ_MAX_WQE_SIZE];
};

/* The first eight bytes of a WQE are also its doorbell. */
enum wqe_field {
	WQE_MODIFIER = FIELD(0x00, 8),
	WQE_INDEX = FIELD(0x08, 16),
	WQE_OPCODE = FIELD(0x18, 8),
	WQE_QUEUE = FIELD(0x20, 24),
	WQE_SEGMENTS = FIELD(0x3a, 6),
	WQE_SIGNALLED = FIELD(0x5c, 1),
};

struct rq {
	struct work_queue work;
	uint32_t stride;
	uint32_t *out_of_buffer; /* In the set of counters that DevX gave it, if any. */
	/* In a multi-packet queue, each WQE's one buffer is cut into strides. Else `count` is 0. */
	struct {
		uint32_t count, size, used;
		uint32_t shift; /* Bytes left free before each frame. */
	} strides;
	bool strips_vlan;
	bool starved; /* It has kept the cable waiting for too long, and now drops at once. */
};

struct wq {
	struct object object;
	struct rq rq;
};

struct rq_table {
	struct object object;
	uint32_t size;
	uint32_t max_size; /* How far DevX may grow it. */
	struct rq *rqs[];
};

/* A raw Ethernet QP with rings of its own, an RSS QP over a table, or a loopback RC QP. */
struct qp {
	struct object object;
	enum ibv_qp_state state;
	struct sq sq;
	struct rq rq;
	struct rq_table *table;
	uint64_t hash_fields;
	uint8_t hash_key[RSS_KEY_LEN];
	bool sees_tunnels;
	struct ibv_qp_cap cap;
	uint32_t peer; /* The QP that an RC QP sends to. */
};

static inline bool
qp_receives(const struct qp *qp)
{
	return qp->table || qp->rq.work.size;
}

static inline uint16_t
work_queue_record(const struct work_queue *queue)
{
	return be32toh(*queue->record);
}

static inline unsigned int
wqe_blocks(const void *wqe)
{
	return (field_get(wqe, WQE_SEGMENTS) * SEGMENT_SIZE + MLX5_SEND_WQE_BB - 1) /
	       MLX5_SEND_WQE_BB;
}

/* cq.c. A syndrome other than 0 makes an error completion. */
void cq_complete(const struct work_queue *queue, struct cqe *cqe, uint8_t opcode, uint8_t syndrome);
void cq_end_session(struct cq *cq);
void cq_arm(struct cq *cq, uint32_t request);
/* Takes back the events that the program has not read, and returns how many it has. */
uint32_t cq_withdraw_events(struct cq *cq);

/* doorbell.c */
#define CQ_RECORD_CONSUMED 0
#define CQ_RECORD_ARM 1
/* What the model leaves in an arm record, so that it can tell when the program writes one. */
#define CQ_ARM_TAKEN UINT32_MAX

enum doorbells {
	DOORBELLS_ALL,
	DOORBELLS_OF_STEERING,
	DOORBELLS_AT_REST, /* All, and no thread is writing one: BlueFlame copies can be checked. */
};

void doorbells_poll(struct port *port, enum doorbells which);
/* For a queue that is about to stop: by now every record must have had its doorbell. */
void doorbell_check_rung(struct sq *sq);

/* sq.c */
void sq_attach(struct sq *sq, struct uar *uar);
void sq_detach(struct sq *sq);
void sq_set_state(struct sq *sq, enum queue_state state);
void sq_copy(const struct sq *sq, uint16_t index, void *to, size_t len);
/* Executes the next WQE through a function that returns a syndrome. False if there is none. */
bool sq_step(struct sq *sq, uint8_t (*execute)(struct sq *sq, const struct wqe *wqe));
/* Reports the WQE that is being executed, and returns a syndrome. */
uint8_t sq_malformed(const struct sq *sq, const char *why);
/* Reads the pointer or inline segment at `*at`, and moves past it. Returns a syndrome. */
uint8_t sq_read_segment(const struct sq *sq, const struct wqe *wqe, size_t *at,
			const uint8_t **bytes, uint32_t *len);
void send_queues_forget(void);

/* rq.c */
void rq_set_state(struct rq *rq, enum queue_state state);
/* Returns false if the QP's queue has no buffer, and `may_wait` lets the packet wait for one. */
bool rq_deliver(struct qp *qp, const struct packet *packet, bool may_wait);
/* Receives an RC message. Returns the sender's syndrome. */
uint8_t rq_take_message(struct rq *rq, const uint8_t *bytes, size_t len);
/* Completes with an error what a failed queue still holds. */
bool rq_flush(struct rq *rq);

/* transmit.c, receive.c and loopback.c. Budgets are in frames. Each says if it did anything. */
bool transmit_poll(struct port *port, unsigned int budget);
void receive_start(struct port *port);
void receive_stop(struct port *port);
/* Gives a multicast frame that the port has sent to the process's other contexts on that port. */
void receive_looped(struct port *port, const struct packet *sent);
bool receive_poll(struct port *port, unsigned int budget);
bool loopback_is_busy(const struct port *port);
bool loopback_poll(struct port *port, bool only_if_awaited);

#endif
