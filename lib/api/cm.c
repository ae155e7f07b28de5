/* SPDX-License-Identifier: BSD-3-Clause */
/* The public calls that create, connect and end connections, and the checks of their arguments. */

#include "api/sized.h"
#include "device/device.h"
#include "diag/error.h"
#include "worker/cm/manager.h"
#include "worker/control_call.h"

#define NS_PER_MS UINT64_C(1000000)
#define PARAM_MASK                                                                 \
	(ROVE_QP_MAX_QP_RD_ATOMIC | ROVE_QP_MAX_DEST_RD_ATOMIC | ROVE_QP_TIMEOUT | \
	 ROVE_QP_RETRY_CNT | ROVE_QP_RNR_RETRY)

static int
read_id_attr(const struct rove_cm_id_attr *theirs, struct rove_cm_id_attr *attr)
{
	int ret =
		theirs != NULL ? rv_sized_read(attr, sizeof(*attr), theirs, "rove_cm_id_attr") : 0;
	uint32_t usual = attr->qp_type == ROVE_QPT_UD ? ROVE_CM_PS_UDP :
			 attr->qp_type == ROVE_QPT_RC ? ROVE_CM_PS_TCP :
							ROVE_CM_PS_IB;

	if (ret < 0)
		return ret;
	if (attr->qp_type >= RTE_DIM(rv_transports))
		return rv_fail(EINVAL, "unknown QP type %u", attr->qp_type);
	attr->port_space = attr->port_space ?: usual;
	if (attr->port_space != usual && attr->port_space != ROVE_CM_PS_IB)
		return rv_fail(EINVAL, "port space %#x does not suit this QP type: use %#x",
			       attr->port_space, usual);
	return 0;
}

/* Counts an ID that the program now holds. `queue` may be NULL. */
static void
hold(struct rove_cm_id *id, struct rove_cm_queue *queue)
{
	rv_manager_of(id)->worker->device->users++;
	if (queue != NULL) {
		id->queue = queue;
		id->base.events.events = &queue->events;
		queue->id_count++;
	}
}

int
rove_cm_create(struct rove_device *device, const struct rove_cm_id_attr *theirs,
	       struct rove_cm_id **result)
{
	RV_REQUIRE(device, "the device");
	RV_REQUIRE_RESULT(result);
	RV_CONTROL_CALL(&device->worker, rove_cm_create, device, theirs, result);
	struct rove_cm_id_attr attr = {0};
	struct rv_manager *manager;
	struct rv_cm_id *base;
	int ret = read_id_attr(theirs, &attr) ?: rv_host_check_open(&device->worker.host);

	if (ret < 0)
		return ret;
	if (attr.queue != NULL && attr.queue->worker != &device->worker)
		return rv_fail(EINVAL, "the event queue must have the ID's device");
	manager = rv_manager_get(&device->worker);
	if (manager == NULL)
		return -ENOMEM;
	base = rv_cm_create(&manager->cm);
	if (base == NULL)
		return manager->cm.id_count == RV_CM_MAX_IDS ? -ENOSPC : -ENOMEM;
	base->held = true;
	base->qp_type = attr.qp_type;
	base->datagram = attr.qp_type == ROVE_QPT_UD;
	base->port_space = attr.port_space;
	base->events.context = attr.context;
	*result = container_of(base, struct rove_cm_id, base);
	rv_manager_prepare(*result);
	hold(*result, attr.queue);
	return 0;
}

static int
run(struct rove_cm_id *id, void (*step)(struct rv_cm_id *id))
{
	struct rv_manager *manager = rv_manager_of(id);

	rv_worker_read_clock(manager->worker);
	step(&id->base);
	rv_manager_settle(manager);
	return 0;
}

int
rove_cm_destroy(struct rove_cm_id *id)
{
	RV_REQUIRE(id, "the connection ID");
	RV_CONTROL_CALL(rv_manager_of(id)->worker, rove_cm_destroy, id);
	rv_manager_of(id)->worker->device->users--;
	if (id->queue != NULL)
		id->queue->id_count--;
	return run(id, rv_cm_release);
}

static int set_context(struct rove_cm_id *id, void *context);
RV_STUB_2(set_context, struct rove_cm_id *, void *)

static int
set_context(struct rove_cm_id *id, void *context)
{
	RV_CONTROL_CALL(rv_manager_of(id)->worker, set_context, id, context);
	id->base.events.context = context;
	return 0;
}

void
rove_cm_set_context(struct rove_cm_id *id, void *context)
{
	/* A worker that has stopped polling raises no event meanwhile. */
	if (set_context(id, context) < 0)
		id->base.events.context = context;
}

static int
check_private_data(enum rv_cm_type type, const void *data, uint32_t len)
{
	if (len > rv_cm_private_room(type))
		return rv_fail(EINVAL, "private_data_len is %u; the most in this message is %u",
			       len, rv_cm_private_room(type));
	if (len > 0 && data == NULL)
		return rv_fail(EINVAL, "private_data_len is %u, but private_data is NULL", len);
	return 0;
}

static void
set_private_data(struct rv_cm_message *ours, const void *data, uint32_t len)
{
	ours->private_len = len;
	if (len > 0)
		memcpy(ours->private_data, data, len);
}

static int
check_ranges(const struct rove_cm_param *param)
{
	const struct {
		const char *name;
		uint32_t value, most;
	} ranges[] = {
		{"ece_vendor_id", param->ece_vendor_id, 0xffffff},
		{"max_rd_atomic", param->max_rd_atomic, RV_MAX_RD_ATOMIC},
		{"max_dest_rd_atomic", param->max_dest_rd_atomic, RV_MAX_RD_ATOMIC},
		{"timeout", param->timeout, 31},
		{"retry_cnt", param->retry_cnt, 7},
		{"rnr_retry", param->rnr_retry, RV_RNR_RETRY_FOREVER},
		{"sl", param->sl, 15},
		{"srq", param->srq, 1},
		{"flow_label", param->flow_label, RTE_IPV6_HDR_FL_MASK},
		{"flow_control", param->flow_control, 1},
	};

	for (size_t i = 0; i < RTE_DIM(ranges); i++)
		if (ranges[i].value > ranges[i].most)
			return rv_fail(EINVAL, "%s is %u; the most is %u", ranges[i].name,
				       ranges[i].value, ranges[i].most);
	if (param->mask & ~PARAM_MASK)
		return rv_fail(EINVAL, "rove_cm_param does not take the mask bits %#x",
			       param->mask & ~PARAM_MASK);
	return 0;
}

static int
read_param(const struct rove_cm_id *id, const struct rove_cm_param *theirs, enum rv_cm_type type,
	   struct rove_cm_param *param)
{
	int ret = theirs != NULL ? RV_READ_ATTR(param, theirs, "rove_cm_param") : 0;

	if (ret < 0)
		return ret;
	if (id->qp != NULL) {
		param->qp_num = id->qp->base.num;
		param->srq = id->qp->base.srq != NULL;
	}
	if (type != RV_CM_SIDR_REQ && !rv_cm_takes_qpn(&id->base, param->qp_num))
		return rv_fail(EINVAL, "the ID has no QP: attach one, or give its qp_num");
	return check_ranges(param) ?:
		       check_private_data(type, param->private_data, param->private_data_len);
}

/* Overrides the defaults, which the caller has put into `ours`. */
static void
apply_param(struct rove_cm_id *id, const struct rove_cm_param *param)
{
	struct rv_cm_message *ours = &id->base.ours;

	id->base.automatic = id->qp != NULL;
	id->base.timeout_ms = param->timeout_ms ?: RV_CM_DEFAULT_TIMEOUT_MS;
	id->base.own_qpn = ours->qpn = param->qp_num;
	ours->srq = param->srq;
	ours->flow_control = param->flow_control;
	ours->vendor = param->ece_vendor_id;
	ours->options = param->ece_options;
	rv_manager_offer_modes(id);
	set_private_data(ours, param->private_data, param->private_data_len);
	if (param->mask & ROVE_QP_MAX_QP_RD_ATOMIC)
		ours->initiator_depth = param->max_rd_atomic;
	if (param->mask & ROVE_QP_MAX_DEST_RD_ATOMIC)
		ours->responder_resources = param->max_dest_rd_atomic;
	if (param->mask & ROVE_QP_TIMEOUT)
		ours->ack_timeout = param->timeout;
	if (param->mask & ROVE_QP_RNR_RETRY)
		ours->rnr_retry_count = param->rnr_retry;
}

static int
choose_path(struct rove_cm_id *id, const struct rove_cm_param *param)
{
	const struct rv_host *host = &rv_manager_of(id)->worker->host;
	struct rv_cm_message *ours = &id->base.ours;
	uint32_t most = rv_host_path_mtu(host, rv_is_ipv6(&ours->destination));
	uint32_t mtu = param->path_mtu ?: rv_route_path_mtu(&id->route);
	bool changed = ours->traffic_class != param->traffic_class || ours->sl != param->sl ||
		       ours->flow_label != param->flow_label;
	int ret;

	if (!rte_is_power_of_2(mtu) || mtu < RV_MIN_MTU || mtu > most)
		return rv_fail(EINVAL, "path_mtu is %u; on %s it is a power of two from 256 to %u",
			       mtu, host->name, most);
	ours->mtu = rte_bsf32(mtu / RV_CM_MTU_UNIT);
	ours->traffic_class = param->traffic_class;
	ours->sl = param->sl;
	ours->flow_label = param->flow_label;
	ret = changed ? rv_manager_route(id) : 0;
	ours->hop_limit = id->route.hop.hop_limit;
	return ret;
}

int
rove_cm_connect(struct rove_cm_id *id, const struct rove_cm_param *theirs)
{
	RV_CONTROL_CALL(rv_manager_of(id)->worker, rove_cm_connect, id, theirs);
	struct rv_cm_message *ours = &id->base.ours;
	struct rove_cm_param param = {0};
	int ret;

	if (id->base.state != RV_CM_IDLE)
		return rv_fail(EINVAL,
			       "an ID connects only once, and never listens too: create another");
	if (id->base.qp_type == ROVE_QPT_XRC_RECV)
		return rv_fail(EINVAL, "an XRC target only accepts: connect from the XRC_SEND end");
	if (!id->resolved)
		return rv_fail(EDESTADDRREQ, "the ID has no peer: call rove_cm_resolve() first");
	ret = read_param(id, theirs, id->base.datagram ? RV_CM_SIDR_REQ : RV_CM_REQ, &param);
	if (ret == 0)
		ret = choose_path(id, &param);
	if (ret < 0)
		return ret;
	ours->initiator_depth = ours->responder_resources = RV_CM_DEFAULT_DEPTH;
	ours->ack_timeout = RV_CM_DEFAULT_ACK_TIMEOUT;
	ours->retry_count =
		param.mask & ROVE_QP_RETRY_CNT ? param.retry_cnt : RV_CM_DEFAULT_RETRIES;
	apply_param(id, &param);
	rv_worker_read_clock(rv_manager_of(id)->worker);
	id->base.listener_due = id->base.cm->ctx->now +
				rv_ticks(id->base.cm->ctx, param.listener_wait_ms * NS_PER_MS);
	return run(id, rv_cm_connect);
}

/*
 * The peer can end a handshake at any time, so a wrong state is not always the program's mistake.
 */
static int
explain_state(const struct rove_cm_id *id, const char *verb)
{
	if (rv_cm_is_over(&id->base) && id->base.status != 0)
		return rv_fail(ECONNRESET, "cannot %s: %s", verb, rove_cm_error(id));
	return rv_fail(EINVAL, "the ID has nothing to %s", verb);
}

int
rove_cm_accept(struct rove_cm_id *id, const struct rove_cm_param *theirs)
{
	RV_CONTROL_CALL(rv_manager_of(id)->worker, rove_cm_accept, id, theirs);
	struct rv_cm_message *ours = &id->base.ours;
	struct rove_cm_param param = {0};
	int ret;

	if (id->base.state != RV_CM_REQ_RECEIVED)
		return explain_state(id, "accept");
	rv_worker_read_clock(rv_manager_of(id)->worker);
	ret = read_param(id, theirs, id->base.datagram ? RV_CM_SIDR_REP : RV_CM_REP, &param);
	if (ret == 0 && !id->base.datagram)
		ret = rv_manager_route(id);
	if (ret < 0)
		return ret;
	apply_param(id, &param);
	ours->qkey = id->base.datagram && id->qp != NULL ? id->qp->ud.qkey : ROVE_CM_QKEY;
	ours->responder_resources = RTE_MIN(ours->responder_resources, RV_MAX_RD_ATOMIC);
	ours->initiator_depth = RTE_MIN(ours->initiator_depth, RV_MAX_RD_ATOMIC);
	if (!rv_cm_follows_linux(&id->base))
		ours->initiator_depth =
			RTE_MIN(ours->initiator_depth, id->base.theirs.responder_resources);
	if (id->qp != NULL && !id->base.datagram)
		ret = rv_manager_start_qp(id);
	return ret ?: run(id, rv_cm_accept);
}

static int
reject(struct rove_cm_id *id, enum rv_cm_reason reason, const void *data, uint32_t len)
{
	struct rv_cm_id *base = &id->base;
	int ret = check_private_data(base->datagram ? RV_CM_SIDR_REP : RV_CM_REJ, data, len);
	bool received = base->state == RV_CM_REQ_RECEIVED || base->state == RV_CM_REP_RECEIVED;
	bool sent = base->state == RV_CM_REQ_SENT || base->state == RV_CM_REP_SENT;

	if (ret < 0)
		return ret;
	if (!received && !(sent && !base->datagram && rv_cm_follows_linux(base)))
		return explain_state(id, "reject");
	set_private_data(&base->ours, data, len);
	rv_worker_read_clock(rv_manager_of(id)->worker);
	rv_cm_reject(base, reason);
	rv_manager_settle(rv_manager_of(id));
	return 0;
}

int
rove_cm_reject(struct rove_cm_id *id, const void *data, uint32_t len)
{
	RV_CONTROL_CALL(rv_manager_of(id)->worker, rove_cm_reject, id, data, len);
	return reject(id, RV_REJ_CONSUMER, data, len);
}

int
rove_cm_reject_ece(struct rove_cm_id *id, const void *data, uint32_t len)
{
	RV_CONTROL_CALL(rv_manager_of(id)->worker, rove_cm_reject_ece, id, data, len);
	return reject(id, RV_REJ_VENDOR_OPTION, data, len);
}

int
rove_cm_establish(struct rove_cm_id *id)
{
	RV_CONTROL_CALL(rv_manager_of(id)->worker, rove_cm_establish, id);
	if (id->base.connected)
		return rv_fail(EISCONN, "the connection has been established already");
	if (id->base.state != RV_CM_REP_RECEIVED && id->base.state != RV_CM_REP_SENT)
		return explain_state(id, "establish");
	return run(id, rv_cm_establish);
}

int
rove_cm_disconnect(struct rove_cm_id *id)
{
	RV_CONTROL_CALL(rv_manager_of(id)->worker, rove_cm_disconnect, id);
	if (id->base.state <= RV_CM_LISTENING)
		return rv_fail(ENOTCONN, "the ID has no connection to end");
	return run(id, rv_cm_disconnect);
}

int
rove_cm_set_keepalive(struct rove_cm_id *id, uint32_t interval_ms)
{
	RV_CONTROL_CALL(rv_manager_of(id)->worker, rove_cm_set_keepalive, id, interval_ms);
	if (id->base.datagram)
		return rv_fail(EINVAL, "a UD ID has no connection to keep alive");
	if (rv_transports[id->base.qp_type]->send_keepalive == NULL)
		return rv_fail(EINVAL, "only an RC or XRC_SEND QP can send keepalives");
	id->keepalive = (struct rv_keepalive){
		.interval = rv_ticks(id->base.cm->ctx, interval_ms * NS_PER_MS)};
	return run(id, rv_cm_touch);
}

static int
take_event(struct rv_events *events, struct rove_cm_queue *queue, struct rove_cm_event *event)
{
	if (!rv_cm_next_event(events, event))
		return 0;
	if (event->type == ROVE_CM_EVENT_CONNECT_REQUEST)
		hold(event->id, queue);
	return 1;
}

int
rove_cm_poll(struct rove_device *device, struct rove_cm_event *event)
{
	RV_CONTROL_CALL(&device->worker, rove_cm_poll, device, event);
	struct rv_manager *manager = device->worker.manager;

	return manager != NULL ? take_event(&manager->cm.events, NULL, event) : 0;
}

int
rove_cm_fd(struct rove_device *device)
{
	RV_CONTROL_CALL(&device->worker, rove_cm_fd, device);
	struct rv_manager *manager = rv_manager_get(&device->worker);

	return manager != NULL ? rv_events_fd(&manager->cm.events) : -ENOMEM;
}

int
rove_cm_queue_create(struct rove_device *device, struct rove_cm_queue **result)
{
	RV_REQUIRE(device, "the device");
	RV_REQUIRE_RESULT(result);
	struct rove_cm_queue *queue;
	int ret = rv_host_check_open(&device->worker.host);

	if (ret < 0)
		return ret;
	queue = rv_alloc(device->worker.host.heap, sizeof(*queue), "an event queue");
	if (queue == NULL)
		return -ENOMEM;
	rv_events_init(&queue->events);
	queue->worker = &device->worker;
	device->worker.device->users++;
	*result = queue;
	return 0;
}

int
rove_cm_queue_destroy(struct rove_cm_queue *queue)
{
	RV_REQUIRE(queue, "the event queue");
	RV_CONTROL_CALL(queue->worker, rove_cm_queue_destroy, queue);
	if (queue->id_count > 0)
		return rv_fail(EBUSY, "%u connection IDs still use the event queue",
			       queue->id_count);
	queue->worker->device->users--;
	rv_free(queue);
	return 0;
}

int
rove_cm_queue_poll(struct rove_cm_queue *queue, struct rove_cm_event *event)
{
	return !TAILQ_EMPTY(&queue->events.sources) && take_event(&queue->events, queue, event);
}
