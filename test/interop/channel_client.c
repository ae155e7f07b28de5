/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A client of a channel, written to doc/channel.md with librdmacm alone. It has one long message
 * echoed, and then stays connected and silent.
 *
 * Usage: channel-client SERVICE
 */

#include <err.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include <rdma/rdma_verbs.h>

#define LENGTH 50000
#define RECORD (4 + LENGTH)
#define SEND_LEN 1024 /* no more than the path MTU */
#define RECEIVE_LEN 4096
#define DEPTH 128
#define CHECK(condition) ((condition) ? (void)0 : err(1, "%s", #condition))

struct hello {
	char magic[4];
	uint32_t flags;
	uint64_t session, received;
	uint32_t credit, limit, attempt, reserved;
};

static struct {
	uint8_t record[RECORD], buffers[DEPTH][RECEIVE_LEN];
} memory;
static struct rdma_cm_id *id;
static struct ibv_mr *mr;

/* Returns the service's credit. Ours covers the whole echo. */
static uint32_t
connect_to(const char *service)
{
	struct hello hello = {{'R', 'C', 'h', '1'},
			      .session = htobe64(getpid()),
			      .credit = htonl(RECORD),
			      .limit = htonl(LENGTH),
			      .attempt = htonl(1)};
	struct rdma_conn_param param = {&hello, sizeof(hello), .retry_count = 7,
					.rnr_retry_count = 7};
	struct ibv_qp_init_attr attr = {.cap = {DEPTH, DEPTH, 1, 1, 0}, .sq_sig_all = 1};
	struct rdma_addrinfo hints = {.ai_port_space = RDMA_PS_TCP}, *found;

	CHECK(rdma_getaddrinfo(service, "7471", &hints, &found) == 0);
	CHECK(rdma_create_ep(&id, found, NULL, &attr) == 0);
	mr = rdma_reg_msgs(id, &memory, sizeof(memory));
	CHECK(mr != NULL);
	for (int i = 0; i < DEPTH; i++)
		CHECK(rdma_post_recv(id, memory.buffers[i], memory.buffers[i], RECEIVE_LEN, mr) ==
		      0);
	CHECK(rdma_connect(id, &param) == 0);
	memcpy(&hello, id->event->param.conn.private_data, sizeof(hello));
	CHECK(memcmp(hello.magic, "RCh1", 4) == 0 && hello.received == 0);
	return ntohl(hello.credit);
}

int
main(int argc, char **argv)
{
	uint32_t header = htonl(LENGTH), sent = 0, received = 0, credit;

	if (argc != 2)
		errx(2, "usage: channel-client SERVICE");
	for (size_t i = 0; i < RECORD; i++)
		memory.record[i] = i * 7 >> 2;
	memcpy(memory.record, &header, sizeof(header));
	credit = connect_to(argv[1]);
	while (received < RECORD) {
		struct ibv_wc wc;

		for (uint32_t len; (len = MIN(MIN(credit, RECORD) - sent, SEND_LEN)) > 0;
		     sent += len)
			CHECK(rdma_post_send(id, NULL, memory.record + sent, len, mr, 0) == 0);
		CHECK(rdma_get_recv_comp(id, &wc) == 1 && wc.status == IBV_WC_SUCCESS);
		if (wc.wc_flags & IBV_WC_WITH_IMM)
			credit = ntohl(wc.imm_data);
		CHECK(wc.byte_len <= RECORD - received);
		CHECK(memcmp((void *)(uintptr_t)wc.wr_id, memory.record + received, wc.byte_len) ==
		      0);
		received += wc.byte_len;
	}
	warnx("echoed");
	return pause();
}
