/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A first connection, and one RDMA WRITE. ROVE_DEVICE names the device. `write` waits, and prints
 * what `write 127.0.0.1 hello` puts into its memory.
 */

#include <arpa/inet.h>
#include <err.h>
#include <stdio.h>
#include <string.h>

#include <rove.h>

/* Most calls return a negative errno, and most structs start with their size. */
#define CHECK(call) ((call) < 0 ? errx(1, "%s", rove_last_error()) : (void)0)
#define NEW(type, ...) (&(struct type){.size = sizeof(struct type), __VA_ARGS__})

static struct rove_device *device;
static struct rove_pd *pd;
static struct rove_mr *mr;
static struct rove_cq *cq;
static struct rove_qp *qp;
static struct rove_cm_id *id;
static struct sockaddr_in address = {.sin_family = AF_INET};

/* Nothing happens unless the device is polled. */
static void
await(enum rove_cm_event_type type)
{
	struct rove_cm_event event;

	while (rove_cm_poll(device, &event) == 0)
		rove_poll(device);
	if (event.type != type)
		errx(1, "%s", rove_cm_error(event.id) ?: rove_cm_event_type_str(event.type));
	id = event.id;
}

static void
serve(void)
{
	static char memory[256];
	uint32_t access =
		ROVE_ACCESS_LOCAL_WRITE | ROVE_ACCESS_REMOTE_WRITE | ROVE_ACCESS_ZERO_BASED;
	uint32_t key;

	CHECK(rove_mr_register(pd, NEW(rove_mr_attr, memory, 255, .access = access), &mr));
	key = htonl(rove_mr_rkey(mr));
	CHECK(rove_cm_bind(id, (struct sockaddr *)&address) ?: rove_cm_listen(id, 1));
	warnx("listening");
	await(ROVE_CM_EVENT_CONNECT_REQUEST);
	CHECK(rove_cm_attach(id, qp) ?: rove_cm_accept(id, NEW(rove_cm_param, &key, sizeof(key))));
	await(ROVE_CM_EVENT_ESTABLISHED);
	await(ROVE_CM_EVENT_DISCONNECTED);
	puts(memory);
}

static void
write_text(const char *text)
{
	struct rove_cm_info info = {.size = sizeof(info)};
	struct rove_send_wr wr = {.sg_list = &(struct rove_sge){(uintptr_t)text, strlen(text), 0},
				  .num_sge = 1,
				  .opcode = ROVE_WR_RDMA_WRITE,
				  .flags = ROVE_SEND_INLINE | ROVE_SEND_SIGNALED};
	struct rove_wc wc;

	CHECK(rove_cm_resolve(id, (struct sockaddr *)&address));
	CHECK(rove_cm_attach(id, qp));
	CHECK(rove_cm_connect(id, NEW(rove_cm_param, .mask = ROVE_QP_TIMEOUT, .timeout = 18)));
	await(ROVE_CM_EVENT_ESTABLISHED);
	CHECK(rove_cm_query(id, &info));
	memcpy(&wr.rkey, info.private_data, sizeof(wr.rkey));
	wr.rkey = ntohl(wr.rkey);
	CHECK(rove_post_send(qp, &wr, 1));
	while (rove_cq_poll(cq, &wc, 1) == 0)
		rove_poll(device);
	if (wc.status != ROVE_WC_SUCCESS)
		errx(1, "%s", rove_qp_error(qp));
	CHECK(rove_cm_disconnect(id));
	await(ROVE_CM_EVENT_DISCONNECTED);
}

int
main(int argc, char **argv)
{
	if (argc != 1 && (argc != 3 || !inet_aton(argv[1], &address.sin_addr)))
		errx(2, "usage: write [ADDRESS TEXT]");
	address.sin_port = htons(7471);
	CHECK(rove_device_open(NULL, &device) ?: rove_pd_create(device, &pd));
	CHECK(rove_cq_create(device, NEW(rove_cq_attr, .cqe = 1), &cq));
	CHECK(rove_qp_create(pd,
			     NEW(rove_qp_init_attr, cq, cq, .max_send_wr = 1, .max_send_sge = 1,
				 .max_inline_data = 255),
			     &qp));
	CHECK(rove_cm_create(device, NULL, &id));
	argc == 1 ? serve() : write_text(argv[2]);
	return 0;
}
