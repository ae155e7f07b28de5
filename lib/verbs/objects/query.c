/* SPDX-License-Identifier: BSD-3-Clause */
/* The query verbs: device, port, GIDs and P_Keys. */

#include <limits.h>
#include <stdio.h>

#include "objects/objects.h"
#include "objects/port.h"

#undef ibv_query_port

/* The same as Soft-RoCE's, which belongs to no vendor. */
#define VENDOR_ID 0xffffff
#define NS_CLOCK_KHZ 1000000
/* 4.096 us << 9 is 2 ms, the longest that the progress thread takes to start polling. */
#define ACK_DELAY 9
#define SYSFS_GID_TYPE_ROCE_V2 1

/* libibverbs exports these, but its header has them only privately, or only in later releases. */
int ibv_query_gid_type(struct ibv_context *context, uint8_t port, unsigned int index, int *type);
/* NOLINTNEXTLINE(readability-redundant-declaration) */
int ibv_query_port_speed(struct ibv_context *context, uint32_t port, uint64_t *speed);

/* A program may have been built with a shorter struct, or a longer one. */
static void
copy_sized(void *to, size_t to_size, const void *from, size_t from_size)
{
	memset(to, 0, to_size);
	memcpy(to, from, RTE_MIN(to_size, from_size));
}

static struct ibv_device_attr
describe_limits(const struct vb_port *port)
{
	const struct rove_device_info *info = &port->info;
	struct ibv_device_attr attr = {
		.node_guid = port->guid,
		.sys_image_guid = port->guid,
		.max_mr_size = UINT64_MAX,
		.page_size_cap = ~UINT64_C(0xfff),
		.vendor_id = VENDOR_ID,
		.max_qp = info->max_qp,
		.max_qp_wr = info->max_qp_wr,
		.device_cap_flags = IBV_DEVICE_CURR_QP_STATE_MOD | IBV_DEVICE_PORT_ACTIVE_EVENT |
				    IBV_DEVICE_SYS_IMAGE_GUID | IBV_DEVICE_RC_RNR_NAK_GEN |
				    IBV_DEVICE_SRQ_RESIZE | IBV_DEVICE_XRC | IBV_DEVICE_MEM_WINDOW |
				    IBV_DEVICE_MEM_MGT_EXTENSIONS | IBV_DEVICE_MEM_WINDOW_TYPE_2B,
		.max_sge = info->max_sge,
		.max_sge_rd = info->max_sge,
		/* Only memory limits CQs, domains and SRQs. */
		.max_cq = info->max_mr,
		.max_pd = info->max_mr,
		.max_srq = info->max_qp,
		.max_cqe = info->max_cqe - 1,
		.max_mr = info->max_mr,
		.max_qp_rd_atom = info->max_qp_rd_atom,
		.max_res_rd_atom = info->max_qp_rd_atom * info->max_qp,
		.max_qp_init_rd_atom = info->max_qp_rd_atom,
		.atomic_cap = IBV_ATOMIC_GLOB,
		.max_mw = info->max_mw,
		.max_mcast_grp = info->max_mcast_grp,
		.max_mcast_qp_attach = info->max_mcast_qp_attach,
		.max_total_mcast_qp_attach = info->max_mcast_grp * info->max_mcast_qp_attach,
		.max_ah = info->max_ah,
		.max_srq_wr = info->max_qp_wr,
		.max_srq_sge = info->max_sge,
		.max_pkeys = 1,
		.local_ca_ack_delay = ACK_DELAY,
		.phys_port_cnt = 1,
	};

	snprintf(attr.fw_ver, sizeof(attr.fw_ver), "%s", rove_version());
	return attr;
}

static int
query_device_ex(struct ibv_context *context __rte_unused,
		const struct ibv_query_device_ex_input *input, struct ibv_device_attr_ex *result,
		size_t size)
{
	const uint32_t datagrams =
		IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_RECV | IBV_ODP_SUPPORT_SRQ_RECV;
	const uint32_t reliable =
		datagrams | IBV_ODP_SUPPORT_WRITE | IBV_ODP_SUPPORT_READ | IBV_ODP_SUPPORT_ATOMIC;
	struct ibv_device_attr_ex attr = {
		.odp_caps.general_caps = IBV_ODP_SUPPORT | IBV_ODP_SUPPORT_IMPLICIT,
		.odp_caps.per_transport_caps.ud_odp_caps = datagrams,
		.odp_caps.per_transport_caps.uc_odp_caps = datagrams | IBV_ODP_SUPPORT_WRITE,
		.odp_caps.per_transport_caps.rc_odp_caps = reliable,
		.xrc_odp_caps = reliable & ~IBV_ODP_SUPPORT_RECV,
		.completion_timestamp_mask = UINT64_MAX,
		.hca_core_clock = NS_CLOCK_KHZ,
		.phys_port_cnt_ex = 1,
	};
	struct vb_port port;
	int ret = input != NULL && input->comp_mask != 0 ? EINVAL : vb_port_read(1, &port);

	if (ret != 0)
		return ret;
	attr.orig_attr = describe_limits(&port);
	attr.max_dm_size = port.info.max_dm_size;
	attr.device_cap_flags_ex = attr.orig_attr.device_cap_flags;
	copy_sized(result, size, &attr, sizeof(attr));
	return 0;
}

VB_EXPORT int
ibv_query_device(struct ibv_context *context, struct ibv_device_attr *attr)
{
	VB_FORWARD(context, ibv_query_device, context, attr);
	return query_device_ex(context, NULL, (struct ibv_device_attr_ex *)attr, sizeof(*attr));
}

static int
query_port(struct ibv_context *context __rte_unused, uint8_t number, struct ibv_port_attr *attr,
	   size_t size)
{
	struct vb_port port;
	int ret = vb_port_read(number, &port);

	if (ret == 0)
		copy_sized(attr, size, &port.attr, sizeof(port.attr));
	return ret;
}

VB_EXPORT int
ibv_query_port(struct ibv_context *context, uint8_t number, struct _compat_ibv_port_attr *attr)
{
	VB_FORWARD(context, ibv_query_port, context, number, attr);
	return query_port(context, number, (struct ibv_port_attr *)attr,
			  offsetof(struct ibv_port_attr, port_cap_flags2));
}

/* In units of 100 Mb/s. */
VB_EXPORT int
ibv_query_port_speed(struct ibv_context *context, uint32_t number, uint64_t *speed)
{
	struct vb_port port;
	int ret;

	VB_FORWARD(context, ibv_query_port_speed, context, number, speed);
	ret = vb_port_read(number, &port);
	if (ret == 0)
		*speed = port.info.speed_mbps / 100;
	return ret;
}

/* Returns ENODATA for an empty place in the table. */
static int
describe_gid(const struct vb_port *port, uint32_t index, struct ibv_gid_entry *entry)
{
	char trouble[64];

	if (index >= (uint32_t)port->attr.gid_tbl_len) {
		snprintf(trouble, sizeof(trouble), "rove0 has no GID %d", (int)index);
		vb_advise_gid(port, trouble);
		return EINVAL;
	}
	*entry = (struct ibv_gid_entry){.gid_index = index,
					.port_num = 1,
					.gid_type = IBV_GID_TYPE_ROCE_V2,
					.ndev_ifindex = port->ifindex};
	memcpy(&entry->gid, &port->gids[index], sizeof(entry->gid));
	return IN6_IS_ADDR_UNSPECIFIED(&port->gids[index]) ? ENODATA : 0;
}

static int
read_gid(uint32_t number, uint32_t index, struct ibv_gid_entry *entry)
{
	struct vb_port port;

	return vb_port_read(number, &port) ?: describe_gid(&port, index, entry);
}

VB_EXPORT int
ibv_query_gid(struct ibv_context *context, uint8_t number, int index, union ibv_gid *gid)
{
	struct ibv_gid_entry entry = {0};
	int ret;

	VB_FORWARD(context, ibv_query_gid, context, number, index, gid);
	ret = read_gid(number, index, &entry);
	if (ret != 0 && ret != ENODATA)
		return -1;
	*gid = entry.gid;
	return 0;
}

VB_EXPORT int
ibv_query_gid_type(struct ibv_context *context, uint8_t number, unsigned int index, int *type)
{
	struct ibv_gid_entry entry;
	int ret;

	VB_FORWARD(context, ibv_query_gid_type, context, number, index, type);
	ret = read_gid(number, index, &entry);
	if (ret != 0 && ret != ENODATA)
		return -1;
	*type = ret == 0 ? SYSFS_GID_TYPE_ROCE_V2 : 0;
	return 0;
}

VB_EXPORT int
_ibv_query_gid_ex(struct ibv_context *context, uint32_t number, uint32_t index,
		  struct ibv_gid_entry *result, uint32_t flags, size_t size)
{
	struct ibv_gid_entry entry;
	int ret;

	VB_FORWARD(context, _ibv_query_gid_ex, context, number, index, result, flags, size);
	ret = flags != 0 || size < sizeof(entry) ? EINVAL : read_gid(number, index, &entry);
	if (ret == 0)
		copy_sized(result, size, &entry, sizeof(entry));
	return ret;
}

VB_EXPORT ssize_t
_ibv_query_gid_table(struct ibv_context *context, struct ibv_gid_entry *entries, size_t max,
		     uint32_t flags, size_t size)
{
	struct ibv_gid_entry entry;
	struct vb_port port;
	size_t count = 0;
	int ret;

	VB_FORWARD(context, _ibv_query_gid_table, context, entries, max, flags, size);
	ret = flags != 0 || size < sizeof(entry) ? EINVAL : vb_port_read(1, &port);
	if (ret != 0)
		return -ret;
	for (int i = 0; i < port.attr.gid_tbl_len; i++) {
		if (describe_gid(&port, i, &entry) != 0)
			continue;
		if (count == max)
			return -EINVAL;
		copy_sized(RTE_PTR_ADD(entries, count++ * size), size, &entry, sizeof(entry));
	}
	return count;
}

VB_EXPORT int
ibv_query_pkey(struct ibv_context *context, uint8_t number, int index, __be16 *pkey)
{
	VB_FORWARD(context, ibv_query_pkey, context, number, index, pkey);
	if (number != 1 || index != 0) {
		vb_refuse(EINVAL, "rove0 has only port 1, and there only P_Key index 0");
		return -1;
	}
	*pkey = VB_DEFAULT_PKEY;
	return 0;
}

VB_EXPORT int
ibv_get_pkey_index(struct ibv_context *context, uint8_t number, __be16 pkey)
{
	VB_FORWARD(context, ibv_get_pkey_index, context, number, pkey);
	if (number == 1 && pkey == VB_DEFAULT_PKEY)
		return 0;
	vb_refuse(ENOENT, "rove0 has only port 1, and there only the default P_Key");
	return -1;
}

static int
query_rt_values(struct ibv_context *context __rte_unused, struct ibv_values_ex *values)
{
	int ret = values->comp_mask & ~IBV_VALUES_MASK_RAW_CLOCK ? EINVAL : vb_lock();

	if (ret != 0)
		return ret;
	ret = vb_process_open();
	if (ret == 0)
		values->raw_clock = (struct timespec){.tv_nsec = vb_clock_ns()};
	vb_unlock();
	return ret;
}

void
vb_query_ops(struct verbs_context *verbs)
{
	verbs->query_device_ex = query_device_ex;
	verbs->query_port = query_port;
	verbs->query_rt_values = query_rt_values;
	verbs->context.ops._compat_query_device = ibv_query_device;
	verbs->context.ops._compat_query_port = ibv_query_port;
}
