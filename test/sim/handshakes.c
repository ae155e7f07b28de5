/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Every way to drop, repeat or delay one or two of a connection's messages, for each way that two
 * programs can behave. The ends must agree on the outcome, and leave nothing behind.
 */

#include <stdio.h>

#include "network.h"
#include "rng.h"
#include "worker/cm/manager.h"

#define MS UINT64_C(1000000)
#define SECOND (1000 * MS)
#define MAX_PARTIES 8
#define PORT 7471
#define SEEN(type) (1u << ROVE_CM_EVENT_##type)
#define ENDINGS (SEEN(UNREACHABLE) | SEEN(REJECTED) | SEEN(DISCONNECTED))

/* The delays outlast the next message, the first retry, a slow program, and the time-wait. */
static const struct delivery deliveries[] = {
	{0, {0}},	    {1, {1 * MS}}, {1, {100 * MS}},    {1, {SECOND}},
	{1, {12 * SECOND}}, {2, {0, 0}},   {2, {0, 100 * MS}}, {2, {0, 12 * SECOND}},
};

enum act {
	STAY,
	DISCONNECT,
	DESTROY,
	REJECT
};

struct behaviour {
	enum act before; /* in the place of accepting, or of establishing */
	enum act during; /* right after connecting or accepting */
	enum act after;	 /* once established */
	bool slow;	 /* to answer */
};

static const struct scenario {
	const char *name;
	uint32_t outcome; /* the events that the client must see, unless it is 0 */
	struct behaviour client, server;
	bool manual; /* the programs move their own QPs */
	bool datagram, deaf;
} scenarios[] = {
#define OPEN SEEN(ESTABLISHED)
#define CLOSED (OPEN | SEEN(DISCONNECTED) | SEEN(TIMEWAIT_EXIT))
	{"a connection that stays", OPEN, .manual = false},
	{"a slow server", OPEN, .server.slow = true},
	{"a slow client with its own QP", OPEN | SEEN(CONNECT_RESPONSE), .client.slow = true,
	 .manual = true},
	{"the client disconnects", CLOSED, .client.after = DISCONNECT},
	{"the server disconnects", CLOSED, .server.after = DISCONNECT},
	{"both disconnect", CLOSED, .client.after = DISCONNECT, .server.after = DISCONNECT},
	{"both destroy", OPEN, .client.after = DESTROY, .server.after = DESTROY},
	{"nobody listens", SEEN(REJECTED), .deaf = true},
	{"the server rejects", SEEN(REJECTED), .server.before = REJECT},
	{"a slow server destroys the request", SEEN(REJECTED), .server = {DESTROY, .slow = true}},
	{"the client rejects the reply", SEEN(CONNECT_RESPONSE), .client.before = REJECT,
	 .manual = true},
	{"the client disconnects early", SEEN(DISCONNECTED), .client.during = DISCONNECT},
	{"the client destroys early", .client.during = DESTROY, .server.slow = true},
	{"the server disconnects early", .server.during = DISCONNECT},
	{"the server destroys early", .server.during = DESTROY, .client.slow = true,
	 .manual = true},
	{"a UD lookup", OPEN, .datagram = true},
	{"a UD lookup is rejected", SEEN(REJECTED), .server.before = REJECT, .datagram = true},
};

/* One ID and its program. The first is the client; a late request can make several servers. */
static struct party {
	const struct behaviour *behaviour;
	struct side *side;
	struct rove_cm_id *id;
	struct rove_qp *qp;
	uint32_t seen;
	bool gone;	     /* by its own act, after which it expects no event */
	uint64_t answer_due; /* or 0 */
} parties[MAX_PARTIES];

static struct side {
	struct rove_device *device;
	struct rove_pd *pd;
	struct rove_cq *cq;
} sides[2];

static struct network network;
static const struct scenario *scenario;
static unsigned int party_count, messages;
static struct fault {
	unsigned int message;
	const struct delivery *delivery;
} faults[2];

#define CHECK(condition) ((condition) ? (void)0 : fail(#condition))

static void
fail(const char *rule)
{
	for (int i = 0; i < 2 && faults[i].delivery != NULL; i++)
		fprintf(stderr, "message %u gets delivery %td\n", faults[i].message,
			faults[i].delivery - deliveries);
	for (unsigned int i = 0; i < party_count; i++)
		fprintf(stderr, "party %u has seen %#x\n", i, parties[i].seen);
	test_fail("%s: this does not hold: %s", scenario->name, rule);
}

static const struct delivery *
intercept(const struct link_frame *frame)
{
	struct rv_packet packet;
	unsigned int number;

	if (rv_parse_from_link(frame->data, frame->len, false, &packet) != RV_PARSED ||
	    packet.qpn != RV_MAD_QPN)
		return NULL;
	number = messages++;
	CHECK(messages < 100);
	for (int i = 0; i < 2; i++)
		if (faults[i].delivery != NULL && faults[i].message == number)
			return faults[i].delivery;
	return NULL;
}

static struct party *
add_party(struct side *side, const struct behaviour *behaviour, struct rove_cm_id *id)
{
	struct party *party = &parties[party_count++];

	CHECK(party_count < MAX_PARTIES);
	*party = (struct party){behaviour, side, .id = id};
	party->qp = QP_CREATE(side->pd, side->cq, .max_send_wr = 1, .max_recv_wr = 1,
			      .type = scenario->datagram ? ROVE_QPT_UD : ROVE_QPT_RC);
	rove_cm_set_context(id, party);
	return party;
}

static void
act(struct party *party, enum act what)
{
	if (what == DISCONNECT)
		MUST(rove_cm_disconnect(party->id));
	else if (what == REJECT)
		MUST(rove_cm_reject(party->id, "no", 2));
	else if (what == DESTROY)
		MUST(rove_cm_destroy(party->id));
	party->id = what == DESTROY ? NULL : party->id;
	party->gone |= what >= DESTROY;
}

static struct rove_cm_param
prepare_qp(struct party *party)
{
	if (!scenario->manual)
		MUST(rove_cm_attach(party->id, party->qp));
	return (struct rove_cm_param){sizeof(struct rove_cm_param),
				      .qp_num = rove_qp_num(party->qp)};
}

static void
answer(struct party *party)
{
	struct rove_cm_param param;

	party->answer_due = 0;
	if (party->behaviour->before != STAY) {
		act(party, party->behaviour->before);
		return;
	}
	for (uint32_t state = ROVE_QPS_INIT, mask; scenario->manual && state <= ROVE_QPS_RTS;
	     state++) {
		struct rove_qp_attr attr = {sizeof(attr), .state = state};

		MUST(rove_cm_qp_attr(party->id, &attr, &mask));
		MUST(rove_qp_modify(party->qp, &attr, mask));
	}
	if (party == parties) {
		MUST(rove_cm_establish(party->id));
		return;
	}
	param = prepare_qp(party);
	MUST(rove_cm_accept(party->id, &param));
	act(party, party->behaviour->during);
}

static void
take_event(const struct rove_cm_event *event)
{
	struct party *party = event->type == ROVE_CM_EVENT_CONNECT_REQUEST ?
				      add_party(&sides[1], &scenario->server, event->id) :
				      event->context;
	uint32_t type = 1u << event->type;

	CHECK(party->id == event->id && !party->gone && party->seen < type);
	CHECK(!(party->seen & ENDINGS) || type == SEEN(TIMEWAIT_EXIT));
	/* Two faults never use up the retries. */
	CHECK(event->status != -ETIMEDOUT && type != SEEN(CONNECT_ERROR));
	party->seen |= type;
	party->answer_due = 0;
	if (type & (SEEN(CONNECT_REQUEST) | SEEN(CONNECT_RESPONSE)))
		party->answer_due = network.now + (party->behaviour->slow ? 300 * MS : 0);
	else if (type == SEEN(ESTABLISHED))
		act(party, party->behaviour->after);
}

/* The time of the next event. The timer wheels are ignored, since they are due on every lap. */
static uint64_t
next_moment(void)
{
	uint64_t next = RV_NEVER;

	for (const struct host *host = network.hosts; host < network.hosts + 2; host++) {
		const struct rv_cm *cm = &host->link.device->worker.manager->cm;
		const struct rv_cm_id *id;

		if (rv_worker_is_busy(worker_of(host->link.device)))
			return 0;
		if (!TAILQ_EMPTY(&host->link.arriving))
			next = RTE_MIN(next, TAILQ_FIRST(&host->link.arriving)->arrival);
		if (!TAILQ_EMPTY(&cm->orphans))
			next = RTE_MIN(next, TAILQ_FIRST(&cm->orphans)->deadline);
		TAILQ_FOREACH(id, &cm->ids, link)
			next = RTE_MIN(next, id->owes ? 0 : id->deadline);
	}
	for (unsigned int i = 0; i < party_count; i++)
		next = RTE_MIN(next, parties[i].answer_due ?: RV_NEVER);
	return next;
}

static void
take_events(void)
{
	struct rove_cm_event event;

	for (int i = 0; i < 2; i++)
		while (rove_cm_poll(sides[i].device, &event) == 1)
			take_event(&event);
}

static void
run_until_quiet(void)
{
	uint64_t limit = network.now + 100 * SECOND;

	for (uint64_t next = 0; next != RV_NEVER; next = next_moment()) {
		CHECK(network.now < limit);
		network.now = RTE_MAX(network.now, next);
		network_step(&network, 5000);
		take_events();
		for (struct party *party = parties; party < parties + party_count; party++)
			if (party->answer_due != 0 && party->answer_due <= network.now)
				answer(party);
		take_events();
	}
}

static bool
is_open(const struct party *party)
{
	return !party->gone && (party->seen & (OPEN | ENDINGS)) == OPEN;
}

static void
check_that_data_flows(const struct party *from, const struct party *to)
{
	struct rove_send_wr wr = {.opcode = ROVE_WR_SEND, .flags = ROVE_SEND_SIGNALED};
	struct rove_wc wc;

	MUST(rove_post_recv(to->qp, &(struct rove_recv_wr){0}, 1));
	MUST(rove_post_send(from->qp, &wr, 1));
	run_until_quiet();
	CHECK(rove_cq_poll(from->side->cq, &wc, 1) == 1 && wc.status == ROVE_WC_SUCCESS);
	CHECK(rove_cq_poll(to->side->cq, &wc, 1) == 1 && wc.qp_num == rove_qp_num(to->qp));
}

static void
check_agreement(void)
{
	unsigned int open_servers = 0;

	CHECK(scenario->outcome == 0 ? !is_open(parties) : parties->seen == scenario->outcome);
	for (struct party *party = parties; party < parties + party_count; party++) {
		struct rove_qp_attr attr = {.size = sizeof(attr)};

		if (scenario->datagram)
			return;
		MUST(rove_qp_query(party->qp, &attr));
		CHECK(is_open(party) || party->gone || (party->seen & ENDINGS));
		CHECK(scenario->manual || is_open(party) == (attr.state == ROVE_QPS_RTS));
		CHECK(!is_open(party) || scenario->manual ||
		      attr.modes == ROVE_QP_SELECTIVE_RECOVERY);
		if (party == parties || !is_open(party))
			continue;
		open_servers++;
		CHECK(is_open(parties));
		check_that_data_flows(parties, party);
		check_that_data_flows(party, parties);
	}
	CHECK(open_servers == is_open(parties));
}

static void
clean_up(struct rove_cm_id *listener)
{
	faults[0].message = faults[1].message = UINT_MAX;
	MUST(rove_cm_destroy(listener));
	for (struct party *party = parties; party < parties + party_count; party++) {
		if (party->id != NULL)
			act(party, DESTROY);
		MUST(rove_qp_destroy(party->qp));
	}
	run_until_quiet();
	for (const struct side *side = sides; side < sides + 2; side++) {
		const struct rv_cm *cm = &side->device->worker.manager->cm;

		CHECK(cm->id_count == 0 && side->device->worker.device->users == 2);
		CHECK(rv_cm_find_port(cm, ROVE_CM_PS_IB << 16 | PORT) == NULL);
	}
}

/* Returns the number of messages that were sent. */
static unsigned int
play(struct fault first, struct fault second)
{
	struct rove_cm_id_attr attr = {sizeof(attr), scenario->datagram ? ROVE_QPT_UD : ROVE_QPT_RC,
				       .port_space = ROVE_CM_PS_IB};
	struct sockaddr_in6 address = {AF_INET6, htons(PORT),
				       .sin6_addr = network.hosts[1].gids[rng_next() % 2]};
	struct rove_cm_id *listener, *id;
	struct rove_cm_param param;
	unsigned int count;

	faults[0] = first;
	faults[1] = second;
	party_count = messages = 0;
	MUST(rove_cm_create(sides[1].device, &attr, &listener));
	MUST(rove_cm_bind(listener, (struct sockaddr *)&address));
	if (!scenario->deaf)
		MUST(rove_cm_listen(listener, 0));
	MUST(rove_cm_create(sides[0].device, &attr, &id));
	MUST(rove_cm_resolve(id, (struct sockaddr *)&address));
	param = prepare_qp(add_party(&sides[0], &scenario->client, id));
	/* Else an early end would come while the request still waits for the server's MAC. */
	run_until_quiet();
	MUST(rove_cm_connect(id, &param));
	act(parties, scenario->client.during);
	run_until_quiet();
	count = messages;
	check_agreement();
	clean_up(listener);
	return count;
}

/* A fault changes the messages that follow it, so each run says where the next can fall. */
static unsigned int
play_all(void)
{
	unsigned int runs = 1, undisturbed = play((struct fault){0}, (struct fault){0});

	for (unsigned int i = 0; i < undisturbed * RTE_DIM(deliveries); i++, runs++) {
		struct fault first = {i / RTE_DIM(deliveries),
				      &deliveries[i % RTE_DIM(deliveries)]};
		unsigned int end = play(first, (struct fault){0}) * RTE_DIM(deliveries);

		for (unsigned int j = (first.message + 1) * RTE_DIM(deliveries); j < end;
		     j++, runs++)
			play(first, (struct fault){j / RTE_DIM(deliveries),
						   &deliveries[j % RTE_DIM(deliveries)]});
	}
	return runs;
}

int
main(void)
{
	rng_seed(1);
	network_create(&network, 2, &(struct impairments){.delay_ns = 5000});
	network.intercept = intercept;
	for (int i = 0; i < 2; i++) {
		sides[i].device = network.hosts[i].link.device;
		MUST(rove_pd_create(sides[i].device, &sides[i].pd));
		sides[i].cq = cq_create(sides[i].device, 8);
	}
	printf("1..%zu\n", RTE_DIM(scenarios));
	for (scenario = scenarios; scenario < scenarios + RTE_DIM(scenarios); scenario++)
		printf("ok - %s, in %u runs\n", scenario->name, play_all());
	for (int i = 0; i < 2; i++) {
		MUST(rove_cq_destroy(sides[i].cq));
		MUST(rove_pd_destroy(sides[i].pd));
	}
	network_destroy(&network);
	return 0;
}
