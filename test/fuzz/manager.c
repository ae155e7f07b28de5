/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Fuzzes the connection manager: a program makes any call on any ID, while its peer sends messages
 * that nearly fit, or returns the device's own, so that whole handshakes take place.
 */

#include "worker/cm/manager.h"
#include "rails.h"
#include "stage.h"

#define SLOTS 6
#define PORTS 2
#define BACKLOG 3
#define MAX_STEPS 200
#define SECOND UINT64_C(1000000000)
#define SEEN(type) (1u << ROVE_CM_EVENT_##type)

static struct slot {
	struct rove_cm_id *id;
	struct rove_qp *qp;
	uint32_t seen;
} slots[SLOTS];

static struct rove_pd *pd;
static struct rove_cq *cq;
static const uint8_t private_data[256];

static void
empty(struct slot *slot)
{
	if (slot->id != NULL)
		MUST(rove_cm_destroy(slot->id));
	if (slot->qp != NULL)
		MUST(rove_qp_destroy(slot->qp));
	*slot = (struct slot){0};
}

static const struct sockaddr *
take_address(enum place usual)
{
	static struct sockaddr_in6 address = {.sin6_family = AF_INET6};

	address.sin6_port = htons(1 + take_below(PORTS));
	address.sin6_addr = stage_address(take_rarely(8) ? take_below(PLACES) : usual, take(1) & 1);
	if (usual == HERE && !take_rarely(4))
		address.sin6_addr = in6addr_any;
	return (struct sockaddr *)&address;
}

static void
create(struct slot *slot)
{
	struct rove_cm_id_attr attr = {
		sizeof(attr), take_rarely(4) ? take_below(RTE_DIM(rv_transports)) : ROVE_QPT_RC,
		ROVE_CM_PS_IB, .context = slot};

	empty(slot);
	MUST(rove_cm_create(stage.device, &attr, &slot->id));
}

static struct rove_cm_param *
prepare(struct slot *slot)
{
	static struct rove_cm_param param;
	/* An XRC target is not attached: the program gives a QP's number. */
	uint32_t type =
		slot->id->base.qp_type != ROVE_QPT_XRC_RECV ? slot->id->base.qp_type : ROVE_QPT_RC;

	if (slot->qp == NULL)
		slot->qp = QP_CREATE(pd, cq, .max_send_wr = 1, .type = type);
	if (!take_rarely(4))
		rove_cm_attach(slot->id, slot->qp);
	param = (struct rove_cm_param){sizeof(param), private_data, take(1),
				       .qp_num = rove_qp_num(slot->qp)};
	param.timeout_ms = take(1);
	return &param;
}

static void
inspect(const struct slot *slot)
{
	struct rove_qp_attr attr = {sizeof(attr), .state = take_below(ROVE_QPS_ERR)};
	struct rove_cm_info info = {.size = sizeof(info)};
	uint32_t mask;

	MUST(rove_cm_query(slot->id, &info));
	RULE(info.private_data_len <= RV_CM_MAX_PRIVATE_DATA, "there is too much private data");
	rove_cm_error(slot->id);
	if (rove_cm_qp_attr(slot->id, &attr, &mask) == 0 && slot->qp != NULL)
		rove_qp_modify(slot->qp, &attr, mask);
}

/* Any of these may be refused. */
static void
call(struct slot *slot)
{
	if (slot->id == NULL)
		create(slot);
	switch (take_below(9)) {
	case 0:
		rove_cm_bind(slot->id, take_address(HERE));
		rove_cm_listen(slot->id, BACKLOG);
		break;
	case 1:
		rove_cm_resolve(slot->id, take_address(PEER));
		rove_cm_connect(slot->id, prepare(slot));
		break;
	case 2:
		rove_cm_accept(slot->id, prepare(slot));
		break;
	case 3:
		rove_cm_reject(slot->id, private_data, take(1));
		break;
	case 4:
		rove_cm_establish(slot->id);
		break;
	case 5:
		rove_cm_disconnect(slot->id);
		break;
	case 6:
		inspect(slot);
		break;
	case 7:
		if (slot->qp != NULL)
			MUST(rove_qp_destroy(slot->qp));
		slot->qp = NULL;
		break;
	default:
		empty(slot);
	}
}

/* A request takes a free slot, or is destroyed. */
static bool
take_event(void)
{
	const uint32_t endings =
		SEEN(CONNECT_ERROR) | SEEN(UNREACHABLE) | SEEN(REJECTED) | SEEN(DISCONNECTED);
	struct rove_cm_event event;
	struct slot *slot = slots;

	if (rove_cm_poll(stage.device, &event) == 0)
		return false;
	if (event.type == ROVE_CM_EVENT_CONNECT_REQUEST) {
		RULE(event.listener == ((struct slot *)event.context)->id, "the listener is gone");
		while (slot < slots + SLOTS && slot->id != NULL)
			slot++;
		if (slot == slots + SLOTS)
			return rove_cm_destroy(event.id) == 0;
		rove_cm_set_context(slot->id = event.id, slot);
	} else {
		slot = event.context;
	}
	RULE(slot->id == event.id, "an event has outlived its ID");
	RULE(slot->seen < 1u << event.type &&
		     (!(slot->seen & endings) || event.type == ROVE_CM_EVENT_TIMEWAIT_EXIT),
	     "event %u follows the events %#x", event.type, slot->seen);
	RULE(event.status == 0 || rove_cm_error(event.id) != NULL, "a failure has no explanation");
	slot->seen |= 1u << event.type;
	return true;
}

static uint8_t *
mad_of(struct frame *frame)
{
	return frame->data + frame->len - sizeof(uint32_t) - RV_MAD_LEN;
}

static void
send_message(const struct slot *to)
{
	static const uint8_t deth[RV_DETH_LEN] = {0x80, 1, 0, 0, 0, 0, 0, RV_MAD_QPN};
	const struct rv_cm_id *id = to->id != NULL ? &to->id->base : NULL;
	bool ipv6 = take(1) & 1;
	struct rv_cm_message message = {
		.service = ROVE_CM_PS_IB << 16,
		.source = stage_address(PEER, ipv6),
		.destination = stage_address(HERE, ipv6),
		.receiver = id != NULL ? id->ours.sender : 0,
		.ip_version = ipv6 ? 6 : 4,
		.mtu = 1,
	};
	struct frame frame;
	uint8_t *mad;

	message.type = RV_CM_REQ + take_below(RV_CM_SIDR_REP - RV_CM_REQ + 1);
	message.service += 1 + take_below(PORTS);
	message.sender = id != NULL && take(1) % 2 ? id->ours.receiver : 1 + take_below(4);
	message.qpn = id != NULL && message.type == RV_CM_DREQ ? id->own_qpn : 2 + take_below(4);
	message.reason = take_below(32);
	stage_roce(&frame, HERE, ipv6,
		   (struct rv_head){RV_UD_SEND_ONLY, .qpn = RV_MAD_QPN, .payload_len = RV_MAD_LEN},
		   deth);
	mad = mad_of(&frame);
	rv_cm_encode(mad, &message);
	for (unsigned int i = take_below(4); i > 0; i--)
		take_bytes(mad + take(1), 1);
	if (take_rarely(8))
		rails_divert(&frame, ipv6);
	if (take_rarely(8))
		frame_damage(&frame);
	frame_fix(&frame, FIX_ALL);
	stage_give(&frame);
}

static void
return_frame(void)
{
	struct frame *frame = stage_take();
	struct rv_cm_message message;
	uint8_t *mad;

	if (frame == NULL || frame->len < sizeof(uint32_t) + RV_MAD_LEN)
		return;
	mad = mad_of(frame);
	if (rv_cm_decode(mad, &message)) {
		struct in6_addr source = message.source;

		message.source = message.destination;
		message.destination = source;
		rv_cm_encode(mad, &message);
	}
	frame_reflect(frame);
	frame_fix(frame, FIX_ALL);
	for (unsigned int copies = take_rarely(4) ? take_below(3) : 1; copies > 0; copies--)
		stage_give(frame);
}

static void
step(void)
{
	struct slot *slot = TAKE_FROM(slots);
	unsigned int kind = take_below(14);
	struct frame frame;

	if (kind < 4) {
		call(slot);
	} else if (kind < 7) {
		send_message(slot);
	} else if (kind < 9) {
		return_frame();
	} else if (kind == 9) {
		stage_discovery(&frame, take(1) & 1, false);
		stage_give(&frame);
	} else if (kind == 10) {
		stage.now += UINT64_C(1) << take_below(36);
	} else if (kind < 13) {
		rails_probe(take(1) & 1);
	} else {
		stage.room = take_rarely(2) ? take_below(3) : UINT32_MAX;
	}
	if (!take_rarely(4))
		stage_poll();
	while (!take_rarely(4) && take_event())
		;
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct rv_manager *manager;

	input_start(data, size);
	stage_open(0);
	MUST(rove_pd_create(stage.device, &pd));
	cq = cq_create(stage.device, 1);
	for (int i = 0; i < MAX_STEPS && input_left(); i++)
		step();

	for (struct slot *slot = slots; slot < slots + SLOTS; slot++)
		empty(slot);
	RULE(!take_event(), "an event has outlived every ID");
	/* What has arrived, then the repeats of a disconnect, then the time-wait. */
	for (int i = 0; i < 3 + MAX_STEPS / RV_BURST; i++, stage.now += 100 * SECOND)
		stage_settle();
	manager = stage.device->worker.manager;
	RULE(manager == NULL || manager->cm.id_count == 0, "an ID has outlasted its time-wait");
	MUST(rove_cq_destroy(cq));
	MUST(rove_pd_destroy(pd));
	stage_close();
	return 0;
}
