/* SPDX-License-Identifier: BSD-3-Clause */
/* A queue of events behind a descriptor that behaves as the kernel's do. */
#ifndef RV_VERBS_PROGRESS_EVENT_QUEUE_H
#define RV_VERBS_PROGRESS_EVENT_QUEUE_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/queue.h>

struct vb_worker;

/* The first member of every event. Events are allocated with malloc(). */
struct vb_event {
	TAILQ_ENTRY(vb_event) link;
	void *about;
};

/* The first member of a context or a channel, whose memory it owns. */
struct vb_event_queue {
	TAILQ_HEAD(, vb_event) entries;
	pthread_mutex_t mutex;	 /* for `entries`, among threads that hold only a worker's lock */
	atomic_int fd;		 /* an eventfd that counts the entries, or -1 once closed */
	int last_flags;		 /* of the descriptor, as it was closed */
	atomic_uint users;	 /* its readers and holders, and one more while it is open */
	atomic_bool nonblocking; /* its last failed read gave EAGAIN */
	bool may_overcount;	 /* a reader consumed the count of a withdrawn event */
};

/* Allocates a zeroed struct that starts with a queue. Returns NULL and sets errno if it cannot. */
void *vb_event_queue_create(size_t size);
/* Frees the struct, or leaves that to the last thread that waits on the queue or holds it. */
void vb_event_queue_close(struct vb_event_queue *queue);
void vb_event_queue_release(struct vb_event_queue *queue);
/* For the child of a fork: empties the queue, and stops sharing its descriptor with the parent. */
void vb_event_queue_renew(struct vb_event_queue *queue);
/*
 * Finishes a wait whose descriptor, which had these flags, was closed after the call began. In the
 * kernel a blocking wait would go on until a signal, and rping relies on that. Returns an errno.
 */
int vb_event_queue_wait_closed(int flags);

/* These two need the lock of any worker. */
bool vb_event_queue_is_empty(struct vb_event_queue *queue);
void vb_event_queue_post(struct vb_event_queue *queue, struct vb_event *entry);

/* The rest need the lock. */

/* Posts a zeroed event, for the caller to fill in. Returns NULL if memory is short. */
void *vb_event_queue_add(struct vb_event_queue *queue, size_t size, void *about);
void vb_event_queue_withdraw(struct vb_event_queue *queue, struct vb_event *entry);
void vb_event_queue_discard(struct vb_event_queue *queue, const void *about);

/*
 * Takes the next event, or returns NULL and sets errno. It releases the lock to wait in read(), so
 * O_NONBLOCK, SA_RESTART and cancellation all work. If `worker` is not NULL, the caller holds only
 * that worker's lock.
 */
void *vb_event_queue_take(struct vb_event_queue *queue, struct vb_worker *worker);

#endif
