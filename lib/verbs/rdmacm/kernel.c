/* SPDX-License-Identifier: BSD-3-Clause */
/* Leaves other devices to the kernel, through one channel for the whole process. */

#include <fcntl.h>
#include <unistd.h>

#include <rte_common.h>

#include "preload/real.h"
#include "rdmacm/cm.h"

/* The kernel reports no events of an ID whose uid is 0. */
#define FIRST_UID 1

static int channel = -1;

int
vb_cm_kernel_fd(void)
{
	return channel;
}

void
vb_cm_kernel_forget(void)
{
	if (channel >= 0)
		close(channel);
	channel = -1;
}

static int
send_call(const struct vb_cm_call *call)
{
	return write(channel, call, sizeof(call->header) + call->header.in) >= 0 ? 0 : errno;
}

/* The call keeps our handle, in case it is tried again. */
int
vb_cm_forward(struct vb_cm_call *call)
{
	int ret;

	*call->handle = call->id->kernel_handle;
	ret = send_call(call);
	*call->handle = call->id->handle;
	return ret;
}

void
vb_cm_kernel_end(uint32_t command, uint32_t handle)
{
	struct rdma_ucm_destroy_id_resp response;

	send_call(&(struct vb_cm_call){
		.header = {command, sizeof(struct rdma_ucm_destroy_id), sizeof(response)},
		.destroy = {.response = (uintptr_t)&response, .id = handle},
	});
}

static int
open_channel(void)
{
	if (channel >= 0)
		return 0;
	/* Without a free descriptor, open() would not say that there is no such node. */
	if (NEXT(access)(VB_CM_NODE, R_OK | W_OK) != 0)
		return ENODEV;
	channel = NEXT(open)(VB_CM_NODE, O_RDWR | O_NONBLOCK | O_CLOEXEC);
	if (channel < 0)
		return errno == EMFILE || errno == ENFILE ? errno : ENODEV;
	vb_progress_wake(vb_workers);
	return 0;
}

static int
create_in_kernel(struct vb_cm_id *id)
{
	struct vb_cm_call call = {
		.header = {RDMA_USER_CM_CMD_CREATE_ID, sizeof(call.create),
			   sizeof(id->kernel_handle)},
		.create = {FIRST_UID + id->handle, (uintptr_t)&id->kernel_handle, id->port_space,
			   .qp_type = id->qp_type},
	};
	int ret = open_channel() ?: send_call(&call);

	call.header =
		(struct rdma_ucm_cmd_hdr){RDMA_USER_CM_CMD_SET_OPTION, sizeof(call.option), 0};
	for (uint32_t name = 0; ret == 0 && name < RTE_DIM(id->options); name++) {
		const struct vb_cm_option *option = &id->options[name];

		call.option = (struct rdma_ucm_set_option){(uintptr_t)option, id->kernel_handle,
							   RDMA_OPTION_ID, name, option->len};
		if (option->len > 0)
			send_call(&call);
	}
	return ret;
}

int
vb_cm_share_with_kernel(struct vb_cm_call *call)
{
	struct vb_cm_id *id = call->id;
	int ret = id->in_kernel ? 0 : create_in_kernel(id);

	if (ret != 0)
		return ret;
	ret = vb_cm_forward(call);
	if (ret == 0)
		id->in_kernel = true;
	else if (!id->in_kernel)
		vb_cm_kernel_end(RDMA_USER_CM_CMD_DESTROY_ID, id->kernel_handle);
	return ret;
}

int
vb_cm_try_kernel(struct vb_cm_call *call)
{
	struct vb_cm_id *id = call->id;
	int ret = vb_cm_share_with_kernel(call);

	if (ret != 0)
		return ret;
	if (id->rove != NULL)
		rove_cm_destroy(id->rove);
	id->rove = NULL;
	id->foreign = true;
	return 0;
}

int
vb_cm_kernel_accept(struct vb_cm_call *call)
{
	call->accept.uid = FIRST_UID + call->id->handle;
	return vb_cm_forward(call);
}

int
vb_cm_kernel_join(struct vb_cm_call *call, struct vb_cm_group *group)
{
	call->join.response = (uintptr_t)&group->kernel_handle;
	return vb_cm_forward(call);
}

/* The uid holds our handle of the ID, or of a request's listener. Only a group has to be sought. */
static struct vb_cm_id *
find_subject(const struct rdma_ucm_event_resp *response, struct vb_cm_group **group)
{
	struct vb_cm_id *id;

	*group = NULL;
	if (response->event != VB_CM_MULTICAST_JOIN && response->event != VB_CM_MULTICAST_ERROR)
		return vb_cm_id_find(response->uid - FIRST_UID);
	for (uint32_t cursor = 0; (id = vb_cm_id_next(&cursor)) != NULL;)
		if (id->foreign)
			LIST_FOREACH(*group, &id->groups, link)
				if ((*group)->kernel_handle == response->id)
					return id;
	return NULL;
}

static void
deliver(const struct rdma_ucm_event_resp *response)
{
	bool request = response->event == ROVE_CM_EVENT_CONNECT_REQUEST;
	struct vb_cm_event *event = NULL;
	struct vb_cm_group *group;
	struct vb_cm_id *id = find_subject(response, &group);

	if (id != NULL)
		event = request ? vb_cm_report_request(id) :
				  vb_cm_report(id, response->event, response->status);
	if (event == NULL) {
		if (request)
			vb_cm_kernel_end(RDMA_USER_CM_CMD_DESTROY_ID, response->id);
		return;
	}
	event->response.param = response->param;
	event->response.ece = response->ece;
	event->group = group;
	if (group != NULL)
		event->response.uid = group->uid;
	if (request) {
		event->request->in_kernel = event->request->foreign = true;
		event->request->kernel_handle = response->id;
	}
}

void
vb_cm_kernel_deliver(void)
{
	struct rdma_ucm_event_resp response = {0};
	const struct vb_cm_call call = {
		.header = {RDMA_USER_CM_CMD_GET_EVENT, sizeof(call.get_event), sizeof(response)},
		.get_event.response = (uintptr_t)&response,
	};

	while (channel >= 0 && send_call(&call) == 0)
		deliver(&response);
}
