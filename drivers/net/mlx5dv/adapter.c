/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens an adapter, checks that it can serve as a port, and learns its capabilities. */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rte_common.h>
#include <rte_memory.h>
#include <rte_string_fns.h>

#include "adapter.h"
#include "log.h"

enum {
	QUERY_HCA_CAP = 0x100,
	QUERY_NIC_VPORT_CONTEXT = 0x754,
	CURRENT_ETHERNET_CAPS = 0x1 << 1 | 1,
	CURRENT_MEMORY_CAPS = 0xf << 1 | 1,
	ANSWER_BYTES = 4096,
};

#define ETHERNET_INLINE_POLICY MDV_FIELD(0x12, 2)
#define VPORT_INLINE_MODE MDV_FIELD(0x05, 3)
#define MEMORY_LOG_ENCAP_ICM_SIZE MDV_FIELD(0x120, 8)

enum {
	POLICY_L2,
	POLICY_ASK_VPORT,
	POLICY_NONE
};

/* Each layer at its longest without options: a VLAN tag, IPv6, TCP. */
enum {
	INLINE_L2 = 18,
	INLINE_L3 = INLINE_L2 + 40,
	INLINE_L4 = INLINE_L3 + 20
};

static int
query_firmware(const struct mdv_adapter *adapter, unsigned int opcode, unsigned int op_mod,
	       unsigned int field, uint64_t *value)
{
	uint8_t in[MDV_CMD_HEADER_BYTES] = {0};
	uint8_t out[MDV_CMD_HEADER_BYTES + ANSWER_BYTES] = {0};
	int ret;

	mdv_field_set(in, MDV_CMD_OPCODE, opcode);
	mdv_field_set(in, MDV_CMD_OP_MOD, op_mod);
	ret = mlx5dv_devx_general_cmd(adapter->context, in, sizeof(in), out, sizeof(out));
	*value = mdv_field_get(out + MDV_CMD_HEADER_BYTES, field);
	return -ret;
}

/* If the firmware query fails, the L2 header is inlined, as libmlx5 does. */
static uint16_t
query_min_inline(const struct mdv_adapter *adapter)
{
	static const uint16_t by_mode[] = {0, INLINE_L2, INLINE_L3, INLINE_L4};
	uint64_t policy, mode;

	if (query_firmware(adapter, QUERY_HCA_CAP, CURRENT_ETHERNET_CAPS, ETHERNET_INLINE_POLICY,
			   &policy) != 0)
		return INLINE_L2;
	if (policy == POLICY_NONE)
		return 0;
	if (policy == POLICY_ASK_VPORT &&
	    query_firmware(adapter, QUERY_NIC_VPORT_CONTEXT, 0, VPORT_INLINE_MODE, &mode) == 0)
		return by_mode[RTE_MIN(mode, RTE_DIM(by_mode) - 1)];
	return INLINE_L2;
}

#ifdef HAVE_ENCAP_ICM_AND_REG_C0
/* Firmware reports encap ICM even if the kernel cannot allocate it, so try an allocation. */
static bool
kernel_has_encap_icm(const struct mdv_adapter *adapter)
{
	struct mlx5dv_alloc_dm_attr type = {.type = MLX5_IB_UAPI_DM_TYPE_ENCAP_SW_ICM};
	struct ibv_alloc_dm_attr size = {.length = MDV_ENCAP_SLOT_BYTES};
	struct ibv_dm *dm = mlx5dv_alloc_dm(adapter->context, &size, &type);

	if (dm == NULL)
		return errno == ENOMEM;
	ibv_free_dm(dm);
	return true;
}
#endif

/* Encap ICM and register c0 came with rdma-core 50 and Linux 6.8. */
static void
query_steering(struct mdv_adapter *adapter __rte_unused)
{
#ifdef HAVE_ENCAP_ICM_AND_REG_C0
	struct mlx5dv_context dv = {.comp_mask = MLX5DV_CONTEXT_MASK_REG_C0};
	uint64_t log_size;

	if (mlx5dv_query_device(adapter->context, &dv) == 0) {
		adapter->reg_c0.value = dv.reg_c0.value;
		adapter->reg_c0.mask = dv.reg_c0.mask;
	}
	if (query_firmware(adapter, QUERY_HCA_CAP, CURRENT_MEMORY_CAPS, MEMORY_LOG_ENCAP_ICM_SIZE,
			   &log_size) == 0 &&
	    log_size != 0 && kernel_has_encap_icm(adapter))
		adapter->encap_icm_slots = (UINT64_C(1) << log_size) / MDV_ENCAP_SLOT_BYTES;
#endif
}

static int
query_capabilities(struct mdv_adapter *adapter)
{
	struct mlx5dv_context dv = {.comp_mask = MLX5DV_CONTEXT_MASK_CQE_COMPRESION};
	int64_t node = SOCKET_ID_ANY;
	int ret;

	ret = ibv_query_device_ex(adapter->context, NULL, &adapter->attr);
	if (ret == 0)
		ret = mlx5dv_query_device(adapter->context, &dv);
	if (ret != 0) {
		MDV_LOG(ERR, "%s: cannot query the adapter: %s", adapter->name, strerror(ret));
		return -ret;
	}
	adapter->reta_size = RTE_MIN(adapter->attr.rss_caps.max_rwq_indirection_table_size,
				     (uint32_t)MDV_RETA_SIZE);
	adapter->min_inline = query_min_inline(adapter);
	/* A multi-packet WQE has no room for each packet's headers beside a pointer to the rest. */
	adapter->multi_packet =
		(dv.flags & MLX5DV_CONTEXT_FLAGS_ENHANCED_MPW) && adapter->min_inline == 0;
	adapter->cqe_compression = dv.cqe_comp_caps.max_num != 0 &&
				   (dv.cqe_comp_caps.supported_format & MLX5DV_CQE_RES_FORMAT_HASH);
	mdv_adapter_read_number(adapter, "device/numa_node", &node);
	adapter->numa_node = node;
	query_steering(adapter);
	return 0;
}

int
mdv_adapter_check_udp_port(const struct mdv_adapter *adapter, uint16_t udp_port)
{
	char link[PATH_MAX], resolved[PATH_MAX];
	const char *address = "ADDRESS";

	if (!adapter->keeps_roce_port || udp_port != MDV_ROCE_UDP_PORT)
		return 0;
	snprintf(link, sizeof(link), "%s/device", adapter->context->device->ibdev_path);
	if (realpath(link, resolved) != NULL && strchr(basename(resolved), ':') != NULL)
		address = basename(resolved);
	MDV_LOG(ERR,
		"%s has its own RoCE on, which may take UDP port 4791. Turn it off:\n"
		"  devlink dev param set pci/%s name enable_roce value false cmode driverinit\n"
		"  devlink dev reload pci/%s\n"
		"or add allow_roce=1 to the device arguments",
		adapter->name, address, address);
	return -EADDRINUSE;
}

/*
 * In switchdev mode the device has a port for each vport of the e-switch. Linux makes the uplink
 * the last, and other kernels the first.
 */
static void
find_uplink(struct mdv_adapter *adapter)
{
	adapter->ib_port = 1;
	for (uint32_t number = adapter->attr.phys_port_cnt_ex; number > 0; number--) {
		struct mlx5dv_port port;

		if (mlx5dv_query_port(adapter->context, number, &port) != 0 ||
		    !(port.flags & MLX5DV_QUERY_PORT_VPORT) || port.vport != MDV_UPLINK_VPORT)
			continue;
		adapter->ib_port = number;
		adapter->switchdev = true;
		if (port.flags & MLX5DV_QUERY_PORT_VPORT_REG_C0)
			adapter->uplink = (struct mdv_source){port.reg_c0.value, port.reg_c0.mask};
		return;
	}
}

static int
check_port(struct mdv_adapter *adapter, bool allow_roce)
{
	struct ibv_port_attr port = {0};
	int ret;

	find_uplink(adapter);
	if (adapter->ib_port > UINT8_MAX) {
		MDV_LOG(ERR,
			"%s has its uplink at port %u, and verbs can name only 255: "
			"allow fewer virtual and scalable functions with mlxconfig",
			adapter->name, adapter->ib_port);
		return -ENOTSUP;
	}
	ret = ibv_query_port(adapter->context, adapter->ib_port, &port);
	if (ret != 0) {
		MDV_LOG(ERR, "%s: cannot query the port: %s", adapter->name, strerror(ret));
		return -ret;
	}
	if (port.link_layer != IBV_LINK_LAYER_ETHERNET) {
		MDV_LOG(ERR, "%s is an InfiniBand port: set LINK_TYPE to ETH with mlxconfig",
			adapter->name);
		return -ENOTSUP;
	}
	if (!ibv_is_qpt_supported(adapter->attr.rss_caps.supported_qpts, IBV_QPT_RAW_PACKET)) {
		MDV_LOG(ERR, "%s has no raw queues with RSS: update its firmware and the kernel",
			adapter->name);
		return -ENOTSUP;
	}
	/* Only a port that does RoCE has a GID table. */
	adapter->keeps_roce_port = port.gid_tbl_len > 0 && !allow_roce;
	return 0;
}

/* Only the kernel knows whether this process may have raw queues, so make one to find out. */
static int
check_privilege(const struct mdv_adapter *adapter)
{
	struct ibv_cq *cq = ibv_create_cq(adapter->context, 1, NULL, NULL, 0);
	struct ibv_qp_init_attr attr = {
		.qp_type = IBV_QPT_RAW_PACKET,
		.send_cq = cq,
		.recv_cq = cq,
		.cap = {.max_send_wr = 1, .max_send_sge = 1},
	};
	struct ibv_qp *qp = cq != NULL ? ibv_create_qp(adapter->pd, &attr) : NULL;
	int ret = qp != NULL ? 0 : mdv_verbs_error();

	if (qp != NULL)
		ibv_destroy_qp(qp);
	if (cq != NULL)
		ibv_destroy_cq(cq);
	if (ret == -EPERM)
		MDV_LOG(ERR,
			"%s: raw queues need CAP_NET_RAW: run as root, or grant it with setcap",
			adapter->name);
	else if (ret != 0)
		MDV_LOG(ERR, "%s: cannot create a queue: %s; check the memlock limit (ulimit -l)",
			adapter->name, strerror(-ret));
	return ret;
}

static struct ibv_device *
find_device(struct ibv_device **list, const char *name)
{
	char others[256] = "";

	for (; list != NULL && *list != NULL; list++) {
		bool named = strcmp(ibv_get_device_name(*list), name) == 0;

		if (named && !mlx5dv_is_supported(*list)) {
			MDV_LOG(ERR, "%s is not a ConnectX-4 or later: mlx5_ib is not its driver",
				name);
			return NULL;
		}
		if (named)
			return *list;
		if (!mlx5dv_is_supported(*list))
			continue;
		strlcat(others, " ", sizeof(others));
		strlcat(others, ibv_get_device_name(*list), sizeof(others));
	}
	if (others[0] != '\0')
		MDV_LOG(ERR, "no adapter is named %s; set ibdev to one of:%s", name, others);
	else
		MDV_LOG(ERR, "no adapter is named %s, and there is no other: run modprobe mlx5_ib",
			name);
	return NULL;
}

static int
open_context(struct mdv_adapter *adapter, struct ibv_device *device)
{
	struct mlx5dv_context_attr devx = {.flags = MLX5DV_CONTEXT_FLAGS_DEVX};
	int ret;

	adapter->name = ibv_get_device_name(device);
	adapter->context = mlx5dv_open_device(device, &devx);
	if (adapter->context == NULL)
		adapter->context = ibv_open_device(device);
	if (adapter->context != NULL)
		adapter->pd = ibv_alloc_pd(adapter->context);
	if (adapter->pd != NULL)
		adapter->ring_pd = mdv_ring_domain_create(adapter, NULL);
	if (adapter->ring_pd != NULL)
		return 0;
	ret = mdv_verbs_error();
	MDV_LOG(ERR, "cannot open %s: %s; check the access to /dev/infiniband/%s", adapter->name,
		strerror(-ret), device->dev_name);
	return ret;
}

int
mdv_adapter_open(struct mdv_adapter *adapter, const char *name, bool allow_roce)
{
	struct ibv_device **list, *device;
	int ret;

	/* Without this, libibverbs keeps the memory of objects that a hot removal took away. */
	setenv("RDMAV_ALLOW_DISASSOC_DESTROY", "1", 0);
	list = ibv_get_device_list(NULL);
	device = find_device(list, name);
	ret = device != NULL ? open_context(adapter, device) : -ENODEV;
	if (list != NULL)
		ibv_free_device_list(list);
	if (ret == 0)
		ret = query_capabilities(adapter);
	if (ret == 0)
		ret = check_port(adapter, allow_roce);
	if (ret == 0)
		ret = check_privilege(adapter);
	if (ret == 0)
		mdv_queue_counters_create(adapter);
	else
		mdv_adapter_close(adapter);
	return ret;
}

void
mdv_adapter_close(struct mdv_adapter *adapter)
{
	if (adapter->queue_counters != NULL)
		mlx5dv_devx_obj_destroy(adapter->queue_counters);
	if (adapter->ring_pd != NULL)
		ibv_dealloc_pd(adapter->ring_pd);
	if (adapter->pd != NULL)
		ibv_dealloc_pd(adapter->pd);
	if (adapter->context != NULL)
		ibv_close_device(adapter->context);
	memset(adapter, 0, sizeof(*adapter));
}

int
mdv_adapter_read_number(const struct mdv_adapter *adapter, const char *file, int64_t *number)
{
	char path[PATH_MAX], text[32];
	FILE *stream;
	bool found;

	snprintf(path, sizeof(path), "%s/%s", adapter->context->device->ibdev_path, file);
	stream = fopen(path, "re");
	if (stream == NULL)
		return -ENOENT;
	found = fgets(text, sizeof(text), stream) != NULL;
	fclose(stream);
	if (!found)
		return -EIO;
	*number = strtoll(text, NULL, 10);
	return 0;
}
