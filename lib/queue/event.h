/* SPDX-License-Identifier: BSD-3-Clause */
/* Asynchronous events. Each object keeps its own, so raising one needs no memory. */
#ifndef RV_QUEUE_EVENT_H
#define RV_QUEUE_EVENT_H

#include <sys/queue.h>

#include <rove.h>

struct rv_events {
	TAILQ_HEAD(, rv_event_source) sources; /* those with events */
	int fd;				       /* an eventfd, or -1 until it is asked for */
};

struct rv_event_source {
	struct rv_events *events;
	void *object, *context;
	uint32_t pending; /* a bit for each type */
	TAILQ_ENTRY(rv_event_source) link;
};

void rv_events_init(struct rv_events *events);
void rv_events_fini(struct rv_events *events);
int rv_events_fd(struct rv_events *events);
int rv_events_take(struct rv_events *events, struct rove_event *taken, unsigned int max);

__attribute__((cold)) void rv_event_raise(struct rv_event_source *source,
					  enum rove_event_type type);
void rv_event_discard(struct rv_event_source *source);

#endif
