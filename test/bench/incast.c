/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Many processes WRITE 64 KiB messages into one. The receiver prints the rate at which they arrive
 * while all are connected. Any process whose QP fails makes its command fail.
 *
 * Usage: incast SPEC SENDERS SECONDS            receives
 *        incast SPEC SENDERS SECONDS ADDRESS    forks the senders
 */

#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/objects.h"
#include "support/system.h"

#define PORT "7175"
#define MESSAGE_LEN 65536
#define DEPTH 16
#define RECEIVES 1024
#define TIME_LIMIT_S 60

/* The private data of an accept. */
struct target {
	uint64_t addr;
	uint32_t rkey;
};

static uint8_t memory[MESSAGE_LEN];
static struct rove_device *device;
static struct resources resources;

static struct rove_cm_id *
start(const char *spec, const char *host, int (*step)(struct rove_cm_id *, const struct sockaddr *))
{
	struct addrinfo *found;
	struct rove_cm_id *id;

	alarm(TIME_LIMIT_S);
	MUST(rove_device_open(ATTR(rove_device_attr, .spec = spec, .flags = ROVE_DEVICE_NO_EAL),
			      &device));
	resources = resources_create(device, 1 << 16, memory, sizeof(memory),
				     ROVE_ACCESS_LOCAL_WRITE | ROVE_ACCESS_REMOTE_WRITE);
	if (getaddrinfo(host, PORT, &(struct addrinfo){.ai_flags = AI_NUMERICHOST}, &found) != 0)
		errx(2, "%s is no address", host);
	MUST(rove_cm_create(device, NULL, &id) ?: step(id, found->ai_addr));
	freeaddrinfo(found);
	return id;
}

static struct rove_qp *
attach_qp(struct rove_cm_id *id)
{
	struct rove_qp *qp =
		QP_CREATE(resources.pd, resources.cq, .type = ROVE_QPT_RC, .max_send_wr = DEPTH,
			  .max_recv_wr = RECEIVES, .max_send_sge = 1);

	MUST(rove_cm_attach(id, qp));
	return qp;
}

/* The senders share a core, so one with nothing to do gives way. */
static void
poll_or_yield(void)
{
	if (rove_poll(device) == 0)
		sched_yield();
}

/* It sends until the receiver disconnects. */
static void
send_messages(const char *spec, const char *address)
{
	struct rove_cm_id *id = start(spec, address, rove_cm_resolve);
	struct rove_qp *qp = attach_qp(id);
	struct rove_sge sge = {(uintptr_t)memory, MESSAGE_LEN, rove_mr_lkey(resources.mr)};
	struct rove_send_wr wr = {.opcode = ROVE_WR_RDMA_WRITE_WITH_IMM,
				  .flags = ROVE_SEND_SIGNALED,
				  .sg_list = &sge,
				  .num_sge = 1};
	struct rove_cm_event event;
	struct rove_cm_info info = {.size = sizeof(info)};
	struct target target;
	struct rove_wc wc;

	MUST(rove_cm_connect(id, ATTR(rove_cm_param, .listener_wait_ms = 5000)));
	while (rove_cm_poll(device, &event) == 0)
		poll_or_yield();
	RULE(event.type == ROVE_CM_EVENT_ESTABLISHED, "%s", rove_cm_error(id));
	MUST(rove_cm_query(id, &info));
	memcpy(&target, info.private_data, sizeof(target));
	wr.remote_addr = target.addr;
	wr.rkey = target.rkey;
	while (rove_cm_poll(device, &event) == 0) {
		if (rove_qp_send_room(qp) > 0)
			MUST(rove_post_send(qp, &wr, 1));
		else
			poll_or_yield();
		while (rove_cq_poll(resources.cq, &wc, 1) == 1)
			RULE(wc.status == ROVE_WC_SUCCESS || wc.status == ROVE_WC_WR_FLUSH_ERR,
			     "%s", rove_qp_error(qp));
	}
	RULE(event.status == 0, "%s", rove_cm_error(id));
	rove_poll(device);
}

static void
post_receive(struct rove_qp *qp)
{
	MUST(rove_post_recv(qp, &(struct rove_recv_wr){.wr_id = (uintptr_t)qp}, 1));
}

static void
accept_sender(struct rove_cm_id *id)
{
	struct target target = {(uintptr_t)memory, rove_mr_rkey(resources.mr)};
	struct rove_qp *qp = attach_qp(id);

	for (int i = 0; i < RECEIVES; i++)
		post_receive(qp);
	MUST(rove_cm_accept(id, ATTR(rove_cm_param, .private_data = &target,
				     .private_data_len = sizeof(target))));
}

/* Polls once, and returns the number of messages. */
static long
take_messages(void)
{
	struct rove_wc wc;
	long count = 0;

	rove_poll(device);
	for (; rove_cq_poll(resources.cq, &wc, 1) == 1; count++) {
		struct rove_qp *qp = (struct rove_qp *)(uintptr_t)wc.wr_id;

		RULE(wc.status == ROVE_WC_SUCCESS, "%s", rove_qp_error(qp));
		post_receive(qp);
	}
	return count;
}

static void
receive_messages(const char *spec, long senders, double ns)
{
	struct rove_cm_id *ids[senders];
	struct rove_cm_event event;
	long accepted = 0, ended = 0, messages = 0;

	MUST(rove_cm_listen(start(spec, "::", rove_cm_bind), 0));
	while (accepted < senders) {
		take_messages();
		if (rove_cm_poll(device, &event) == 1 &&
		    event.type == ROVE_CM_EVENT_CONNECT_REQUEST)
			accept_sender(ids[accepted++] = event.id);
	}
	for (double end = now_ns() + ns; now_ns() < end;)
		messages += take_messages();
	printf("{\"gbit_per_s\": %f}\n", 8.0 * messages * MESSAGE_LEN / ns);
	for (long i = 0; i < senders; i++)
		MUST(rove_cm_disconnect(ids[i]));
	while (ended < senders) {
		rove_poll(device);
		ended += rove_cm_poll(device, &event) == 1 &&
			 event.type == ROVE_CM_EVENT_DISCONNECTED;
	}
}

int
main(int argc, char **argv)
{
	long senders = argc == 4 || argc == 5 ? strtol(argv[2], NULL, 10) : 0;
	int status, failed = 0;

	if (senders < 1 || senders > 100)
		errx(2, "usage: incast SPEC SENDERS SECONDS [ADDRESS]");
	if (argc == 4) {
		receive_messages(argv[1], senders, 1e9 * strtod(argv[3], NULL));
		return 0;
	}
	for (long i = 0; i < senders; i++) {
		if (fork() == 0) {
			send_messages(argv[1], argv[4]);
			return 0;
		}
	}
	while (wait(&status) > 0)
		failed |= status;
	return failed != 0;
}
