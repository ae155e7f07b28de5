/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs the echo service and its clients. */

#include "ends.h"

#include <arpa/inet.h>

struct side service, clients;
bool cut;

/* Message N is a part of this that starts at a place of its own. */
static uint8_t source[LONGEST + 4096], arrival[LONGEST];

int
ends_setup(void **state)
{
	for (size_t i = 0; i < sizeof(source); i++)
		source[i] = (i * 2654435761u) >> 11;
	cut = false;
	return pair_setup(state);
}

static void
stop_side(struct side *side)
{
	if (side->group != NULL)
		assert_ok(rove_channel_group_destroy(side->group));
	memset(side, 0, sizeof(*side));
}

int
ends_teardown(void **state)
{
	stop_side(&service);
	stop_side(&clients);
	return pair_teardown(state);
}

void
kill_side(struct side *side)
{
	stop_side(side);
	close_host(side == &service ? A : B);
}

const struct sockaddr *
service_address(void)
{
	static struct sockaddr_in address;

	address =
		(struct sockaddr_in){AF_INET, htons(SERVICE_PORT), {inet_addr("198.18.0.1")}, {0}};
	return (struct sockaddr *)&address;
}

static void
start_side(struct side *side, struct host *host, const char *options,
	   struct rove_channel_group_attr attr)
{
	OPEN(host, .spec = options);
	attr.size = sizeof(attr);
	attr.pool = host->pool;
	assert_ok(rove_channel_group_create(host->device, &attr, &side->group));
}

void
start_service(const char *options, struct rove_channel_group_attr attr)
{
	start_side(&service, A, options, attr);
	assert_int_equal(rove_channel_listen(service.group, service_address(), NULL), SERVICE_PORT);
}

void
start_clients(const char *options, struct rove_channel_group_attr attr)
{
	start_side(&clients, B, options, attr);
}

static struct end *
add_end(struct side *side)
{
	assert_true(side->count < MAX_ENDS);
	return &side->ends[side->count++];
}

struct end *
add_client(uint32_t length, uint64_t to_send)
{
	struct end *end = add_end(&clients);

	*end = (struct end){.length = length, .to_send = to_send};
	assert_ok(rove_channel_connect(clients.group, service_address(), end, &end->channel));
	return end;
}

/* The mixture has lengths on both sides of each boundary: a packet, an mbuf, and the window. */
static struct iovec
message_of(const struct end *end, uint64_t number)
{
	static const uint32_t lengths[] = {0,	 1,	3,     64,    76,   77,	    1020,  1021,
					   2048, 2049,	8191,  8192,  8193, 12500,  16380, 5,
					   7,	 16381, 65536, 65537, 100,  300001, 8192};
	uint32_t length = end->length ?: lengths[number % RTE_DIM(lengths)];

	return (struct iovec){source + (number * 7 + (end - clients.ends)) % 4096, length};
}

static void
check_result(int ret)
{
	if (ret != -EAGAIN && ret != -ENOBUFS && ret != -EPIPE)
		assert_ok(ret);
}

void
run_client(struct end *end)
{
	struct iovec got = {arrival, sizeof(arrival)}, message;
	int ret = 0;

	while (!end->deaf && (ret = rove_channel_receive(end->channel, &got, 1)) == 1) {
		message = message_of(end, end->received++);
		assert_int_equal(got.iov_len, message.iov_len);
		assert_true(memcmp(arrival, message.iov_base, message.iov_len) == 0);
		got.iov_len = sizeof(arrival);
	}
	check_result(ret);
	for (ret = 1; end->sent < end->to_send && ret == 1; end->sent += ret == 1) {
		message = message_of(end, end->sent);
		ret = rove_channel_send(end->channel, &message, 1);
	}
	check_result(ret);
}

void
run_service(struct end *end)
{
	struct rte_mbuf *message;
	int length;

	while (!end->deaf && (length = rove_channel_peek(end->channel)) >= 0 &&
	       rove_channel_check_send(end->channel, length) == 0 &&
	       rove_channel_receive_mbufs(end->channel, &message, 1) == 1) {
		assert_int_equal(message->pkt_len, length);
		rte_mbuf_sanity_check(message, 1);
		assert_int_equal(rove_channel_send_mbufs(end->channel, &message, 1), 1);
		end->received++;
	}
}

struct rove_channel_info
info_of(const struct end *end)
{
	struct rove_channel_info info = {.size = sizeof(info)};

	assert_ok(rove_channel_query(end->channel, &info));
	return info;
}

bool
all_echoed(void)
{
	for (struct end *end = clients.ends; end < clients.ends + clients.count; end++)
		if (!end->deaf && end->received < end->to_send)
			return false;
	return true;
}

static void
take_event(struct side *side, const struct rove_channel_event *event)
{
	struct end *end = event->context;

	if (end == NULL) {
		assert_int_equal(event->type, ROVE_CHANNEL_UP);
		end = add_end(side);
		end->channel = event->channel;
		rove_channel_set_context(end->channel, end);
	}
	assert_int_equal(end->events[ROVE_CHANNEL_CLOSED], 0);
	end->events[event->type]++;
	if (event->type != ROVE_CHANNEL_READY)
		end->last = *event;
	if (side == &service)
		run_service(end);
	else
		run_client(end);
}

static void
poll_side(struct side *side, struct host *host)
{
	struct rove_channel_event events[32];
	struct rte_mbuf **frames;
	int count = side->group != NULL ? rove_channel_group_poll(side->group, events, 32) : 0;

	for (int i = 0; i < count; i++)
		take_event(side, &events[i]);
	host->mute = cut;
	if (cut && host->device != NULL) {
		count = rove_guest_output(host->device, &frames);
		rte_pktmbuf_free_bulk(frames, count);
		assert_ok(rove_guest_sent(host->device, count));
	}
}

void
step(void)
{
	poll_side(&service, A);
	poll_side(&clients, B);
	pump();
}
