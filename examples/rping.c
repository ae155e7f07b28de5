/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Connects by address, and plays either end of rdma-core's rping: the server READs the client's
 * text and WRITEs it back, and the client compares. The device is $ROVE_DEVICE.
 *
 * Usage: rping -s ADDRESS, or rping -c ADDRESS. The peer may be "rping -V -C 10 ... -a ADDRESS".
 */

#include <endian.h>
#include <err.h>
#include <netdb.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include <rove.h>

#define PORT "7174"
#define PINGS 10
#define TEXT_SIZE 64

/* Where the client's text is, or should go. From the server it means only "go on". */
struct advert {
	uint64_t addr;
	uint32_t rkey, size;
};

static struct {
	struct advert incoming, outgoing;
	char text[TEXT_SIZE], echo[TEXT_SIZE];
} memory;

static struct rove_device *device;
static struct rove_pd *pd;
static struct rove_cq *cq;
static struct rove_mr *mr;
static struct rove_qp *qp;
static struct rove_cm_id *id;

static int
must(int result)
{
	if (result < 0)
		errx(1, "%s", rove_last_error());
	return result;
}

/* rove_device_arm() also polls the device, which produces the events and completions. */
static void
run_device(void)
{
	if (must(rove_device_arm(device)) == 0)
		poll(&(struct pollfd){rove_device_fd(device), POLLIN, 0}, 1, -1);
}

static struct rove_cm_id *
await_event(enum rove_cm_event_type type)
{
	struct rove_cm_event event;

	while (rove_cm_poll(device, &event) == 0)
		run_device();
	if (event.type != type)
		errx(1, "%s", rove_cm_error(event.id) ?: rove_cm_event_type_str(event.type));
	return event.id;
}

static void
post_receive(void)
{
	struct rove_sge sge = {(uintptr_t)&memory.incoming, sizeof(struct advert),
			       rove_mr_lkey(mr)};

	must(rove_post_recv(qp, &(struct rove_recv_wr){.sg_list = &sge, .num_sge = 1}, 1));
}

/* The end of the connection flushes the receive, and then this returns false. */
static bool
await_completion(void)
{
	struct rove_wc wc;

	while (must(rove_cq_poll(cq, &wc, 1)) == 0)
		run_device();
	if (wc.status == ROVE_WC_WR_FLUSH_ERR)
		return false;
	if (wc.status != ROVE_WC_SUCCESS)
		errx(1, "%s", rove_qp_error(qp));
	if (wc.opcode == ROVE_WC_RECV)
		post_receive();
	return true;
}

/* Only a READ is waited for: the QP keeps the rest in order. */
static void
post(enum rove_wr_opcode opcode, void *data, uint32_t len)
{
	struct rove_sge sge = {(uintptr_t)data, len, rove_mr_lkey(mr)};
	struct rove_send_wr wr = {
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = opcode,
		.flags = opcode == ROVE_WR_RDMA_READ ? ROVE_SEND_SIGNALED : 0,
		.remote_addr = be64toh(memory.incoming.addr),
		.rkey = be32toh(memory.incoming.rkey),
	};

	must(rove_post_send(qp, &wr, 1));
}

static void
create_qp(void)
{
	struct rove_qp_init_attr init = {
		.size = sizeof(init),
		.send_cq = cq,
		.recv_cq = cq,
		.max_send_wr = 4 * PINGS,
		.max_recv_wr = 1,
		.max_send_sge = 1,
		.max_recv_sge = 1,
	};

	must(rove_qp_create(pd, &init, &qp));
	must(rove_cm_attach(id, qp));
	post_receive();
}

static void
serve(const struct sockaddr *address)
{
	struct rove_cm_id *listener;
	unsigned int pings = 0;

	must(rove_cm_create(device, NULL, &listener));
	must(rove_cm_bind(listener, address));
	must(rove_cm_listen(listener, 1));
	warnx("listening");
	id = await_event(ROVE_CM_EVENT_CONNECT_REQUEST);
	must(rove_cm_destroy(listener));
	create_qp();
	must(rove_cm_accept(id, NULL));
	await_event(ROVE_CM_EVENT_ESTABLISHED);

	for (; await_completion(); pings++) {
		uint32_t size = be32toh(memory.incoming.size);

		if (size > TEXT_SIZE)
			errx(1, "the client's text has over %d bytes", TEXT_SIZE);
		post(ROVE_WR_RDMA_READ, memory.text, size);
		if (!await_completion())
			break;
		post(ROVE_WR_SEND, &memory.outgoing, sizeof(struct advert));
		if (!await_completion())
			break;
		post(ROVE_WR_RDMA_WRITE, memory.text, size);
		post(ROVE_WR_SEND, &memory.outgoing, sizeof(struct advert));
	}
	printf("%u pings echoed\n", pings);
}

static void
advertise(const char *text)
{
	memory.outgoing = (struct advert){htobe64((uintptr_t)text), htobe32(rove_mr_rkey(mr)),
					  htobe32(TEXT_SIZE)};
	post(ROVE_WR_SEND, &memory.outgoing, sizeof(struct advert));
	if (!await_completion())
		errx(1, "%s", rove_qp_error(qp));
}

static void
ping(const struct sockaddr *address)
{
	/* Eight timeouts of 1.07 s outlast a pause of the server. */
	struct rove_cm_param param = {sizeof(param), .mask = ROVE_QP_TIMEOUT, .timeout = 18};

	must(rove_cm_create(device, NULL, &id));
	must(rove_cm_resolve(id, address));
	create_qp();
	must(rove_cm_connect(id, &param));
	await_event(ROVE_CM_EVENT_ESTABLISHED);

	for (int i = 0; i < PINGS; i++) {
		snprintf(memory.text, TEXT_SIZE, "rdma-ping-%d: from Rove", i);
		advertise(memory.text);
		advertise(memory.echo);
		if (strcmp(memory.text, memory.echo) != 0)
			errx(1, "ping %d came back changed", i);
	}
	must(rove_cm_disconnect(id));
	printf("%d pings verified\n", PINGS);
}

int
main(int argc, char **argv)
{
	struct rove_mr_attr region = {sizeof(region), &memory, sizeof(memory),
				      .access = ROVE_ACCESS_LOCAL_WRITE | ROVE_ACCESS_REMOTE_READ |
						ROVE_ACCESS_REMOTE_WRITE};
	struct addrinfo *address;

	if (argc != 3 || (strcmp(argv[1], "-s") != 0 && strcmp(argv[1], "-c") != 0))
		errx(2, "give -s and our address, or -c and the server's");
	if (getaddrinfo(argv[2], PORT, NULL, &address) != 0)
		errx(2, "cannot find the host '%s'", argv[2]);
	must(rove_device_open(NULL, &device));
	must(rove_pd_create(device, &pd));
	must(rove_cq_create(device, &(struct rove_cq_attr){sizeof(struct rove_cq_attr), .cqe = 64},
			    &cq));
	must(rove_mr_register(pd, &region, &mr));

	(argv[1][1] == 's' ? serve : ping)(address->ai_addr);
	await_event(ROVE_CM_EVENT_DISCONNECTED);

	freeaddrinfo(address);
	must(rove_cm_destroy(id));
	must(rove_qp_destroy(qp));
	must(rove_mr_deregister(mr));
	must(rove_cq_destroy(cq));
	must(rove_pd_destroy(pd));
	return must(rove_device_close(device));
}
