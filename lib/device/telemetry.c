/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The /rove commands of DPDK's telemetry. They run on its threads and read while the worker writes,
 * so no value is torn, but two values may come from different poll iterations.
 */

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <rte_telemetry.h>
#include <rte_version.h>

#include "device/telemetry.h"
#include "worker/qp.h"

#if RTE_VERSION < RTE_VERSION_NUM(23, 3, 0, 0)
#define rte_tel_data_add_dict_uint rte_tel_data_add_dict_u64
#endif

#define READ(place) __atomic_load_n(&(place), __ATOMIC_RELAXED)
#define MAX_READ_ATTEMPTS 100
#define SLEEP_US 1000

/* Held by readers, and while a device is opened or closed. A polling worker never takes it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static TAILQ_HEAD(, rv_device) devices = TAILQ_HEAD_INITIALIZER(devices);

#define COUNTER_NAME(id, name) name,

const char *const rv_counter_names[RV_COUNTER_COUNT] = {RV_COUNTERS(COUNTER_NAME)};

static void
add_mac(struct rte_tel_data *reply, const char *key, const uint8_t *mac)
{
	char text[RTE_ETHER_ADDR_FMT_SIZE];

	snprintf(text, sizeof(text), "%02x:%02x:%02x:%02x:%02x:%02x", mac[0], mac[1], mac[2],
		 mac[3], mac[4], mac[5]);
	rte_tel_data_add_dict_string(reply, key, text);
}

static int
add_gids(struct rte_tel_data *reply, const struct rv_interface *interface)
{
	struct rte_tel_data *gids = rte_tel_data_alloc();

	if (gids == NULL)
		return -ENOMEM;
	rte_tel_data_start_array(gids, RTE_TEL_STRING_VAL);
	for (unsigned int i = 0; i < interface->address_count; i++)
		rte_tel_data_add_array_string(
			gids, rv_interface_has(interface, i) ?
				      rv_address_text(&interface->addresses[i].address) :
				      "");
	return rte_tel_data_add_dict_container(reply, "gids", gids, 0);
}

static bool
read_info(const struct rv_worker *worker, struct rove_device_info *info,
	  struct rv_interface *interface)
{
	for (int attempt = 0; attempt < MAX_READ_ATTEMPTS; attempt++) {
		uint32_t version = rte_seqcount_read_begin(&worker->host.monitor.changes);

		*info = rv_device_describe(worker);
		*interface = worker->host.interface;
		if (!rte_seqcount_read_retry(&worker->host.monitor.changes, version))
			return true;
		usleep(SLEEP_US);
	}
	return false;
}

static int
show_info(struct rv_worker *worker, unsigned long unused __rte_unused, struct rte_tel_data *reply)
{
	struct rove_device_info info;
	const uint8_t *guid = info.node_guid;
	struct rv_interface interface;
	char text[sizeof("0000:0000:0000:0000")];

	if (!read_info(worker, &info, &interface))
		return -EAGAIN;
	snprintf(text, sizeof(text), "%02x%02x:%02x%02x:%02x%02x:%02x%02x", guid[0], guid[1],
		 guid[2], guid[3], guid[4], guid[5], guid[6], guid[7]);
	rte_tel_data_start_dict(reply);
	rte_tel_data_add_dict_string(reply, "name", info.name);
	rte_tel_data_add_dict_string(reply, "driver", info.driver);
	rte_tel_data_add_dict_string(reply, "firmware", info.firmware);
	rte_tel_data_add_dict_string(reply, "node_guid", text);
	add_mac(reply, "mac", info.mac);
	rte_tel_data_add_dict_string(reply, "port_state", rove_port_state_str(info.port_state));
	rte_tel_data_add_dict_uint(reply, "speed_mbps", info.speed_mbps);
	rte_tel_data_add_dict_uint(reply, "lanes", info.lanes);
	rte_tel_data_add_dict_uint(reply, "mtu", info.mtu);
	rte_tel_data_add_dict_uint(reply, "max_path_mtu", info.max_path_mtu);
	rte_tel_data_add_dict_uint(reply, "vlan", info.vlan);
	rte_tel_data_add_dict_int(reply, "numa_node", info.numa_node);
	rte_tel_data_add_dict_uint(reply, "hugepages", info.hugepages);
	rte_tel_data_add_dict_uint(reply, "qp_count", READ(worker->qps.used));
	return add_gids(reply, &interface);
}

/* Only the worker may read the port's own counters. If it is not polling, they stay stale. */
static void
await_port_counters(struct rv_monitor *monitor)
{
	monitor->count_wanted = monitor->running;
	for (int ms = 0; ms < 2 * RV_MONITOR_PERIOD_MS && monitor->count_wanted; ms++)
		usleep(SLEEP_US);
}

static int
show_counters(struct rv_worker *worker, unsigned long unused __rte_unused,
	      struct rte_tel_data *reply)
{
	await_port_counters(&worker->host.monitor);
	rte_tel_data_start_dict(reply);
	for (unsigned int i = 0; i < RV_COUNTER_COUNT; i++)
		rte_tel_data_add_dict_uint(reply, rv_counter_names[i],
					   READ(worker->ctx.counters[i]));
	return 0;
}

/* Returns the QP at an index, if it is initialized. It is not freed until `reading` changes. */
static const struct rove_qp *
hold_qp(struct rv_worker *worker, uint32_t index)
{
	void **place = &worker->qps.objects[index];
	struct rove_qp *qp = READ(*place);

	if (qp == NULL)
		return NULL;
	worker->reading = qp;
	if (__atomic_load_n(place, __ATOMIC_SEQ_CST) != qp || READ(qp->base.num) == 0)
		return NULL;
	return qp;
}

static int
show_qps(struct rv_worker *worker, unsigned long after, struct rte_tel_data *reply)
{
	rte_tel_data_start_array(reply, RTE_TEL_INT_VAL);
	for (uint32_t i = after != 0 ? after % RV_MAX_QP + 1 : 0; i < RV_MAX_QP; i++) {
		const struct rove_qp *qp = hold_qp(worker, i);

		if (qp != NULL && rte_tel_data_add_array_int(reply, READ(qp->base.num)) != 0)
			break;
	}
	return 0;
}

static void
add_connection(struct rte_tel_data *reply, const struct rove_qp *qp)
{
	const struct rove_qp_attr attr = rv_qp_describe(qp);
	const struct rv_progress progress = rv_qp_inspect(qp);

	rte_tel_data_add_dict_string(reply, "peer", rv_address_text(&attr.av.dgid));
	rte_tel_data_add_dict_uint(reply, "peer_qpn", attr.dest_qp_num);
	if (READ(qp->base.path.resolved))
		add_mac(reply, "next_hop", qp->base.path.headers);
	rte_tel_data_add_dict_uint(reply, "path_mtu", attr.path_mtu);
	rte_tel_data_add_dict_uint(reply, "sq_psn", attr.sq_psn);
	rte_tel_data_add_dict_uint(reply, "unacked_psn", progress.unacked_psn);
	rte_tel_data_add_dict_uint(reply, "rq_psn", attr.rq_psn);
	rte_tel_data_add_dict_uint(reply, "rx_packets", READ(qp->base.heard));
	rte_tel_data_add_dict_uint(reply, "timeouts", READ(qp->timeouts));
	rte_tel_data_add_dict_uint(reply, "retries_left", progress.retries_left);
	rte_tel_data_add_dict_string(reply, "recovery",
				     attr.modes & ROVE_QP_SELECTIVE_RECOVERY ? "selective" :
									       "go-back-N");
	rte_tel_data_add_dict_string(reply, "timer",
				     attr.modes & ROVE_QP_FIXED_TIMER ? "fixed" : "adaptive");
	rte_tel_data_add_dict_string(reply, "congestion_control",
				     attr.modes & ROVE_QP_NO_CONGESTION_CONTROL ? "off" : "on");
	rte_tel_data_add_dict_uint(reply, "round_trip_ns", attr.round_trip_ns);
	rte_tel_data_add_dict_uint(reply, "window_bytes", attr.window_bytes);
	rte_tel_data_add_dict_uint(reply, "rate_limit_mbps", attr.rate_limit_mbps);
}

static int
show_qp(struct rv_worker *worker, unsigned long qpn, struct rte_tel_data *reply)
{
	const struct rove_qp *qp = hold_qp(worker, qpn % RV_MAX_QP);
	const char *failure;
	uint8_t state;

	if (qp == NULL || READ(qp->base.num) != qpn)
		return -ENOENT;
	state = READ(qp->base.state);
	failure = READ(qp->base.failure);
	rte_tel_data_start_dict(reply);
	rte_tel_data_add_dict_uint(reply, "qpn", qpn);
	rte_tel_data_add_dict_string(reply, "type", rv_transport_of(qp)->name);
	rte_tel_data_add_dict_string(reply, "state", rv_qp_state_names[state]);
	rte_tel_data_add_dict_uint(reply, "sends_completed", READ(qp->base.sq.tail));
	rte_tel_data_add_dict_uint(reply, "sends_posted", READ(qp->base.sq.head));
	rte_tel_data_add_dict_uint(reply, "receives_completed", READ(qp->base.rq.tail));
	rte_tel_data_add_dict_uint(reply, "receives_posted", READ(qp->base.rq.head));
	if (rv_transport_of(qp)->connected && state >= ROVE_QPS_RTR)
		add_connection(reply, qp);
	if (state >= ROVE_QPS_SQE && failure != NULL)
		rte_tel_data_add_dict_string(reply, "error", failure);
	return 0;
}

/* The parameters are a device's ID, and perhaps a QP number. */
static int
with_device(const char *parameters, struct rte_tel_data *reply,
	    int (*show)(struct rv_worker *, unsigned long, struct rte_tel_data *))
{
	struct rv_device *device;
	unsigned long id, qpn = 0;
	int ret = -ENODEV;
	char *end;

	if (parameters == NULL)
		return -EINVAL;
	id = strtoul(parameters, &end, 10);
	if (end != parameters && *end == ',')
		qpn = strtoul(end + 1, &end, 0);
	if (end == parameters || *end != '\0')
		return -EINVAL;

	pthread_mutex_lock(&lock);
	TAILQ_FOREACH(device, &devices, link) {
		if (id - device->first_id < device->worker_count) {
			struct rv_worker *worker = device->workers[id - device->first_id];

			ret = show(worker, qpn, reply);
			worker->reading = NULL;
		}
	}
	pthread_mutex_unlock(&lock);
	return ret;
}

#define DEVICE_COMMAND(name)                                                           \
	static int on_##name(const char *command __rte_unused, const char *parameters, \
			     struct rte_tel_data *reply)                               \
	{                                                                              \
		return with_device(parameters, reply, show_##name);                    \
	}

DEVICE_COMMAND(info)
DEVICE_COMMAND(counters)
DEVICE_COMMAND(qps)
DEVICE_COMMAND(qp)

static int
on_list(const char *command __rte_unused, const char *parameters __rte_unused,
	struct rte_tel_data *reply)
{
	struct rv_device *device;

	rte_tel_data_start_array(reply, RTE_TEL_INT_VAL);
	pthread_mutex_lock(&lock);
	TAILQ_FOREACH(device, &devices, link)
		for (uint32_t i = 0; i < device->worker_count; i++)
			rte_tel_data_add_array_int(reply, device->first_id + i);
	pthread_mutex_unlock(&lock);
	return 0;
}

static void
register_commands(void)
{
	rte_telemetry_register_cmd("/rove/list", on_list, "The IDs of the open Rove devices");
	rte_telemetry_register_cmd("/rove/info", on_info,
				   "A device's port and addresses. Parameters: ID");
	rte_telemetry_register_cmd("/rove/counters", on_counters,
				   "A device's counters. Parameters: ID");
	rte_telemetry_register_cmd(
		"/rove/qps", on_qps,
		"Up to 512 QP numbers. Parameters: ID[,the last number of the page before]");
	rte_telemetry_register_cmd("/rove/qp", on_qp,
				   "A QP's state and counters. Parameters: ID,QP number");
}

void
rv_telemetry_add(struct rv_device *device)
{
	static uint32_t next_id;

	pthread_mutex_lock(&lock);
	if (next_id == 0)
		register_commands();
	device->first_id = next_id;
	device->listed = true;
	next_id += device->worker_count;
	TAILQ_INSERT_TAIL(&devices, device, link);
	pthread_mutex_unlock(&lock);
}

void
rv_telemetry_remove(struct rv_device *device)
{
	if (!device->listed)
		return;
	/* A reader may be waiting for a poll, and none will come. */
	for (uint32_t i = 0; i < device->worker_count; i++)
		device->workers[i]->host.monitor.count_wanted = false;
	pthread_mutex_lock(&lock);
	TAILQ_REMOVE(&devices, device, link);
	pthread_mutex_unlock(&lock);
}
