/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The /rove commands of telemetry. They run on its threads and read while the worker writes, so no
 * number is torn, but two values may come from different poll iterations.
 */

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <rte_telemetry.h>

#include "device/telemetry.h"
#include "worker/cm/manager.h"
#include "worker/qp.h"
#include "worker/rails.h"

#define READ(place) __atomic_load_n(&(place), __ATOMIC_RELAXED)
#define MAX_READ_ATTEMPTS 100
#define SLEEP_US 1000
/* A command's third parameter is passed above its second. */
#define THIRD_SHIFT 32

/* Held by readers, and while a device is opened or closed. A polling worker never takes it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static TAILQ_HEAD(, rv_device) devices = TAILQ_HEAD_INITIALIZER(devices);

#define COUNTER_NAME(id, name) name,

const char *const rv_counter_names[RV_COUNTER_COUNT] = {RV_COUNTERS(COUNTER_NAME)};

static void
add_mac(struct rv_telemetry_reply *reply, const char *key, const uint8_t *mac)
{
	char text[RTE_ETHER_ADDR_FMT_SIZE];

	snprintf(text, sizeof(text), "%02x:%02x:%02x:%02x:%02x:%02x", mac[0], mac[1], mac[2],
		 mac[3], mac[4], mac[5]);
	rv_reply_string(reply, key, text);
}

static int
add_gids(struct rv_telemetry_reply *reply, const struct rv_interface *interface)
{
	char texts[RV_MAX_ADDRESSES][INET6_ADDRSTRLEN];
	const char *gids[RV_MAX_ADDRESSES];

	for (unsigned int i = 0; i < interface->address_count; i++) {
		snprintf(texts[i], sizeof(texts[i]), "%s",
			 rv_interface_has(interface, i) ?
				 rv_address_text(&interface->addresses[i].address) :
				 "");
		gids[i] = texts[i];
	}
	return rv_reply_strings(reply, "gids", gids, interface->address_count);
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
show_info(struct rv_worker *worker, unsigned long unused __rte_unused,
	  struct rv_telemetry_reply *reply)
{
	struct rove_device_info info;
	const uint8_t *guid = info.node_guid;
	struct rv_interface interface;
	char text[sizeof("0000:0000:0000:0000")];

	if (!read_info(worker, &info, &interface))
		return -EAGAIN;
	snprintf(text, sizeof(text), "%02x%02x:%02x%02x:%02x%02x:%02x%02x", guid[0], guid[1],
		 guid[2], guid[3], guid[4], guid[5], guid[6], guid[7]);
	rv_reply_string(reply, "name", info.name);
	rv_reply_string(reply, "driver", info.driver);
	rv_reply_string(reply, "firmware", info.firmware);
	rv_reply_string(reply, "node_guid", text);
	add_mac(reply, "mac", info.mac);
	rv_reply_string(reply, "port_state", rove_port_state_str(info.port_state));
	rv_reply_uint(reply, "speed_mbps", info.speed_mbps);
	rv_reply_uint(reply, "lanes", info.lanes);
	rv_reply_uint(reply, "mtu", info.mtu);
	rv_reply_uint(reply, "max_path_mtu", info.max_path_mtu);
	rv_reply_uint(reply, "vlan", info.vlan);
	rv_reply_int(reply, "numa_node", info.numa_node);
	rv_reply_uint(reply, "hugepages", info.hugepages);
	rv_reply_uint(reply, "qp_count", READ(worker->qps.used));
	rv_reply_uint(reply, "cm_id_count", READ(worker->cm_summaries.used));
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
	      struct rv_telemetry_reply *reply)
{
	await_port_counters(&worker->host.monitor);
	for (unsigned int i = 0; i < RV_COUNTER_COUNT; i++)
		rv_reply_uint(reply, rv_counter_names[i], READ(worker->ctx.counters[i]));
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
show_qps(struct rv_worker *worker, unsigned long after, struct rv_telemetry_reply *reply)
{
	rv_reply_begin_array(reply);
	for (uint32_t i = after != 0 ? after % RV_MAX_QP + 1 : 0; i < RV_MAX_QP; i++) {
		const struct rove_qp *qp = hold_qp(worker, i);

		if (qp != NULL && !rv_reply_element(reply, READ(qp->base.num)))
			break;
	}
	return 0;
}

static void
add_connection(struct rv_telemetry_reply *reply, const struct rove_qp *qp)
{
	const struct rove_qp_attr attr = rv_qp_describe(qp);
	const struct rv_progress progress = rv_qp_inspect(qp);

	rv_reply_string(reply, "peer", rv_address_text(&attr.av.dgid));
	rv_reply_uint(reply, "peer_qpn", attr.dest_qp_num);
	if (READ(qp->base.path.resolved))
		add_mac(reply, "next_hop", qp->base.path.headers);
	rv_reply_uint(reply, "path_mtu", attr.path_mtu);
	rv_reply_uint(reply, "sq_psn", attr.sq_psn);
	rv_reply_uint(reply, "rq_psn", attr.rq_psn);
	rv_reply_uint(reply, "rx_packets", READ(qp->base.heard));
	if (!qp->base.reliable)
		return;
	rv_reply_uint(reply, "unacked_psn", progress.unacked_psn);
	rv_reply_uint(reply, "timeouts", READ(qp->timeouts));
	rv_reply_uint(reply, "retries_left", progress.retries_left);
	rv_reply_string(reply, "recovery",
			attr.modes & ROVE_QP_SELECTIVE_RECOVERY ? "selective" : "go-back-N");
	rv_reply_string(reply, "timer", attr.modes & ROVE_QP_FIXED_TIMER ? "fixed" : "adaptive");
	rv_reply_string(reply, "congestion_control",
			attr.modes & ROVE_QP_NO_CONGESTION_CONTROL ? "off" : "on");
	rv_reply_uint(reply, "round_trip_ns", attr.round_trip_ns);
	rv_reply_uint(reply, "window_bytes", attr.window_bytes);
	rv_reply_uint(reply, "rate_limit_mbps", attr.rate_limit_mbps);
	rv_reply_uint(reply, "path_count", rv_qp_spray(qp) != NULL ? RV_MAX_PATHS : 1);
}

static int
show_qp(struct rv_worker *worker, unsigned long qpn, struct rv_telemetry_reply *reply)
{
	const struct rove_qp *qp = hold_qp(worker, qpn % RV_MAX_QP);
	const char *failure;
	uint8_t state;

	if (qp == NULL || READ(qp->base.num) != qpn)
		return -ENOENT;
	state = READ(qp->base.state);
	failure = READ(qp->base.failure);
	rv_reply_uint(reply, "qpn", qpn);
	rv_reply_string(reply, "type", rv_transport_of(qp)->name);
	rv_reply_string(reply, "state", rv_qp_state_names[state]);
	rv_reply_uint(reply, "sends_completed", READ(qp->base.sq.tail));
	rv_reply_uint(reply, "sends_posted", READ(qp->base.sq.head));
	rv_reply_uint(reply, "receives_completed", READ(qp->base.rq.tail));
	rv_reply_uint(reply, "receives_posted", READ(qp->base.rq.head));
	if (rv_transport_of(qp)->connected && state >= ROVE_QPS_RTR)
		add_connection(reply, qp);
	if (state >= ROVE_QPS_SQE && failure != NULL)
		rv_reply_string(reply, "error", failure);
	return 0;
}

static int
show_path(struct rv_worker *worker, unsigned long numbers, struct rv_telemetry_reply *reply)
{
	const uint32_t qpn = numbers;
	const struct rove_qp *qp = hold_qp(worker, qpn % RV_MAX_QP);
	struct rv_path_summary path;

	if (qp == NULL || READ(qp->base.num) != qpn ||
	    !rv_rails_describe(qp, numbers >> THIRD_SHIFT, &path))
		return -ENOENT;
	rv_reply_string(reply, "port", path.port);
	rv_reply_string(reply, "address", rv_address_text(&path.local));
	rv_reply_string(reply, "peer", rv_address_text(&path.peer));
	rv_reply_uint(reply, "source_port", path.src_port);
	rv_reply_string(reply, "state", path.state);
	rv_reply_uint(reply, "tx_packets", path.packets);
	rv_reply_uint(reply, "round_trip_ns", path.round_trip_ns);
	return 0;
}

/* The numbers are one more than the indexes, so that 0 can ask for the first page. */
static int
show_cm_ids(struct rv_worker *worker, unsigned long after, struct rv_telemetry_reply *reply)
{
	const struct rv_cm_summary *summary;

	rv_reply_begin_array(reply);
	for (uint32_t i = after; (summary = rv_summary_at(&worker->cm_summaries, i)) != NULL; i++)
		if (READ(summary->state) != RV_CM_IDLE && !rv_reply_element(reply, i + 1))
			break;
	return 0;
}

static int
show_cm_id(struct rv_worker *worker, unsigned long number, struct rv_telemetry_reply *reply)
{
	static const char *const states[RV_CM_CLOSED + 1] = {
		[RV_CM_LISTENING] = "listening",	   [RV_CM_REQ_SENT] = "request sent",
		[RV_CM_REQ_RECEIVED] = "request received", [RV_CM_REP_SENT] = "reply sent",
		[RV_CM_REP_RECEIVED] = "reply received",   [RV_CM_ESTABLISHED] = "established",
		[RV_CM_DREQ_SENT] = "disconnecting",
	};
	const struct rv_cm_summary *summary = rv_summary_at(&worker->cm_summaries, number - 1);
	const struct rv_cm_summary id = summary != NULL ? *summary : (struct rv_cm_summary){0};

	if (states[id.state] == NULL)
		return -ENOENT;
	rv_reply_string(reply, "state", states[id.state]);
	rv_reply_string(reply, "address", rv_address_text(&id.address));
	rv_reply_uint(reply, "port", id.port);
	rv_reply_string(reply, "port_space",
			id.port_space == ROVE_CM_PS_TCP ? "TCP" :
			id.port_space == ROVE_CM_PS_UDP ? "UDP" :
							  "IB");
	if (id.state == RV_CM_LISTENING) {
		rv_reply_uint(reply, "backlog", id.backlog);
		return 0;
	}
	rv_reply_string(reply, "role", id.passive ? "server" : "client");
	rv_reply_string(reply, "peer", rv_address_text(&id.peer));
	rv_reply_uint(reply, "peer_port", id.peer_port);
	rv_reply_uint(reply, "qpn", id.qpn);
	rv_reply_uint(reply, "peer_qpn", id.peer_qpn);
	return 0;
}

static const struct command {
	const char *name;
	/* NULL for the list of devices. `number` is the second parameter, or 0. */
	int (*show)(struct rv_worker *worker, unsigned long number,
		    struct rv_telemetry_reply *reply);
	const char *help;
} commands[] = {
	{"/rove/list", NULL, "The IDs of the open Rove devices"},
	{"/rove/info", show_info, "A device's port and addresses. Parameters: ID"},
	{"/rove/counters", show_counters, "A device's counters. Parameters: ID"},
	{"/rove/qps", show_qps,
	 "Up to 512 QP numbers. Parameters: ID[,the last number of the page before]"},
	{"/rove/qp", show_qp, "A QP's state and counters. Parameters: ID,QP number"},
	{"/rove/path", show_path, "A path of a QP that sprays. Parameters: ID,QP number,index"},
	{"/rove/cm_ids", show_cm_ids,
	 "Up to 512 numbers of connection IDs. Parameters: ID[,the last number of the page before]"},
	{"/rove/cm_id", show_cm_id, "A listener or a connection. Parameters: ID,number"},
};

static int
show_list(struct rv_telemetry_reply *reply)
{
	struct rv_device *device;

	rv_reply_begin_array(reply);
	TAILQ_FOREACH(device, &devices, link)
		for (uint32_t i = 0; i < device->worker_count; i++)
			if (!rv_reply_element(reply, device->first_id + i))
				return 0;
	return 0;
}

/* The parameters are a device's ID, and perhaps one or two more numbers. */
static int
show_device(const struct command *command, const char *parameters, struct rv_telemetry_reply *reply)
{
	unsigned long id, number = 0;
	struct rv_device *device;
	char *end;

	if (parameters == NULL)
		return -EINVAL;
	id = strtoul(parameters, &end, 10);
	if (end != parameters && *end == ',')
		number = strtoul(end + 1, &end, 0);
	if (command->show == show_path && end != parameters && *end == ',')
		number |= strtoul(end + 1, &end, 10) << THIRD_SHIFT;
	if (end == parameters || *end != '\0')
		return -EINVAL;

	TAILQ_FOREACH(device, &devices, link) {
		if (id - device->first_id < device->worker_count) {
			struct rv_worker *worker = device->workers[id - device->first_id];
			int ret = command->show(worker, number, reply);

			worker->reading = NULL;
			return ret;
		}
	}
	return -ENODEV;
}

int
rv_telemetry_run(const char *name, const char *parameters, struct rv_telemetry_reply *reply)
{
	for (const struct command *command = commands; command < commands + RTE_DIM(commands);
	     command++) {
		int ret;

		if (strcmp(name, command->name) != 0)
			continue;
		pthread_mutex_lock(&lock);
		ret = command->show != NULL ? show_device(command, parameters, reply) :
					      show_list(reply);
		pthread_mutex_unlock(&lock);
		return ret;
	}
	return -ENOENT;
}

static int
run_for_dpdk(const char *name, const char *parameters, struct rte_tel_data *data)
{
	return rv_telemetry_run(name, parameters, &(struct rv_telemetry_reply){.data = data});
}

/* The devices are the parent's, and a reader there may have held the lock. */
static void
forget_in_child(void)
{
	pthread_mutex_init(&lock, NULL);
	TAILQ_INIT(&devices);
}

static void
register_commands(void)
{
	for (size_t i = 0; i < RTE_DIM(commands); i++)
		rte_telemetry_register_cmd(commands[i].name, run_for_dpdk, commands[i].help);
	pthread_atfork(NULL, NULL, forget_in_child);
}

void
rv_telemetry_add(struct rv_device *device, bool serve)
{
	static uint32_t next_id;

	pthread_mutex_lock(&lock);
	if (next_id == 0)
		register_commands();
	device->first_id = next_id;
	device->listed = true;
	next_id += device->worker_count;
	TAILQ_INSERT_TAIL(&devices, device, link);
	if (serve)
		rv_telemetry_serve();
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
