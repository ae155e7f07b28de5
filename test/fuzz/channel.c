/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A listener of channels, whose peer is a QP on the same device. The peer sends nearly valid
 * hellos, records and credit. The program must get exactly the messages that a plain parser finds
 * in the stream, and a second, honest channel must not notice.
 */

#include "stage.h"

#define PORT 7471
#define WINDOW 1024
#define MAX_MESSAGE 3000
#define MAX_STEPS 100
#define MAX_SEND 700
#define RECEIVES 256
#define SECOND UINT64_C(1000000000)

static struct resources own;
static struct rove_channel_group *group;
static struct rove_channel *honest, *honest_end, *channel;
static struct rove_cm_id *id;
static struct rove_qp *qp;
static struct sockaddr_in address;
static uint64_t session;
static uint32_t attempt;
static bool connected, ended;
static uint8_t memory[4096];

/* What the peer has composed, has sent, and the program has received. */
static struct {
	uint8_t bytes[MAX_STEPS * (MAX_SEND + 2 * MAX_MESSAGE)];
	uint32_t composed, sent, parsed;
} stream;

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
	channel = channel ?: event->channel;
	if (event->channel != channel)
		MUST(rove_channel_close(event->channel));
	else
		ended |= event->type == ROVE_CHANNEL_CLOSED;
}

/* Every step of a handshake takes a round. The group's timers run once. */
static void
settle(void)
{
	struct rove_channel_event event;
	struct rove_cm_event cm_event;
	struct rove_wc wc;

	stage.now += SECOND / 100;
	for (int round = 0; round < 4; round++) {
		stage_settle();
		while (rove_channel_group_poll(group, &event, 1) == 1)
			take_event(&event);
		while (rove_cm_poll(stage.device, &cm_event) == 1)
			connected = cm_event.type == ROVE_CM_EVENT_ESTABLISHED;
		while (rove_cq_poll(own.cq, &wc, 1) == 1)
			;
	}
}

static void
hang_up(void)
{
	if (id != NULL)
		MUST(rove_cm_destroy(id) ?: rove_qp_destroy(qp));
	id = NULL;
	connected = false;
}

static void
call(void)
{
	struct rove_sge sge = {(uintptr_t)memory, sizeof(memory), rove_mr_lkey(own.mr)};
	uint32_t hello[10] = {htonl(0x52436831), htonl(channel != NULL)};
	struct rove_cm_info info = {.size = sizeof(info)};
	bool first = channel == NULL;
	uint32_t received;

	hello[3] = htonl(first ? take_around(1) : 1);
	hello[5] = htonl(take_around(0));
	hello[6] = htonl(take_around(WINDOW));
	hello[7] = htonl(take_around(MAX_MESSAGE));
	hello[8] = htonl(take_around(++attempt));
	if (take_rarely(8))
		((uint8_t *)hello)[take_below(sizeof(hello))] = take(1);
	hang_up();
	qp = QP_CREATE(own.pd, own.cq, .max_send_wr = 1, .max_recv_wr = RECEIVES, .max_send_sge = 1,
		       .max_recv_sge = 1, .max_inline_data = MAX_SEND);
	MUST(rove_cm_create(stage.device, NULL, &id));
	MUST(rove_cm_resolve(id, (struct sockaddr *)&address) ?: rove_cm_attach(id, qp));
	for (int i = 0; i < RECEIVES; i++)
		MUST(rove_post_recv(qp, &(struct rove_recv_wr){.sg_list = &sge, .num_sge = 1}, 1));
	MUST(rove_cm_connect(id, ATTR(rove_cm_param, hello, .private_data_len = sizeof(hello))));
	settle();

	/* Only the session that the program follows may go on. */
	if (first)
		memcpy(&session, &hello[2], sizeof(session));
	if (!connected || ended || memcmp(&session, &hello[2], sizeof(session)) != 0) {
		hang_up();
		return;
	}
	MUST(rove_cm_query(id, &info));
	memcpy(&received, info.private_data + 20, sizeof(received));
	RULE(ntohl(received) == stream.sent, "the reply says %u bytes, and %u were sent",
	     ntohl(received), stream.sent);
}

/* A header that promises more than the limit gets no more than that. */
static void
compose(void)
{
	uint32_t length = take_around(take_rarely(4) ? take_below(MAX_MESSAGE + 1) : take(1));
	uint32_t header = htonl(length);

	memcpy(stream.bytes + stream.composed, &header, sizeof(header));
	stream.composed += sizeof(header);
	for (uint32_t i = 0; i < RTE_MIN(length, (uint32_t)MAX_MESSAGE); i++, stream.composed++)
		stream.bytes[stream.composed] = stream.composed * 31 >> 3;
}

static void
send_some(void)
{
	struct rove_sge sge = {(uintptr_t)stream.bytes + stream.sent, take_below(MAX_SEND), 0};
	struct rove_send_wr wr = {.sg_list = &sge, .num_sge = 1, .flags = ROVE_SEND_INLINE};

	while (stream.composed < stream.sent + sge.length)
		compose();
	wr.opcode = take_rarely(4) ? ROVE_WR_SEND_WITH_IMM : ROVE_WR_SEND;
	wr.imm_data = htonl(take_around(stream.sent));
	if (rove_post_send(qp, &wr, 1) == 1)
		stream.sent += sge.length;
}

/* The length of the next message if the peer has sent all of it, or else -1. */
static int
next_length(void)
{
	uint32_t left = stream.sent - stream.parsed, header;

	memcpy(&header, stream.bytes + stream.parsed, sizeof(header));
	if (left < sizeof(header) || ntohl(header) > left - sizeof(header))
		return -1;
	return ntohl(header);
}

/* The message is echoed if there is room, so that the peer's credit matters. */
static void
receive(void)
{
	static uint8_t bytes[MAX_MESSAGE];
	struct iovec message = {bytes, sizeof(bytes)};
	int length = next_length();

	if (rove_channel_receive(channel, &message, 1) != 1) {
		RULE(length < 0 || ended, "a whole message of %d bytes is withheld", length);
		return;
	}
	RULE((int)message.iov_len == length &&
		     memcmp(bytes, stream.bytes + stream.parsed + 4, length) == 0,
	     "the message at offset %u is wrong", stream.parsed);
	stream.parsed += 4 + length;
	rove_channel_send(channel, &message, 1);
}

static void
check_honest_channel(void)
{
	uint8_t bytes[MAX_MESSAGE] = {1, [MAX_MESSAGE - 1] = 2}, copy[MAX_MESSAGE];

	MUST(rove_channel_send(honest, &(struct iovec){bytes, sizeof(bytes)}, 1));
	settle();
	MUST(rove_channel_receive(honest_end, &(struct iovec){copy, sizeof(copy)}, 1));
	RULE(memcmp(bytes, copy, sizeof(bytes)) == 0, "the honest channel's message is wrong");
}

static void
open_group(void)
{
	own = resources_create(stage.device, 4 * RECEIVES, memory, sizeof(memory),
			       ROVE_ACCESS_LOCAL_WRITE);
	address = (struct sockaddr_in){
		AF_INET, htons(PORT), {stage_address(HERE, false).s6_addr32[3]}, {0}};
	MUST(rove_channel_group_create(stage.device,
				       ATTR(rove_channel_group_attr, .max_message = MAX_MESSAGE,
					    .window = WINDOW, .resume_ms = UINT32_MAX),
				       &group));
	MUST(rove_channel_listen(group, (struct sockaddr *)&address, NULL));
	MUST(rove_channel_connect(group, (struct sockaddr *)&address, NULL, &honest));
	honest_end = channel = NULL;
	stream.composed = stream.sent = stream.parsed = attempt = 0;
	ended = false;
	settle();
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	input_start(data, size);
	stage_open(0);
	open_group();
	for (int i = 0; i < MAX_STEPS && input_left(); i++) {
		unsigned int kind = take_below(16);

		if (kind >= 9 && channel != NULL)
			receive();
		else if (kind == 8 || !connected)
			call();
		else
			send_some();
		settle();
	}
	check_honest_channel();

	hang_up();
	MUST(rove_channel_group_destroy(group));
	resources_destroy(&own);
	for (int i = 0; i < 3 + 2 * MAX_STEPS / RV_BURST; i++, stage.now += 100 * SECOND)
		stage_settle();
	stage_close();
	return 0;
}
