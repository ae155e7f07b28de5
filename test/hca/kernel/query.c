/* SPDX-License-Identifier: BSD-3-Clause */
/* Answers the questions that verbs asks about the device and its port. */
#include <endian.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <rdma/mlx5-abi.h>
#include <rdma/mlx5_user_ioctl_verbs.h>
#include <string.h>

#include "device/queue.h"
#include "kernel/netdev.h"
#include "kernel/uverbs.h"
#include "steering/steering.h"

#define GID_TABLE_LEN 255
#define PHYSICAL_DISABLED 3
#define PHYSICAL_LINK_UP 5
#define ROCE_OVERHEAD 96
/* The attributes of a method that is newer than the kernel headers of Debian 13. */
#define ATTR_PORT_SPEED_PORT 0
#define ATTR_PORT_SPEED_REPLY 1
#define PORT_SPEED_UNIT_MBPS 100
/* Where the driver's reply to QUERY_DEVICE has reg_c0, which Debian 12's headers lack. */
#define REG_C0_OFFSET 104

#define RSS_FIELDS                                                                       \
	(MLX5_RX_HASH_SRC_IPV4 | MLX5_RX_HASH_DST_IPV4 | MLX5_RX_HASH_SRC_IPV6 |         \
	 MLX5_RX_HASH_DST_IPV6 | MLX5_RX_HASH_SRC_PORT_TCP | MLX5_RX_HASH_DST_PORT_TCP | \
	 MLX5_RX_HASH_SRC_PORT_UDP | MLX5_RX_HASH_DST_PORT_UDP | MLX5_RX_HASH_INNER)

static struct ib_uverbs_query_device_resp
describe_device(const struct port *port)
{
	return (struct ib_uverbs_query_device_resp){
		.fw_ver = (uint64_t)PORT_FIRMWARE_MAJOR << 32 | PORT_FIRMWARE_MINOR << 16 |
			  PORT_FIRMWARE_PATCH,
		.node_guid = htobe64(port_guid(port)),
		.sys_image_guid = htobe64(port_guid(port)),
		.max_mr_size = UINT64_MAX,
		.page_size_cap = ~0xfffULL,
		.vendor_id = 0x02c9,
		.vendor_part_id = port_read(port, SET_PCI_DEVICE),
		.max_qp = OBJECT_LIMIT,
		.max_qp_wr = QUEUE_MAX_ENTRIES,
		.device_cap_flags = IBV_DEVICE_PORT_ACTIVE_EVENT | IBV_DEVICE_SYS_IMAGE_GUID |
				    IBV_DEVICE_RAW_IP_CSUM | IBV_DEVICE_MANAGED_FLOW_STEERING,
		.max_sge = 30,
		.max_cq = OBJECT_LIMIT,
		.max_cqe = CQ_MAX_ENTRIES - 1,
		.max_mr = OBJECT_LIMIT,
		.max_pd = OBJECT_LIMIT,
		.phys_port_cnt = port_uplink(port),
	};
}

int
uverbs_query_device(struct call *call)
{
	struct ib_uverbs_query_device_resp reply = describe_device(call->port);

	/* With this empty call libibverbs learns that old commands may use the ioctl. */
	if (!call_attr(call, UVERBS_ATTR_CORE_OUT))
		return -ENOSPC;
	call_reply(call, UVERBS_ATTR_CORE_OUT, &reply, sizeof(reply));
	return 0;
}

static void
reply_driver_capabilities(struct call *call)
{
	bool old_kernel = port_read(call->port, SET_OLD_KERNEL);
	union {
		struct mlx5_ib_query_device_resp base;
		uint8_t bytes[REG_C0_OFFSET + sizeof(struct mlx5_ib_uapi_reg)];
	} reply;

	_Static_assert(offsetof(struct mlx5_ib_query_device_resp, reserved) + 2 == REG_C0_OFFSET,
		       "reg_c0 follows the last field that every header has");
	memset(&reply, 0, sizeof(reply));
	reply.base.response_length = old_kernel ? REG_C0_OFFSET : sizeof(reply);
	reply.base.rss_caps.rx_hash_fields_mask = RSS_FIELDS;
	reply.base.rss_caps.rx_hash_function = MLX5_RX_HASH_FUNC_TOEPLITZ;
	reply.base.tunnel_offloads_caps = MLX5_IB_TUNNELED_OFFLOADS_VXLAN |
					  MLX5_IB_TUNNELED_OFFLOADS_GRE |
					  MLX5_IB_TUNNELED_OFFLOADS_GENEVE;
	if (port_read(call->port, SET_TSO))
		reply.base.tso_caps =
			(struct mlx5_ib_tso_caps){1 << LOG_MAX_TSO, 1 << IBV_QPT_RAW_PACKET};
	if (port_read(call->port, SET_SW_PARSER))
		reply.base.sw_parsing_caps = (struct mlx5_ib_sw_parsing_caps){
			MLX5_IB_SW_PARSING | MLX5_IB_SW_PARSING_CSUM |
				(port_read(call->port, SET_TSO) ? MLX5_IB_SW_PARSING_LSO : 0),
			1 << IBV_QPT_RAW_PACKET};
	if (port_read(call->port, SET_CQE_COMPRESSION)) {
		reply.base.cqe_comp_caps.max_num = CQ_MAX_SESSION;
		reply.base.cqe_comp_caps.supported_format =
			MLX5_IB_CQE_RES_FORMAT_HASH | MLX5_IB_CQE_RES_FORMAT_CSUM_STRIDX;
	}
	if (port_read(call->port, SET_STRIDING_RQ))
		reply.base.striding_rq_caps = (struct mlx5_ib_striding_rq_caps){
			.min_single_stride_log_num_of_bytes = RQ_MIN_LOG_STRIDE_SIZE,
			.max_single_stride_log_num_of_bytes = RQ_MAX_LOG_STRIDE_SIZE,
			.min_single_wqe_log_num_of_strides = RQ_MIN_LOG_STRIDES,
			.max_single_wqe_log_num_of_strides = RQ_MAX_LOG_STRIDES,
			.supported_qpts = 1 << IBV_QPT_RAW_PACKET,
		};
	if (port_read(call->port, SET_EMPW))
		reply.base.mlx5_ib_support_multi_pkt_send_wqes =
			MLX5_IB_ALLOW_MPW | MLX5_IB_SUPPORT_EMPW;
	if (port_read(call->port, SET_SWITCHDEV) && port_read(call->port, SET_ESWITCH_METADATA) &&
	    !old_kernel) {
		struct mlx5_ib_uapi_reg reg_c0 = {REG_C0_OWN_VPORT, REG_C0_MASK};

		memcpy(reply.bytes + REG_C0_OFFSET, &reg_c0, sizeof(reg_c0));
	}
	call_reply(call, UVERBS_ATTR_UHW_OUT, &reply, sizeof(reply));
}

int
uverbs_query_device_ex(struct call *call)
{
	struct ib_uverbs_attr *room = call_attr(call, UVERBS_ATTR_CORE_OUT);
	struct ib_uverbs_ex_query_device_resp reply = {
		.base = describe_device(call->port),
		.response_length = room && room->len < sizeof(reply) ? room->len : sizeof(reply),
		.timestamp_mask = INT64_MAX,
		.hca_core_clock = PORT_CLOCK_KHZ,
		.rss_caps.supported_qpts = 1 << IBV_QPT_RAW_PACKET,
		.rss_caps.max_rwq_indirection_tables = OBJECT_LIMIT,
		.rss_caps.max_rwq_indirection_table_size =
			1 << port_read(call->port, SET_LOG_MAX_RQT_SIZE),
		.max_wq_type_rq = OBJECT_LIMIT,
		.raw_packet_caps = IBV_RAW_PACKET_CAP_CVLAN_STRIPPING | IBV_RAW_PACKET_CAP_IP_CSUM,
		.max_dm_size = port_read(call->port, SET_DEVICE_MEMORY),
	};

	if (call_number(call, UVERBS_ATTR_CORE_IN) != 0)
		return -EINVAL;
	reply.device_cap_flags_ex = reply.base.device_cap_flags;
	call_reply(call, UVERBS_ATTR_CORE_OUT, &reply, sizeof(reply));
	reply_driver_capabilities(call);
	return 0;
}

/* Verbs gives a speed as InfiniBand does: codes for a lane count and a lane rate. */
static void
describe_speed(uint64_t mbps, struct ib_uverbs_query_port_resp *reply)
{
	enum {
		X1 = 1,
		X4 = 2,
		X8 = 4
	};
	enum {
		SDR = 1,
		QDR = 4,
		EDR = 32,
		HDR = 64,
		NDR = 128
	};
	static const struct {
		uint32_t mbps;
		uint8_t width, rate;
	} speeds[] = {
		{1000, X1, SDR},   {10000, X1, QDR},  {25000, X1, EDR},
		{40000, X4, QDR},  {50000, X1, HDR},  {100000, X4, EDR},
		{200000, X4, HDR}, {400000, X4, NDR}, {800000, X8, NDR},
	};
	size_t i = 0;

	while (i + 1 < ARRAY_SIZE(speeds) && speeds[i].mbps < mbps)
		i++;
	reply->active_width = speeds[i].width;
	reply->active_speed = speeds[i].rate;
}

int
uverbs_query_port(struct call *call)
{
	uint64_t number = call_number(call, UVERBS_ATTR_QUERY_PORT_PORT_NUM);
	bool up = number == port_uplink(call->port) && port_link_is_up(call->port);
	bool roce = port_does_roce(call->port);
	struct ib_uverbs_query_port_resp reply = {
		.port_cap_flags = roce ? IBV_PORT_CM_SUP | IBV_PORT_IP_BASED_GIDS : 0,
		.max_msg_sz = 1 << 30,
		.gid_tbl_len = roce ? GID_TABLE_LEN : 0,
		.pkey_tbl_len = 1,
		.state = up ? IBV_PORT_ACTIVE : IBV_PORT_DOWN,
		.phys_state = up ? PHYSICAL_LINK_UP : PHYSICAL_DISABLED,
		.max_mtu = IBV_MTU_4096,
		.active_mtu = IBV_MTU_4096,
		.link_layer = port_read(call->port, SET_INFINIBAND) ? IBV_LINK_LAYER_INFINIBAND :
								      IBV_LINK_LAYER_ETHERNET,
		.flags = roce ? IBV_QPF_GRH_REQUIRED : 0,
	};

	if (!port_has_number(call->port, number))
		return -EINVAL;
	while (reply.active_mtu > IBV_MTU_256 &&
	       (128U << reply.active_mtu) + ROCE_OVERHEAD > port_read(call->port, SET_MTU))
		reply.active_mtu--;
	describe_speed(port_read(call->port, SET_SPEED), &reply);
	call_reply(call, UVERBS_ATTR_QUERY_PORT_RESP, &reply, sizeof(reply));
	return 0;
}

int
uverbs_query_port_speed(struct call *call)
{
	uint64_t mbps = port_link_is_up(call->port) ? port_read(call->port, SET_SPEED) : 0;

	if (port_read(call->port, SET_OLD_KERNEL))
		return -EPROTONOSUPPORT;
	if (!port_has_number(call->port, call_number(call, ATTR_PORT_SPEED_PORT)))
		return -EINVAL;
	call_reply_number(call, ATTR_PORT_SPEED_REPLY, mbps / PORT_SPEED_UNIT_MBPS);
	return 0;
}

/* With RoCE on, the table has the link-local GID once for each version of RoCE. */
int
uverbs_query_gid(struct call *call)
{
	const uint64_t link_local = 0xfe80ULL << 48, universal_bit = 1ULL << 57;
	uint64_t index = call_number(call, UVERBS_ATTR_QUERY_GID_ENTRY_GID_INDEX);
	struct ib_uverbs_gid_entry entry = {
		.gid = {htobe64(link_local), htobe64(port_guid(call->port) ^ universal_bit)},
		.gid_index = index,
		.port_num = 1,
		.gid_type = index ? IB_UVERBS_GID_TYPE_ROCE_V2 : IB_UVERBS_GID_TYPE_ROCE_V1,
		.netdev_ifindex = NETDEV_FIRST_INDEX + call->port->index,
	};

	if (!port_does_roce(call->port) || index >= GID_TABLE_LEN ||
	    call_number(call, UVERBS_ATTR_QUERY_GID_ENTRY_FLAGS) ||
	    call_number(call, UVERBS_ATTR_QUERY_GID_ENTRY_PORT) != 1)
		return -EINVAL;
	if (index > 1)
		return -ENODATA;
	call_reply(call, UVERBS_ATTR_QUERY_GID_ENTRY_RESP_ENTRY, &entry, sizeof(entry));
	return 0;
}

static struct mlx5_ib_uapi_query_port
describe_representor(const struct port *port, bool uplink)
{
	struct mlx5_ib_uapi_query_port reply = {
		.flags = MLX5_IB_UAPI_QUERY_PORT_VPORT | MLX5_IB_UAPI_QUERY_PORT_ESW_OWNER_VHCA_ID,
		.vport = uplink ? VPORT_UPLINK : VPORT_OTHER,
		.esw_owner_vhca_id = GVMI_OWN,
	};

	if (!uplink) {
		reply.flags |= MLX5_IB_UAPI_QUERY_PORT_VPORT_VHCA_ID;
		reply.vport_vhca_id = GVMI_OTHER;
	}
	if (port_read(port, SET_SW_STEERING)) {
		reply.flags |= MLX5_IB_UAPI_QUERY_PORT_VPORT_STEERING_ICM_RX |
			       MLX5_IB_UAPI_QUERY_PORT_VPORT_STEERING_ICM_TX;
		reply.vport_steering_icm_rx = uplink ? ICM_UPLINK : ICM_OTHER_VPORT;
		reply.vport_steering_icm_tx = reply.vport_steering_icm_rx;
	}
	if (port_read(port, SET_ESWITCH_METADATA)) {
		reply.flags |= MLX5_IB_UAPI_QUERY_PORT_VPORT_REG_C0;
		reply.reg_c0.value = uplink ? REG_C0_UPLINK : REG_C0_OTHER_VPORT;
		reply.reg_c0.mask = REG_C0_MASK;
	}
	return reply;
}

int
uverbs_query_vport(struct call *call)
{
	uint64_t number = call_number(call, MLX5_IB_ATTR_QUERY_PORT_PORT_NUM);
	struct mlx5_ib_uapi_query_port reply = {0};

	if (!port_has_number(call->port, number))
		return -EINVAL;
	if (port_read(call->port, SET_SWITCHDEV)) {
		if (number < VERBS_PORT_OF_VF)
			return -EOPNOTSUPP;
		reply = describe_representor(call->port, number == VERBS_PORT_OF_UPLINK);
	}
	call_reply(call, MLX5_IB_ATTR_QUERY_PORT, &reply, sizeof(reply));
	return 0;
}
