/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A key-value store that is read with one-sided READs, on several lcores at each end. The server's
 * lcores only poll. Its main thread makes the connections and changes the values meanwhile.
 *
 *     kvstore LCORES &            serves
 *     kvstore LCORES 127.0.0.1    looks every key up from each lcore
 */

#include <rte_jhash.h>
#include <rte_launch.h>
#include <rte_lcore.h>

#include "example.h"

#define BUCKETS 4096
#define KEYS 1000

/* A READ may overlap an update, so a bucket carries a checksum. Key 0 marks an empty one. */
struct bucket {
	uint32_t key, value, checksum;
};

static struct lcore {
	struct rove_device *worker;
	struct rove_cq *cq;
	struct rove_qp *qp;
	uint32_t rkey;
	struct bucket copy;
} __rte_cache_aligned lcores[ROVE_MAX_WORKERS];

static struct bucket table[BUCKETS];
static struct rove_pd *pd;
static struct rove_mr *mr;
static const char *server;

static uint32_t
checksum(const struct bucket *bucket)
{
	return bucket->key != 0 ? rte_jhash_2words(bucket->key, bucket->value, 0) : 0;
}

static void
put(uint32_t key, uint32_t value)
{
	struct bucket bucket = {key, value, 0};
	uint32_t at = rte_jhash_1word(key, 0) % BUCKETS;

	while (table[at].key != 0 && table[at].key != key)
		at = (at + 1) % BUCKETS;
	bucket.checksum = checksum(&bucket);
	table[at] = bucket;
}

static struct rove_qp *
create_qp(struct lcore *lcore)
{
	struct rove_qp *qp;

	CHECK(rove_qp_create(
		pd,
		NEW(rove_qp_init_attr, lcore->cq, lcore->cq, .max_send_wr = 1, .max_send_sge = 1),
		&qp));
	return qp;
}

static __rte_noreturn int
answer_reads(void *argument)
{
	struct lcore *lcore = argument;

	CHECK(rove_worker_enter(lcore->worker));
	for (;;)
		if (rove_poll(lcore->worker) == 0)
			doze(lcore->worker);
}

/* On the main thread. Each call is handed to the worker, which runs it between two polls. */
static void
manage_connections(struct lcore *lcore)
{
	struct rove_cm_event event;

	while (rove_cm_poll(lcore->worker, &event) == 1) {
		if (event.type == ROVE_CM_EVENT_CONNECT_REQUEST) {
			struct rove_qp *qp = create_qp(lcore);

			rove_cm_set_context(event.id, qp);
			accept_with_key(event.id, qp, mr);
		} else if (event.type != ROVE_CM_EVENT_ESTABLISHED) {
			CHECK(rove_cm_destroy(event.id) ?: rove_qp_destroy(event.context));
		}
	}
}

/* A value is always a multiple of its key, which lets the client check it. */
static __rte_noreturn void
serve(unsigned int count)
{
	for (unsigned int i = 0; i < count; i++) {
		listen_on(lcores[i].worker, FIRST_PORT + i);
		rte_eal_remote_launch(answer_reads, &lcores[i], 1 + i);
	}
	warnx("serving");
	for (uint32_t round = 0;; round++) {
		for (uint32_t key = 1; key <= KEYS; key++)
			put(key, key * (round % 1000));
		for (unsigned int i = 0; i < count; i++)
			manage_connections(&lcores[i]);
		poll(NULL, 0, 10);
	}
}

static void
read_bucket(struct lcore *lcore, uint32_t at)
{
	struct rove_sge sge = {RTE_PTR_DIFF(&lcore->copy, lcores), sizeof(lcore->copy),
			       rove_mr_lkey(mr)};
	struct rove_send_wr wr = {.sg_list = &sge,
				  .num_sge = 1,
				  .opcode = ROVE_WR_RDMA_READ,
				  .flags = ROVE_SEND_SIGNALED,
				  .rkey = lcore->rkey,
				  .remote_addr = at * sizeof(struct bucket)};
	struct rove_wc wc;

	do {
		CHECK(rove_post_send(lcore->qp, &wr, 1));
		while (rove_cq_poll(lcore->cq, &wc, 1) == 0)
			doze(lcore->worker);
		if (wc.status != ROVE_WC_SUCCESS)
			errx(1, "%s", rove_qp_error(lcore->qp));
	} while (lcore->copy.checksum != checksum(&lcore->copy));
}

static bool
get(struct lcore *lcore, uint32_t key, uint32_t *value)
{
	uint32_t at = rte_jhash_1word(key, 0);

	do
		read_bucket(lcore, at++ % BUCKETS);
	while (lcore->copy.key != key && lcore->copy.key != 0);
	*value = lcore->copy.value;
	return lcore->copy.key == key;
}

static int
look_up_all(void *argument)
{
	struct lcore *lcore = argument;
	unsigned int found = 0, index = lcore - lcores;
	struct rove_cm_id *id;
	uint32_t value;

	CHECK(rove_worker_enter(lcore->worker));
	lcore->qp = create_qp(lcore);
	id = start_connecting(lcore->worker, lcore->qp, server, FIRST_PORT + index);
	while (!is_connected(lcore->worker, &lcore->rkey))
		doze(lcore->worker);
	for (uint32_t key = 1; key <= KEYS + 100; key++)
		found += get(lcore, key, &value) && value % key == 0;
	printf("worker %u found %u of %u keys\n", index, found, KEYS + 100);
	CHECK(rove_cm_destroy(id));
	rove_poll(lcore->worker);
	return rove_worker_leave(lcore->worker);
}

int
main(int argc, char **argv)
{
	unsigned int count = argc == 2 || argc == 3 ? strtoul(argv[1], NULL, 10) : 0;
	struct rove_mr_attr *memory =
		NEW(rove_mr_attr, table, sizeof(table), .access = ROVE_ACCESS_REMOTE_READ);
	struct rove_device *device;

	if (count == 0 || count > ROVE_MAX_WORKERS)
		errx(2, "usage: kvstore LCORES [ADDRESS]");
	server = argv[2];
	if (server != NULL)
		*memory = *NEW(rove_mr_attr, lcores, sizeof(lcores),
			       .access = ROVE_ACCESS_LOCAL_WRITE);
	memory->access |= ROVE_ACCESS_ZERO_BASED;

	/* One domain and one region serve all the workers. Each has its own completion queue. */
	CHECK(rove_device_open(NEW(rove_device_attr, .lcores = 1 + count, .workers = count),
			       &device));
	CHECK(rove_pd_create(device, &pd) ?: rove_mr_register(pd, memory, &mr));
	for (unsigned int i = 0; i < count; i++) {
		CHECK(rove_device_worker(device, i, &lcores[i].worker));
		CHECK(rove_cq_create(lcores[i].worker, NEW(rove_cq_attr, .cqe = 1), &lcores[i].cq));
	}
	if (server == NULL)
		serve(count);
	for (unsigned int i = 0; i < count; i++)
		rte_eal_remote_launch(look_up_all, &lcores[i], 1 + i);
	rte_eal_mp_wait_lcore();
	return 0;
}
