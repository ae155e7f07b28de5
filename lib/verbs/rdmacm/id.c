/* SPDX-License-Identifier: BSD-3-Clause */
/* The table of connection IDs, and the commands that make, move and end them. */

#include <stdlib.h>

#include <rte_common.h>

#include "rdmacm/cm.h"

#define MAX_IDS (1 << 20)

/*
 * librdmacm keeps a table by handle too, so the lowest that is free is taken. Only the pages below
 * `size` take memory.
 */
static struct {
	struct vb_cm_id *ids[MAX_IDS];
	uint32_t size, first_free;
	uint32_t taken; /* requests that the program has been told of */
} table;

struct vb_cm_id *
vb_cm_id_create(struct vb_event_queue *channel, uint16_t port_space, uint8_t qp_type)
{
	struct vb_cm_id *id;

	while (vb_cm_id_find(table.first_free) != NULL)
		table.first_free++;
	id = table.first_free < MAX_IDS ? malloc(sizeof(*id)) : NULL;
	if (id == NULL)
		return NULL;
	*id = (struct vb_cm_id){channel, .handle = table.first_free, .port_space = port_space,
				.qp_type = qp_type};
	table.size = RTE_MAX(table.size, id->handle + 1);
	return table.ids[table.first_free] = id;
}

struct vb_cm_id *
vb_cm_id_find(uint32_t handle)
{
	return handle < table.size ? table.ids[handle] : NULL;
}

struct vb_cm_id *
vb_cm_id_next(uint32_t *cursor)
{
	while (*cursor < table.size)
		if (table.ids[(*cursor)++] != NULL)
			return table.ids[*cursor - 1];
	return NULL;
}

void
vb_cm_ids_forget(void)
{
	table.size = table.first_free = table.taken = 0;
}

/* A program that has seen the client's data on another worker may be ahead of worker 0. */
void
vb_cm_catch_up(const struct vb_cm_id *id)
{
	if (id->state == VB_CM_REP_SENT)
		vb_progress_hand_over(vb_workers);
}

static void
free_id(struct vb_cm_id *id)
{
	struct vb_cm_group *group, *next;

	vb_cm_catch_up(id);
	vb_event_queue_discard(id->channel, id);
	if (id->rove != NULL)
		rove_cm_destroy(id->rove);
	if (id->in_kernel)
		vb_cm_kernel_end(RDMA_USER_CM_CMD_DESTROY_ID, id->kernel_handle);
	for (group = LIST_FIRST(&id->groups); group != NULL; group = next) {
		next = LIST_NEXT(group, link);
		free(group);
	}
	table.taken -= id->taken;
	table.ids[id->handle] = NULL;
	table.first_free = RTE_MIN(table.first_free, id->handle);
	free(id);
}

/* A request that the program has not been told of goes with its listener, and with its event. */
void
vb_cm_id_destroy(struct vb_cm_id *id)
{
	struct vb_event *entry;

	TAILQ_FOREACH(entry, &id->channel->entries, link) {
		struct vb_cm_event *event = (struct vb_cm_event *)entry;

		if (event->request == id)
			entry->about = id;
		else if (event->request != NULL && entry->about == id)
			free_id(event->request);
	}
	free_id(id);
}

/* Rove's backlog counts a request until it is answered; Linux's only until it is reported. */
void
vb_cm_take_request(struct vb_cm_id *listener, struct vb_cm_id *request)
{
	request->taken = true;
	table.taken++;
	if (listener->rove != NULL)
		rove_cm_listen(listener->rove, VB_CM_BACKLOG + table.taken);
}

static void
detach(struct vb_cm_id *id)
{
	vb_cm_catch_up(id);
	rove_cm_destroy(id->rove);
	id->rove = NULL;
	id->state = VB_CM_REMOVED;
}

void
vb_cm_remove_device(void)
{
	struct vb_cm_id *id;

	for (uint32_t cursor = 0; (id = vb_cm_id_next(&cursor)) != NULL;) {
		if (id->rove != NULL && id->on_device) {
			vb_cm_report(id, VB_CM_DEVICE_REMOVAL, 0);
			detach(id);
		}
	}
}

void
vb_cm_disconnect_all(void)
{
	struct vb_cm_id *id;

	for (uint32_t cursor = 0; (id = vb_cm_id_next(&cursor)) != NULL;)
		if (id->rove != NULL)
			detach(id);
}

int
vb_cm_create(struct vb_cm_call *call)
{
	const struct rdma_ucm_create_id *command = &call->create;
	uint8_t type = command->ps == RDMA_PS_TCP ? IBV_QPT_RC :
		       command->ps == RDMA_PS_IB  ? command->qp_type :
						    IBV_QPT_UD;
	struct vb_cm_id *id;

	if (command->ps != RDMA_PS_TCP && command->ps != RDMA_PS_UDP && command->ps != RDMA_PS_IB &&
	    command->ps != RDMA_PS_IPOIB)
		return vb_refuse(EINVAL, "rdma_cm has no such port space");
	id = vb_cm_id_create(call->channel, command->ps, type);
	if (id == NULL)
		return ENOMEM;
	id->uid = command->uid;
	return vb_cm_respond(call, command->response, &id->handle, sizeof(id->handle));
}

int
vb_cm_destroy(struct vb_cm_call *call)
{
	uint32_t reported = call->id->reported;

	vb_cm_id_destroy(call->id);
	return vb_cm_respond(call, call->destroy.response, &reported, sizeof(reported));
}

/* The command is written to the new channel. A listener takes its unreported requests along. */
int
vb_cm_migrate(struct vb_cm_call *call)
{
	struct vb_cm_id *id = call->id;
	struct vb_event_queue *from = id->channel;
	struct vb_event *entry, *next;

	id->channel = call->channel;
	for (entry = TAILQ_FIRST(&from->entries); entry != NULL; entry = next) {
		const struct vb_cm_id *about = entry->about;
		struct vb_cm_id *request = ((struct vb_cm_event *)entry)->request;

		next = TAILQ_NEXT(entry, link);
		if (about->channel == from)
			continue;
		if (request != NULL)
			request->channel = call->channel;
		vb_event_queue_withdraw(from, entry);
		vb_event_queue_post(call->channel, entry);
	}
	return vb_cm_respond(call, call->migrate.response, &id->reported, sizeof(id->reported));
}
