/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * One of the device's workers, with the channel or the QP that carries its frames. Workers share
 * nothing on the data path. These functions run in the thread that owns the worker: see owner.h.
 */
#ifndef NR_WORKER_H
#define NR_WORKER_H

#include <stdatomic.h>

#include <rte_mbuf.h>

#include <rove.h>

#define NR_BURST 32

/* The port's xstats. The queues count those of full rings and of bad transmit lengths. */
enum nr_counter {
	NR_RX_BAD_LENGTH,
	NR_RX_INCOMPLETE,
	NR_RX_FILTERED,
	NR_RX_UNREAD,
	NR_TX_BAD_LENGTH,
	NR_TX_ABANDONED,
	NR_TX_RING_FULL,
	NR_TX_NO_MBUFS,
	NR_TX_FLOODED,
	NR_CONNECTIONS,
	NR_FAILURES,
	NR_UNLEARNED,
	NR_COUNTERS,
};

struct nr_worker;

/* What differs between the modes. */
struct nr_mode {
	/* A failure is followed by close(), and later by open(). */
	int (*open)(struct nr_worker *worker);
	void (*close)(struct nr_worker *worker);
	/* Runs after each rove_poll(), and reports frames as sent. */
	void (*poll)(struct nr_worker *worker);
	void (*tick)(struct nr_worker *worker);
	/* Takes over as many frames as it returns. The first has the number `sent.head`. */
	unsigned int (*send)(struct nr_worker *worker, struct rte_mbuf **frames,
			     unsigned int count);
	/* `max` is at most NR_BURST. */
	unsigned int (*receive)(struct nr_worker *worker, struct rte_mbuf **frames,
				unsigned int max);
};

extern const struct nr_mode nr_connected_mode, nr_datagram_mode;

struct nr_connected {
	struct rove_channel_group *group;
	struct rove_channel *channel; /* a listener has none before its first peer */
	bool has_session;
	bool peer_left;	   /* since the link was last up, it has died, disconnected or refused */
	uint64_t failures; /* the channel's, as far as they have been counted */
};

struct nr_datagram {
	struct rove_pd *pd;
	struct rove_cq *send_cq, *receive_cq;
	struct rove_qp *qp;
	struct rove_ah *group;
	struct nr_directory *directory;
	uint32_t fragment_len;
	uint16_t next_frame;
};

/* What the statistics need of the frames that the mode holds. The numbers run freely. */
struct nr_sent {
	struct nr_sent_frame {
		uint16_t length;
		uint16_t queue;
	} * frames;
	uint32_t tail, head;
};

struct nr_worker {
	/* Other threads read these. */
	atomic_int owner;
	atomic_bool ready; /* the mode can send */

	_Alignas(RTE_CACHE_LINE_SIZE) struct nr_port *port;
	struct rove_device *device;
	uint16_t index;
	uint16_t tx_turn;   /* the queue that was last sent from */
	atomic_bool polled; /* by a burst, since the last alarm */
	bool rx_polled;	    /* a receive burst has run since the last transmit burst */
	bool open;	    /* the mode's open() has been called */
	bool broken;	    /* the mode is closed at the end of this poll */
	uint32_t now;	    /* in ticks */
	uint32_t open_at;
	uint32_t kept_until; /* the tick before which a transmit burst leaves the owner as it is */
	struct nr_sent sent;
	union {
		struct nr_connected connected;
		struct nr_datagram datagram;
	};
	uint64_t counters[NR_COUNTERS];
	int last_status; /* of the last failure since it was ready, with its reason */
	char last_error[256];
};

static inline bool
nr_is_due(const struct nr_worker *worker, uint32_t tick)
{
	return (int32_t)(worker->now - tick) >= 0;
}

static inline uint32_t
nr_sent_count(const struct nr_worker *worker)
{
	return worker->sent.head - worker->sent.tail;
}

/* One poll iteration. Returns 0 if the device was idle. */
unsigned int nr_poll(struct nr_worker *worker);
/* Sends the frames that wait in the transmit queues, as far as the mode takes them. */
void nr_transmit(struct nr_worker *worker);
/* Counts the frames before number `end` as sent. */
void nr_tx_complete(struct nr_worker *worker, uint32_t end);
/* Counts all frames that the mode held as given up. */
void nr_tx_abandon(struct nr_worker *worker);

/* Opens the mode, if this worker is to carry frames now. */
int nr_open(struct nr_worker *worker);
void nr_close(struct nr_worker *worker);
void nr_set_ready(struct nr_worker *worker);
/* The mode cannot send, and tries to mend that by itself. */
void nr_set_down(struct nr_worker *worker, int status, const char *reason);
/* The mode must be closed, and opened again. */
void nr_fail(struct nr_worker *worker, int status, const char *reason);
void nr_log_retry(const struct nr_worker *worker);

#endif
