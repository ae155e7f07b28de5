/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A plain channel, accepted or connecting, whose peer is a QP on the same device. The peer sends
 * nearly valid hellos and any requests. Sessions must resume as doc/channel.md says, each end must
 * get the other's messages once and in order, and a second, honest channel must not notice.
 */

#include "pool.h"
#include "stage.h"

#define HONEST_PORT 7471
#define PEER_PORT 7472
#define TAG 0x45746831
#define MAX_MESSAGE 6000
#define DEPTH 4
#define MAX_STEPS 100
#define MAX_MESSAGES 1024
#define MS UINT64_C(1000000)

struct hello {
	rte_be32_t tag, received;
	rte_be64_t session;
	rte_be32_t greeting, limit;
};

struct connection {
	struct rove_cm_id *id;
	struct rove_qp *qp;
	bool established;
	bool foreign; /* the peer has answered with another tag */
};

/* Message number N of either direction is the start of `pattern + N`. */
static struct {
	uint8_t pattern[MAX_MESSAGES + 2 * MAX_MESSAGE];
	uint8_t inbox[DEPTH][MAX_MESSAGE];
} memory;

static struct resources own;
static struct rove_channel_group *group;
static struct rove_channel *honest, *honest_end, *channel;
static struct connection peer, attempt;
static uint32_t receives_posted;

/* What a correct channel would hold. Messages are numbered across sessions. */
static struct model {
	bool closed; /* by the program, after which only the sanitizers judge the channel */
	bool ended;
	rte_be64_t session;
	struct {
		uint32_t lengths[MAX_MESSAGES];
		uint32_t first;		    /* of the session */
		uint32_t due, sent, queued; /* due <= sent <= queued; the peer lacks `due` */
	} out;
	struct {
		uint32_t lengths[MAX_MESSAGES], numbers[MAX_MESSAGES];
		uint32_t posted, arrived, taken;
		uint32_t first; /* `arrived` when the session began */
	} in;
} model;

static struct sockaddr_in
address_of(uint16_t port)
{
	return (struct sockaddr_in){
		AF_INET, htons(port), {stage_address(HERE, false).s6_addr32[3]}, {0}};
}

/* The number of the first message that the channel keeps for the peer. */
static uint32_t
first_unconfirmed(void)
{
	struct rove_channel_info info = {.size = sizeof(info)};

	MUST(rove_channel_query(channel, &info));
	return info.sent - info.unconfirmed;
}

static bool
is_followed(void)
{
	return channel != NULL && !model.ended;
}

static bool
may_resume(const struct hello *hello)
{
	uint32_t due = model.out.first + ntohl(hello->received);

	return is_followed() && ntohl(hello->tag) == TAG && hello->session != 0 &&
	       hello->session == model.session && due >= first_unconfirmed() &&
	       due <= model.out.sent;
}

static void
agree(const struct hello *peers, bool resumes, rte_be64_t session)
{
	if (!resumes) {
		model.session = session;
		model.out.first = model.out.queued;
		model.in.first = model.in.arrived;
	}
	model.out.due = model.out.first + (resumes ? ntohl(peers->received) : 0);
	model.out.sent = model.out.queued;
}

static struct hello
compose_hello(rte_be64_t session)
{
	struct hello hello = {.tag = htonl(take_around(TAG)), .greeting = take(1)};

	hello.session = take_rarely(8) ? take(1) : session;
	hello.received = htonl(take_around(model.out.due - model.out.first + take_rarely(4)));
	hello.limit = htonl(take_around(MAX_MESSAGE));
	return hello;
}

/* Takes the channel's own hello, and checks its count of messages. */
static struct hello
read_hello(struct rove_cm_id *id)
{
	struct rove_cm_info info = {.size = sizeof(info)};
	struct hello hello;
	uint32_t count;

	MUST(rove_cm_query(id, &info));
	memcpy(&hello, info.private_data, sizeof(hello));
	count = hello.session == model.session ? model.in.arrived - model.in.first : 0;
	RULE(!is_followed() || ntohl(hello.received) == count,
	     "the hello says %u messages, and %u have arrived", ntohl(hello.received), count);
	return hello;
}

static void
hang_up(struct connection *connection)
{
	if (connection->id != NULL)
		MUST(rove_cm_destroy(connection->id) ?: rove_qp_destroy(connection->qp));
	*connection = (struct connection){0};
}

static void
attach_qp(struct connection *connection)
{
	connection->qp = QP_CREATE(own.pd, own.cq, .max_send_wr = 2 * DEPTH, .max_recv_wr = DEPTH,
				   .max_send_sge = 1, .max_recv_sge = 1);
	MUST(rove_cm_attach(connection->id, connection->qp));
}

static void
post_receive(void)
{
	uint32_t slot = receives_posted % DEPTH;
	struct rove_sge sge = {(uintptr_t)memory.inbox[slot],
			       RTE_MIN(take_around(MAX_MESSAGE), (uint64_t)MAX_MESSAGE),
			       rove_mr_lkey(own.mr)};
	struct rove_recv_wr wr = {.wr_id = slot, .sg_list = &sge, .num_sge = 1};

	receives_posted += rove_post_recv(peer.qp, &wr, 1) == 1;
}

static uint32_t
take_length(void)
{
	return take_around(take_rarely(4) ? take_below(MAX_MESSAGE + 1) : take(1) / 2) %
	       (2 * MAX_MESSAGE);
}

/* Only a SEND is a message. Any other request is empty, so that it needs no key. */
static void
post_request(void)
{
	static const uint8_t others[] = {ROVE_WR_SEND_WITH_IMM, ROVE_WR_SEND_WITH_INV,
					 ROVE_WR_RDMA_WRITE, ROVE_WR_RDMA_WRITE_WITH_IMM,
					 ROVE_WR_RDMA_READ};
	uint32_t number = model.in.posted % MAX_MESSAGES;
	struct rove_sge sge = {(uintptr_t)memory.pattern + number, take_length(),
			       rove_mr_lkey(own.mr)};
	struct rove_send_wr wr = {.wr_id = number, .sg_list = &sge, .flags = ROVE_SEND_SIGNALED};

	wr.opcode = take_rarely(8) ? *TAKE_FROM(others) : ROVE_WR_SEND;
	wr.num_sge = wr.opcode == ROVE_WR_SEND || wr.opcode == ROVE_WR_SEND_WITH_IMM ||
		     wr.opcode == ROVE_WR_SEND_WITH_INV;
	if (model.in.posted < MAX_MESSAGES && rove_post_send(peer.qp, &wr, 1) == 1)
		model.in.lengths[model.in.posted++] = sge.length;
}

/* The peer as a listener. What it sends at once reaches the channel before the reply is read. */
static void
answer(struct rove_cm_id *id)
{
	struct hello theirs = read_hello(id), ours = compose_hello(theirs.session ?: 1);

	RULE(!is_followed() || theirs.session == model.session, "the request has another session");
	if (take_rarely(8)) {
		uint32_t rejection[2] = {htonl(0x52436831), htonl(take(1))};

		MUST(rove_cm_reject(id, rejection, sizeof(rejection)) ?: rove_cm_destroy(id));
		return;
	}
	hang_up(&peer);
	peer = (struct connection){.id = id, .foreign = ntohl(ours.tag) != TAG};
	attach_qp(&peer);
	MUST(rove_cm_accept(id, ATTR(rove_cm_param, &ours, .private_data_len = sizeof(ours))));
	if (!peer.foreign)
		agree(&ours, may_resume(&ours), ours.session);
	if (take_rarely(2))
		post_request();
}

static void
take_completion(const struct rove_wc *wc)
{
	uint32_t number = model.out.due;

	if (wc->status != ROVE_WC_SUCCESS || peer.foreign || model.closed)
		return;
	if (wc->opcode == ROVE_WC_SEND)
		model.in.numbers[model.in.arrived++] = wc->wr_id;
	if (wc->opcode != ROVE_WC_RECV)
		return;
	RULE(number < model.out.queued && wc->byte_len == model.out.lengths[number] &&
		     memcmp(memory.inbox[wc->wr_id], memory.pattern + number, wc->byte_len) == 0,
	     "the peer has got something else than message %u", number);
	model.out.due++;
}

static void
take_cm_event(const struct rove_cm_event *event)
{
	struct connection *connection = event->id == attempt.id ? &attempt : &peer;

	if (event->type == ROVE_CM_EVENT_CONNECT_REQUEST)
		answer(event->id);
	else
		connection->established = event->type == ROVE_CM_EVENT_ESTABLISHED;
}

static void
take_event(const struct rove_channel_event *event)
{
	if (honest_end == NULL && event->channel != honest)
		honest_end = event->channel;
	if (event->channel == honest || event->channel == honest_end) {
		RULE(event->type <= ROVE_CHANNEL_UP, "the honest channel has had event %u",
		     event->type);
		return;
	}
	if (model.closed) {
		MUST(rove_channel_close(event->channel));
		return;
	}
	channel = channel ?: event->channel;
	RULE(event->channel == channel, "the group has more channels than its limit");
	model.ended |= event->type == ROVE_CHANNEL_CLOSED;
	if (event->type >= ROVE_CHANNEL_RESET)
		RULE(event->first_unconfirmed + event->unconfirmed == model.out.queued,
		     "event %u leaves out unconfirmed messages", event->type);
}

/* Every step of a handshake takes a round. */
static void
settle(void)
{
	struct rove_channel_event event;
	struct rove_cm_event cm_event;
	struct rove_wc wc;

	for (int round = 0; round < 4; round++) {
		stage_settle();
		while (rove_channel_group_poll(group, &event, 1) == 1)
			take_event(&event);
		while (rove_cq_poll(own.cq, &wc, 1) == 1)
			take_completion(&wc);
		while (rove_cm_poll(stage.device, &cm_event) == 1)
			take_cm_event(&cm_event);
	}
}

/* The peer as a client. It may keep its old connection until it has the new one. */
static void
call(void)
{
	struct sockaddr_in address = address_of(HONEST_PORT);
	struct hello ours = compose_hello(model.session), theirs;
	bool resumes = may_resume(&ours);

	if (!take_rarely(4))
		hang_up(&peer);
	MUST(rove_cm_create(stage.device, NULL, &attempt.id));
	MUST(rove_cm_resolve(attempt.id, (struct sockaddr *)&address));
	attach_qp(&attempt);
	MUST(rove_cm_connect(attempt.id,
			     ATTR(rove_cm_param, &ours, .private_data_len = sizeof(ours))));
	settle();
	if (!attempt.established) {
		RULE(!resumes || !is_followed(), "a request that can resume is refused");
		hang_up(&attempt);
		return;
	}
	RULE(ntohl(ours.tag) == TAG, "a request with another tag is accepted");
	theirs = read_hello(attempt.id);
	RULE(!is_followed() || resumes == (theirs.session == model.session),
	     "the listener has wrongly %s the session", resumes ? "ended" : "resumed");
	agree(&ours, resumes, theirs.session);
	hang_up(&peer);
	peer = attempt;
	attempt = (struct connection){0};
}

static void
send_message(void)
{
	struct iovec message = {memory.pattern + model.out.queued, take_length()};
	struct rove_channel_info info = {.size = sizeof(info)};

	if (rove_channel_send(channel, &message, 1) != 1)
		return;
	MUST(rove_channel_query(channel, &info));
	RULE(message.iov_len <= info.max_message, "a message beyond the limit is accepted");
	model.out.lengths[model.out.queued++] = message.iov_len;
	if (info.up)
		model.out.sent = model.out.queued;
}

/* Returns false if there is no message. Otherwise it is in `message`. */
static bool
receive_either_way(struct iovec *message)
{
	struct rte_mbuf *chain;
	const void *bytes;

	if (take_rarely(2))
		return rove_channel_receive(channel, message, 1) == 1;
	if (rove_channel_receive_mbufs(channel, &chain, 1) != 1)
		return false;
	RULE(chain->pkt_len <= message->iov_len, "a message is beyond the limit");
	message->iov_len = chain->pkt_len;
	bytes = rte_pktmbuf_read(chain, 0, chain->pkt_len, message->iov_base);
	memmove(message->iov_base, bytes, chain->pkt_len);
	rte_pktmbuf_free(chain);
	return true;
}

static void
receive_message(void)
{
	static uint8_t bytes[MAX_MESSAGE];
	struct iovec message = {bytes, sizeof(bytes)};
	bool is_due = model.in.taken < model.in.arrived;
	uint32_t number = model.in.numbers[model.in.taken];

	if (!receive_either_way(&message)) {
		RULE(!is_due, "message %u is withheld", number);
		return;
	}
	RULE(is_due, "the program has got a message that no peer of the channel has sent");
	RULE(message.iov_len == model.in.lengths[number] &&
		     memcmp(bytes, memory.pattern + number, message.iov_len) == 0,
	     "the program has got something else than message %u", number);
	model.in.taken++;
}

static void
close_channel(void)
{
	MUST(rove_channel_close(channel));
	channel = NULL;
	model.closed = true;
}

static void
step(bool accepts)
{
	unsigned int kind = take_below(32);

	if (kind < 7 && peer.established)
		post_request();
	else if (kind < 11 && peer.established)
		post_receive();
	else if (kind >= 11 && kind < 17 && channel != NULL)
		send_message();
	else if (kind >= 17 && kind < 23 && channel != NULL)
		receive_message();
	else if (kind == 23)
		pool_limit(take_rarely(2) ? take_below(32) : POOL_SIZE);
	else if (kind == 24 && take_rarely(8) && channel != NULL)
		close_channel();
	else if (kind == 25)
		hang_up(&peer);
	else if (kind < 29 && accepts)
		call();
	else
		stage.now += (10 + take_below(190)) * MS;
	settle();
	if (is_followed())
		RULE(first_unconfirmed() <= model.out.due,
		     "message %u is confirmed and was not sent", model.out.due);
}

static void
check_honest_channel(void)
{
	uint8_t copy[MAX_MESSAGE];

	pool_limit(POOL_SIZE);
	MUST(rove_channel_send(honest, &(struct iovec){memory.pattern, sizeof(copy)}, 1));
	settle();
	MUST(rove_channel_receive(honest_end, &(struct iovec){copy, sizeof(copy)}, 1));
	RULE(memcmp(memory.pattern, copy, sizeof(copy)) == 0,
	     "the honest channel's message is wrong");
}

/* The group has room for the two honest ends and one more. */
static void
open_group(void)
{
	struct sockaddr_in address = address_of(HONEST_PORT);

	if (memory.pattern[1] == 0)
		for (size_t i = 0; i < sizeof(memory.pattern); i++)
			memory.pattern[i] = i * i / 3 + i;
	own = resources_create(stage.device, 16 * DEPTH, &memory, sizeof(memory),
			       ROVE_ACCESS_LOCAL_WRITE);
	MUST(rove_channel_group_create(stage.device,
				       ATTR(rove_channel_group_attr, .pool = pool_get(),
					    .max_message = MAX_MESSAGE, .max_channels = 3,
					    .resume_ms = 500, .retry_ms = 50, .plain_tag = TAG,
					    .plain_sends = DEPTH, .plain_receives = DEPTH),
				       &group));
	MUST(rove_channel_listen(group, (struct sockaddr *)&address, NULL));
	MUST(rove_channel_connect(group, (struct sockaddr *)&address, NULL, &honest));
	honest_end = channel = NULL;
	memset(&model, 0, sizeof(model));
	receives_posted = 0;
	settle();
}

/* Returns the peer's listener. */
static struct rove_cm_id *
connect_to_peer(void)
{
	struct sockaddr_in address = address_of(PEER_PORT);
	struct rove_cm_id *listener;

	MUST(rove_cm_create(stage.device, NULL, &listener));
	MUST(rove_cm_bind(listener, (struct sockaddr *)&address) ?: rove_cm_listen(listener, 0));
	MUST(rove_channel_connect(group, (struct sockaddr *)&address, NULL, &channel));
	settle();
	return listener;
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct rove_cm_id *listener;

	input_start(data, size);
	stage_open(0);
	open_group();
	listener = take_rarely(2) ? connect_to_peer() : NULL;
	for (int i = 0; i < MAX_STEPS && input_left(); i++)
		step(listener == NULL);
	check_honest_channel();

	hang_up(&peer);
	if (listener != NULL)
		MUST(rove_cm_destroy(listener));
	MUST(rove_channel_group_destroy(group));
	resources_destroy(&own);
	RULE(pool_in_use() == 0, "%u mbufs are lost", pool_in_use());
	for (int i = 0; i < 3 + 4 * MAX_STEPS / RV_BURST; i++, stage.now += 100000 * MS)
		stage_settle();
	stage_close();
	return 0;
}
