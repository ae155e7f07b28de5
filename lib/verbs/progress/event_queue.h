/* SPDX-License-Identifier: BSD-3-Clause */
/* A queue of events behind a descriptor that behaves as the kernel's do. */
#ifndef RV_VERBS_PROGRESS_EVENT_QUEUE_H
#define RV_VERBS_PROGRESS_EVENT_QUEUE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <sys/queue.h>

/* It is the first member of an event from malloc(). */
struct vb_event {
	TAILQ_ENTRY(vb_event) link;
	void *about;
};

struct vb_event_queue {
	TAILQ_HEAD(, vb_event) entries;
	atomic_int fd;	    /* an eventfd that counts them, or -1 once it is closed */
	int last_flags;	    /* of the descriptor, as it was closed */
	atomic_uint users;  /* its readers, and one more while it is open */
	bool may_overcount; /* a reader has had the count of a letter that was withdrawn */
	void *holder;
};

/* The mailbox is part of `holder`, which is from malloc(). Returns 0 or an errno. */
int vb_event_queue_open(struct vb_event_queue *queue, void *holder);
/* Frees the holder, or leaves that to the last thread that is still waiting in the mailbox. */
void vb_event_queue_close(struct vb_event_queue *queue);
/*
 * For a wait whose descriptor, which had these flags, was closed after the call began. The kernel
 * would be waiting already, and only a signal ends that: rping counts on it. Returns an errno.
 */
int vb_event_queue_outlive(int flags);

/* The rest need the lock. */
void vb_event_queue_post(struct vb_event_queue *queue, struct vb_event *entry);
void vb_event_queue_withdraw(struct vb_event_queue *queue, struct vb_event *entry);
void vb_event_queue_discard(struct vb_event_queue *queue, const void *about);

/*
 * Takes the next letter, or returns NULL and sets errno. It lets go of the lock to wait in read(),
 * so O_NONBLOCK, SA_RESTART and cancellation all work.
 */
struct vb_event *vb_event_queue_take(struct vb_event_queue *queue);

#endif
