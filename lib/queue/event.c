/* SPDX-License-Identifier: BSD-3-Clause */
/* Queues the objects that have events, and keeps the descriptor in step. */

#include "queue/event.h"

#include <sys/eventfd.h>
#include <unistd.h>

#include <rte_bitops.h>
#include <rte_common.h>

#include "diag/error.h"

void
rv_events_init(struct rv_events *events)
{
	TAILQ_INIT(&events->sources);
	events->fd = -1;
}

void
rv_events_fini(struct rv_events *events)
{
	if (events->fd >= 0)
		close(events->fd);
}

int
rv_events_fd(struct rv_events *events)
{
	if (events->fd < 0)
		events->fd = eventfd(!TAILQ_EMPTY(&events->sources), EFD_CLOEXEC | EFD_NONBLOCK);
	return events->fd >= 0 ? events->fd : rv_fail_errno("cannot create an event descriptor");
}

void
rv_event_raise(struct rv_event_source *source, enum rove_event_type type)
{
	struct rv_events *events = source->events;

	if (TAILQ_EMPTY(&events->sources) && events->fd >= 0)
		eventfd_write(events->fd, 1);
	if (source->pending == 0)
		TAILQ_INSERT_TAIL(&events->sources, source, link);
	source->pending |= 1u << type;
}

void
rv_event_discard(struct rv_event_source *source)
{
	struct rv_events *events = source->events;

	if (source->pending == 0)
		return;
	source->pending = 0;
	TAILQ_REMOVE(&events->sources, source, link);
	if (TAILQ_EMPTY(&events->sources) && events->fd >= 0)
		eventfd_read(events->fd, &(eventfd_t){0});
}

int
rv_events_take(struct rv_events *events, struct rove_event *taken, unsigned int max)
{
	struct rv_event_source *source;
	unsigned int count = 0;

	while (count < max && (source = TAILQ_FIRST(&events->sources)) != NULL) {
		/* COMM_EST and SQ_DRAINED precede errors. The rest go in numerical order. */
		uint32_t early =
			source->pending & (1u << ROVE_EVENT_COMM_EST | 1u << ROVE_EVENT_SQ_DRAINED);
		uint32_t type = rte_bsf32(early ?: source->pending);

		taken[count++] = (struct rove_event){
			.type = type, .qp = source->object, .context = source->context};
		if (source->pending == 1u << type)
			rv_event_discard(source);
		else
			source->pending &= ~(1u << type);
	}
	return count;
}

const char *
rove_event_type_str(unsigned int type)
{
	static const char *const words[] = {
		[ROVE_EVENT_CQ_ERR] = "CQ error",
		[ROVE_EVENT_QP_FATAL] = "QP fatal error",
		[ROVE_EVENT_QP_REQ_ERR] = "invalid request",
		[ROVE_EVENT_QP_ACCESS_ERR] = "access error",
		[ROVE_EVENT_COMM_EST] = "communication established",
		[ROVE_EVENT_SQ_DRAINED] = "send queue drained",
		[ROVE_EVENT_PATH_MIG] = "path migrated",
		[ROVE_EVENT_DEVICE_FATAL] = "device removed",
		[ROVE_EVENT_PORT_ACTIVE] = "port up",
		[ROVE_EVENT_PORT_ERR] = "port down",
		[ROVE_EVENT_SRQ_LIMIT_REACHED] = "SRQ limit reached",
		[ROVE_EVENT_QP_LAST_WQE_REACHED] = "last WQE reached",
		[ROVE_EVENT_GID_CHANGE] = "GID change",
		[ROVE_EVENT_DEVICE_SPEED_CHANGE] = "speed change",
	};

	return type < RTE_DIM(words) && words[type] != NULL ? words[type] : "unknown event";
}
