/* SPDX-License-Identifier: BSD-3-Clause */
/* The options of rdma_set_option(), and the states in which each may be set. */

#include <infiniband/sa.h>

#include "rdmacm/cm.h"

#define PRIMARY_PATH (IBV_PATH_FLAG_GMP | IBV_PATH_FLAG_PRIMARY | IBV_PATH_FLAG_BIDIRECTIONAL)
/* In a path record, a selector lies above the MTU and above the packet life time. */
#define BELOW_SELECTOR 0x3f

int
vb_cm_apply_options(const struct vb_cm_id *id)
{
	uint32_t flags =
		ROVE_CM_LINUX |
		(id->options[RDMA_OPTION_ID_REUSEADDR].flag ? ROVE_CM_REUSEADDR : 0) |
		(id->options[RDMA_OPTION_ID_AFONLY].flag ? ROVE_CM_AFONLY : ROVE_CM_DUAL_STACK);

	return id->rove != NULL ? vb_check(rove_cm_set_flags(id->rove, flags)) : 0;
}

static int
set_id_option(struct vb_cm_id *id, uint32_t name, const uint8_t *value, uint32_t len)
{
	bool of_port = name == RDMA_OPTION_ID_REUSEADDR || name == RDMA_OPTION_ID_AFONLY;
	struct vb_cm_option option = {.len = len};

	if (len != (of_port ? sizeof(option.flag) : sizeof(option.byte)))
		return vb_refuse(EINVAL, of_port ? "REUSEADDR and AFONLY take an int" :
						   "TOS and ACK_TIMEOUT take one byte");
	memcpy(&option, value, len);
	if (name == RDMA_OPTION_ID_REUSEADDR && id->state != VB_CM_IDLE &&
	    (option.flag == 0 || id->state == VB_CM_LISTENING))
		return vb_refuse(EINVAL,
				 "REUSEADDR is set before listening, and cleared before binding");
	if (name == RDMA_OPTION_ID_AFONLY && id->state != VB_CM_IDLE && id->state != VB_CM_BOUND)
		return vb_refuse(EINVAL, "AFONLY is set before listening or resolving");
	if (name == RDMA_OPTION_ID_ACK_TIMEOUT && id->qp_type != IBV_QPT_RC &&
	    id->qp_type != IBV_QPT_XRC_SEND)
		return vb_refuse(EINVAL, "an ACK timeout is only for RC and XRC_SEND");
	id->options[name] = option;
	return of_port ? vb_cm_apply_options(id) : 0;
}

/* The program's own path takes the place of rdma_resolve_route(). Its addresses are the ID's. */
static int
set_path(struct vb_cm_id *id, const uint8_t *records, uint32_t len)
{
	struct ibv_path_data data;

	for (uint32_t at = 0; len % sizeof(data) == 0 && at < len; at += sizeof(data)) {
		const struct ibv_path_record *record = &data.path;
		uint32_t mtu;

		memcpy(&data, records + at, sizeof(data));
		mtu = record->mtu & BELOW_SELECTOR;
		if (data.flags != PRIMARY_PATH)
			continue;
		if (mtu < IBV_MTU_256 || mtu > IBV_MTU_4096)
			return vb_refuse(EINVAL, "the path record has no valid MTU");
		return vb_cm_set_path(
			id, &(struct vb_cm_path){
				    .flow_label = ntohl(record->flowlabel_hoplimit) >> 8 & 0xfffff,
				    .mtu = 128u << mtu,
				    .traffic_class = record->tclass,
				    .sl = ntohs(record->qosclass_sl) & 0xf,
				    .packet_life_time = record->packetlifetime & BELOW_SELECTOR,
			    });
	}
	return vb_refuse(EINVAL,
			 "IB_PATH takes whole path records, with a primary one for both ways");
}

int
vb_cm_set_option(struct vb_cm_call *call)
{
	const struct rdma_ucm_set_option *option = &call->option;
	const uint8_t *value = (const uint8_t *)(uintptr_t)option->optval;
	struct vb_cm_id *id = call->id;
	int ret;

	if (value == NULL && option->optlen > 0)
		return vb_refuse(EFAULT, "the option's value is NULL");
	if (option->level == RDMA_OPTION_IB && option->optname == RDMA_OPTION_IB_PATH)
		return set_path(id, value, option->optlen);
	if (option->level != RDMA_OPTION_ID || option->optname > RDMA_OPTION_ID_ACK_TIMEOUT)
		return vb_refuse(ENOSYS, "rdma_cm has no such option");
	ret = set_id_option(id, option->optname, value, option->optlen);
	return ret == 0 && id->in_kernel ? vb_cm_forward(call) : ret;
}
