/* SPDX-License-Identifier: BSD-3-Clause */
/* The commands that join and leave multicast groups. */

#include <stdlib.h>

#include "rdmacm/cm.h"

/* Only reports the group's address vector. The join happens when librdmacm attaches the QP. */
static int
report_group(struct vb_cm_id *id, const struct sockaddr_in6 *address, struct vb_cm_group *group)
{
	struct in6_addr source = vb_cm_source_gid(id);
	struct rove_av av = {vb_cm_gid_of(address), .hop_limit = VB_CM_HOP_LIMIT,
			     .traffic_class = id->options[RDMA_OPTION_ID_TOS].byte};
	struct vb_cm_event *event;

	if (id->state != VB_CM_BOUND && id->state != VB_CM_HAS_ADDR)
		return vb_refuse(EINVAL, "an ID joins once it has an address, and before a route");
	if (id->qp_type != IBV_QPT_UD || vb_cm_is_wildcard(&source) || !vb_cm_is_ip(address) ||
	    !vb_is_multicast(&av.dgid))
		return vb_refuse(EINVAL, "joining needs a UD ID with an address, and an IP group");
	if (IN6_IS_ADDR_V4MAPPED(&source) != IN6_IS_ADDR_V4MAPPED(&av.dgid))
		source = av.dgid;
	av.sgid_index = rove_device_select_gid(vb_process.device, &source);
	event = vb_cm_report(id, VB_CM_MULTICAST_JOIN, 0);
	if (event == NULL)
		return ENOMEM;
	event->group = group;
	event->response.uid = group->uid;
	event->response.param.ud.qp_num = ROVE_MULTICAST_QPN;
	event->response.param.ud.qkey = ROVE_CM_QKEY;
	event->response.param.ud.ah_attr = vb_cm_ah_attr(&av);
	return 0;
}

int
vb_cm_join(struct vb_cm_call *call)
{
	static uint32_t last_handle;
	struct vb_cm_group *group = calloc(1, sizeof(*group));
	uint64_t response = call->join.response;
	int ret;

	if (group == NULL)
		return ENOMEM;
	group->uid = call->join.uid;
	group->handle = ++last_handle;
	ret = call->id->foreign ? vb_cm_kernel_join(call, group) :
				  report_group(call->id, &call->join.addr, group);
	if (ret != 0) {
		free(group);
		return ret;
	}
	LIST_INSERT_HEAD(&call->id->groups, group, link);
	return vb_cm_respond(call, response, &group->handle, sizeof(group->handle));
}

static int
leave(struct vb_cm_call *call, struct vb_cm_id *id, struct vb_cm_group *group)
{
	struct vb_event *entry;

	TAILQ_FOREACH(entry, &id->channel->entries, link)
		if (((struct vb_cm_event *)entry)->group == group)
			entry->about = group;
	vb_event_queue_discard(id->channel, group);
	if (id->foreign)
		vb_cm_kernel_end(RDMA_USER_CM_CMD_LEAVE_MCAST, group->kernel_handle);
	vb_cm_respond(call, call->destroy.response, &group->reported, sizeof(group->reported));
	LIST_REMOVE(group, link);
	free(group);
	return 0;
}

int
vb_cm_leave(struct vb_cm_call *call)
{
	struct vb_cm_group *group;
	struct vb_cm_id *id;

	for (uint32_t cursor = 0; (id = vb_cm_id_next(&cursor)) != NULL;)
		LIST_FOREACH(group, &id->groups, link)
			if (group->handle == call->destroy.id)
				return leave(call, id, group);
	return vb_refuse(ENOENT, "no ID has joined that group");
}
