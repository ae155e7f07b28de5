/* SPDX-License-Identifier: BSD-3-Clause */
/* The life cycle of an ID: its index entries, events, resends and time-wait. */

#include "cm/id.h"

#include <rte_bitops.h>

#include "diag/error.h"

/* The interval between resends doubles between these bounds. */
#define FIRST_INTERVAL_NS (RV_CM_TIME_UNIT_NS << 14)
#define LAST_INTERVAL_NS (RV_CM_TIME_UNIT_NS << 18)
/* 8.6 seconds. Linux repeats a request after 4.3, and must then get the same answer. */
#define TIME_WAIT_NS (RV_CM_TIME_UNIT_NS << 21)
#define NS_PER_MS UINT64_C(1000000)

void
rv_cm_init(struct rv_cm *cm)
{
	TAILQ_INIT(&cm->ids);
	TAILQ_INIT(&cm->orphans);
	TAILQ_INIT(&cm->changed);
	rv_events_init(&cm->events);
	for (size_t i = 0; i < RTE_DIM(cm->index.secret); i++) {
		cm->index.secret[i] = (uint64_t)rv_entropy_draw(&cm->entropy) << 32;
		cm->index.secret[i] |= rv_entropy_draw(&cm->entropy);
	}
}

struct rv_cm_id *
rv_cm_find(const struct rv_cm *cm, enum rv_name_kind kind, uint32_t number,
	   const struct in6_addr *peer)
{
	struct rv_entry *entry = rv_index_find(&cm->index, &(struct rv_name){kind, number, *peer});

	if (entry == NULL)
		return NULL;
	if (kind == RV_NAME_OWN_ID)
		return container_of(entry, struct rv_cm_id, by_own_id);
	if (kind == RV_NAME_PEER_ID)
		return container_of(entry, struct rv_cm_id, by_peer_id);
	return container_of(entry, struct rv_cm_id, by_peer_qp);
}

void
rv_cm_name(struct rv_cm_id *id, enum rv_name_kind kind, uint32_t number)
{
	rv_index_add(&id->cm->index, kind == RV_NAME_PEER_ID ? &id->by_peer_id : &id->by_peer_qp,
		     &(struct rv_name){kind, number, id->ours.destination});
}

/* At most one number in 128 is in use, so the first draw nearly always serves. */
static void
draw_own_id(struct rv_cm_id *id)
{
	struct rv_cm *cm = id->cm;
	struct rv_name name = {.kind = RV_NAME_OWN_ID};
	uint32_t number = rv_entropy_draw(&cm->entropy);

	do
		name.number = cm->slot << RV_CM_SLOT_SHIFT | number++ % (1u << RV_CM_SLOT_SHIFT);
	while (rv_index_find(&cm->index, &name) != NULL);
	rv_index_add(&cm->index, &id->by_own_id, &name);
	id->ours.sender = name.number;
}

struct rv_cm_id *
rv_cm_create(struct rv_cm *cm)
{
	struct rv_cm_id *id;
	uint16_t place;

	if (cm->id_count == RV_CM_MAX_IDS) {
		rv_explain("the device has its limit of %u connection IDs", RV_CM_MAX_IDS);
		return NULL;
	}
	id = rv_slab_alloc(&cm->slab, cm->heap, cm->id_size, "a connection ID", &place);
	if (id == NULL)
		return NULL;
	id->cm = cm;
	id->slab_place = place;
	id->deadline = RV_NEVER;
	id->timeout_ms = RV_CM_DEFAULT_TIMEOUT_MS;
	id->events = (struct rv_event_source){.events = &cm->events, .object = id};
	id->ours.guid = cm->guid;
	id->ours.psn = rv_entropy_draw(&cm->entropy) & RV_PSN_MASK;
	id->ours.rnr_retry_count = RV_CM_DEFAULT_RETRIES;
	draw_own_id(id);
	TAILQ_INIT(&id->requests);
	TAILQ_INSERT_TAIL(&cm->ids, id, link);
	cm->id_count++;
	return id;
}

void
rv_cm_free(struct rv_cm_id *id)
{
	struct rv_cm *cm = id->cm;

	rv_index_remove(&id->by_own_id);
	rv_index_remove(&id->by_peer_id);
	TAILQ_REMOVE(&cm->ids, id, link);
	cm->id_count--;
	rv_slab_free(&cm->slab, id, id->slab_place);
}

void
rv_cm_touch(struct rv_cm_id *id)
{
	if (!id->listed)
		TAILQ_INSERT_TAIL(&id->cm->changed, id, change_link);
	id->listed = true;
}

struct rv_cm_id *
rv_cm_next_changed(struct rv_cm *cm)
{
	struct rv_cm_id *id = TAILQ_FIRST(&cm->changed);

	if (id != NULL) {
		TAILQ_REMOVE(&cm->changed, id, change_link);
		id->listed = false;
	}
	return id;
}

void
rv_cm_report(struct rv_cm_id *id, enum rove_cm_event_type event)
{
	if (!id->held && event != ROVE_CM_EVENT_CONNECT_REQUEST)
		return;
	rv_event_raise(&id->events, (enum rove_event_type)event);
	id->cm->reports++;
}

/* An ID's events are numbered in the order in which they can happen. */
bool
rv_cm_next_event(struct rv_events *events, struct rove_cm_event *event)
{
	struct rv_event_source *source = TAILQ_FIRST(&events->sources);
	struct rv_cm_id *id;
	uint32_t type;

	if (source == NULL)
		return false;
	id = source->object;
	type = rte_bsf32(source->pending);
	if (source->pending == 1u << type)
		rv_event_discard(source);
	else
		source->pending &= ~(1u << type);

	*event = (struct rove_cm_event){.type = type, .id = source->object};
	if (type == ROVE_CM_EVENT_CONNECT_REQUEST) {
		id->held = true;
		event->listener = (void *)id->listener;
		source->context = id->listener->events.context;
	} else if (type != ROVE_CM_EVENT_ESTABLISHED && type != ROVE_CM_EVENT_TIMEWAIT_EXIT) {
		event->status = id->status;
	}
	event->context = source->context;
	return true;
}

static bool
is_orphan(const struct rv_cm_id *id)
{
	return id->state == RV_CM_TIME_WAIT && !id->held;
}

static void
leave_listener(struct rv_cm_id *listener, struct rv_cm_id *id)
{
	TAILQ_REMOVE(&listener->requests, id, request_link);
	listener->request_count--;
	id->listener = NULL;
}

static void
close_id(struct rv_cm_id *id)
{
	struct rv_cm *cm = id->cm;

	if (is_orphan(id)) {
		TAILQ_REMOVE(&cm->orphans, id, link);
		TAILQ_INSERT_TAIL(&cm->ids, id, link);
		cm->orphan_count--;
	}
	rv_index_remove(&id->by_peer_id);
	id->state = RV_CM_CLOSED;
	id->deadline = RV_NEVER;
	id->owes = id->drep_due = false;
	rv_cm_touch(id);
}

static void
make_orphan(struct rv_cm_id *id)
{
	struct rv_cm *cm = id->cm;

	rv_event_discard(&id->events);
	if (cm->orphan_count == RV_CM_MAX_ORPHANS)
		close_id(TAILQ_FIRST(&cm->orphans));
	TAILQ_REMOVE(&cm->ids, id, link);
	TAILQ_INSERT_TAIL(&cm->orphans, id, link);
	cm->orphan_count++;
}

void
rv_cm_enter(struct rv_cm_id *id, enum rv_cm_state state)
{
	const struct rv_ctx *ctx = id->cm->ctx;

	if (id->listener != NULL)
		leave_listener(id->listener, id);
	id->state = state;
	id->deadline = RV_NEVER;
	id->owes = false;
	if (state == RV_CM_TIME_WAIT) {
		id->deadline = ctx->now + rv_ticks(ctx, TIME_WAIT_NS);
		rv_index_remove(&id->by_peer_qp);
	}
	if (is_orphan(id))
		make_orphan(id);
	rv_cm_touch(id);
}

void
rv_cm_send_once(struct rv_cm_id *id, enum rv_cm_type type)
{
	id->ours.type = type;
	id->owes = true;
	id->repeated = false;
	rv_cm_touch(id);
}

void
rv_cm_send_reliably(struct rv_cm_id *id, enum rv_cm_type type, enum rv_cm_state state)
{
	const struct rv_ctx *ctx = id->cm->ctx;

	rv_cm_enter(id, state);
	rv_cm_send_once(id, type);
	id->extended = id->unheard = false;
	id->interval = rv_ticks(ctx, FIRST_INTERVAL_NS);
	id->give_up = ctx->now + rv_ticks(ctx, id->timeout_ms * NS_PER_MS);
	id->deadline = RTE_MIN(ctx->now + id->interval, id->give_up);
}

void
rv_cm_repeat(struct rv_cm_id *id)
{
	id->cm->ctx->counters[RV_CM_RESENDS] += !id->owes;
	id->owes = id->repeated = true;
	rv_cm_touch(id);
}

void
rv_cm_end(struct rv_cm_id *id, enum rove_cm_event_type event, int status)
{
	id->status = id->status ?: status;
	/* An unread CONNECT_RESPONSE is dropped, since the program can no longer act on it. */
	if (id->events.pending == 1u << ROVE_CM_EVENT_CONNECT_RESPONSE)
		rv_event_discard(&id->events);
	if (id->state != RV_CM_TIME_WAIT)
		rv_cm_enter(id, RV_CM_TIME_WAIT);
	rv_cm_report(id, event);
}

void
rv_cm_report_exit(struct rv_cm_id *id)
{
	if (id->connected && !id->exited)
		rv_cm_report(id, ROVE_CM_EVENT_TIMEWAIT_EXIT);
	id->exited = true;
}

void
rv_cm_expire(struct rv_cm_id *id)
{
	struct rv_ctx *ctx = id->cm->ctx;

	if (id->state == RV_CM_TIME_WAIT) {
		rv_cm_report_exit(id);
		close_id(id);
	} else if (id->state == RV_CM_REQ_SENT && id->unheard) {
		rv_cm_end(id, ROVE_CM_EVENT_REJECTED, -ECONNREFUSED);
	} else if (ctx->now < id->give_up) {
		id->interval = RTE_MIN(2 * id->interval, rv_ticks(ctx, LAST_INTERVAL_NS));
		id->deadline = RTE_MIN(ctx->now + id->interval, id->give_up);
		rv_cm_repeat(id);
	} else {
		ctx->counters[RV_CM_TIMEOUTS]++;
		if (id->state == RV_CM_DREQ_SENT)
			rv_cm_end(id, ROVE_CM_EVENT_DISCONNECTED, -ETIMEDOUT);
		else
			rv_cm_abort(id, ROVE_CM_EVENT_UNREACHABLE, -ETIMEDOUT);
	}
}

static void
dismiss_requests(struct rv_cm_id *listener)
{
	struct rv_cm_id *id;

	while ((id = TAILQ_FIRST(&listener->requests)) != NULL) {
		leave_listener(listener, id);
		if (!id->held)
			rv_cm_reject(id, RV_REJ_NO_LISTENER);
	}
}

/* An XRC target QP belongs to its domain, so its connection lasts until the client ends it. */
static bool
connection_outlives(const struct rv_cm_id *id)
{
	return rv_cm_follows_linux(id) && id->qp_type == ROVE_QPT_XRC_RECV &&
	       id->state == RV_CM_ESTABLISHED && !id->automatic;
}

void
rv_cm_release(struct rv_cm_id *id)
{
	dismiss_requests(id);
	if (id->state <= RV_CM_LISTENING)
		close_id(id);
	else if (!connection_outlives(id))
		rv_cm_disconnect(id);
	rv_event_discard(&id->events);
	id->held = false;
	if (is_orphan(id))
		make_orphan(id);
	rv_cm_touch(id);
}
