/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens and closes the tests' ports, and moves frames between them. */

#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include <rte_bus_vdev.h>

#include "fixture.h"
#include "hca_model.h"

/* test/hca/run preloads the model. On hardware it is absent. */
#pragma weak hca_model_clear_counters
#pragma weak hca_model_get
#pragma weak hca_model_set
#pragma weak hca_model_settle
/* These exist only in a sanitized build. */
void __lsan_disable(void) __attribute__((weak));
void __lsan_enable(void) __attribute__((weak));

#define POOL_MBUFS 8191
#define DEFAULT_DESCRIPTORS 256
#define TIMEOUT_S 60
#define HARDWARE_SETTLE_US 2000
#define HARDWARE_RETRIES 500

struct rte_mempool *pool;
struct rte_ether_addr stranger = {{2, 0, 0, 0, 0, 0x77}};
__attribute__((weak)) bool fixture_hugepages;

static const char *const port_names[] = {"net_mlx5dv0", "net_mlx5dv1", "net_mlx5dv2"};
static struct rte_mbuf *last_received;
static time_t waiting_since;
static bool leaks_ignored;

static struct {
	FILE *stream;
	char *text;
	size_t len;
	size_t checked;
} log_capture;

/* The model's settings that this test has changed, and what they were. */
static struct {
	int adapter;
	const char *name;
	uint64_t value;
} changed[64];
static unsigned int changed_count;

bool
on_model(void)
{
	return hca_model_get != NULL && getenv("MLX5DV_SENDER") == NULL;
}

uint64_t
model_get(int adapter, const char *name)
{
	if (on_model())
		return hca_model_get(adapter, name);
	skip();
	return 0;
}

bool
model_is(int adapter, const char *name, uint64_t value)
{
	uint64_t actual = model_get(adapter, name);

	if (actual != value)
		print_error("%s is %" PRIu64 ", not %" PRIu64 "\n", name, actual, value);
	return actual == value;
}

void
model_set(int adapter, const char *name, uint64_t value)
{
	unsigned int i = 0;

	while (i < changed_count &&
	       (changed[i].adapter != adapter || strcmp(changed[i].name, name) != 0))
		i++;
	if (i == changed_count) {
		assert_true(i < RTE_DIM(changed));
		changed[i].value = model_get(adapter, name);
		changed[i].adapter = adapter;
		changed[changed_count++].name = name;
	}
	hca_model_set(adapter, name, value);
}

void
expect_removal(void)
{
	leaks_ignored = __lsan_disable != NULL;
	if (leaks_ignored)
		__lsan_disable();
}

void
settle(void)
{
	if (on_model())
		hca_model_settle();
	else
		usleep(HARDWARE_SETTLE_US);
}

void
keep_waiting(void)
{
	waiting_since = waiting_since ?: time(NULL);
	assert_true(time(NULL) - waiting_since < TIMEOUT_S);
	usleep(100);
}

int
probe(uint16_t port, const char *devargs)
{
	const char *ibdev = getenv(port != RECEIVER ? "MLX5DV_SENDER" : "MLX5DV_RECEIVER");
	const char *common = getenv("MLX5DV_DEVARGS");
	char args[256];

	snprintf(args, sizeof(args), "ibdev=%s%s%s%s%s",
		 ibdev			  ?:
			 port != RECEIVER ? "mlx5_0" :
					    "mlx5_1",
		 common ? "," : "", common ?: "", devargs ? "," : "", devargs ?: "");
	return rte_vdev_init(port_names[port], args);
}

int
configure(uint16_t port, struct setup setup)
{
	struct rte_eth_conf conf = {
		.rxmode.mtu = setup.mtu,
		.rxmode.offloads = setup.rx_offloads,
		.rxmode.mq_mode = setup.rss_types != 0 ? RTE_ETH_MQ_RX_RSS : RTE_ETH_MQ_RX_NONE,
		.txmode.offloads = setup.tx_offloads,
		.rx_adv_conf.rss_conf.rss_hf = setup.rss_types,
		.intr_conf = {.lsc = setup.interrupts,
			      .rxq = setup.interrupts,
			      .rmv = setup.interrupts},
	};
	struct rte_eth_rxconf rx = {.rx_deferred_start = setup.deferred};
	struct rte_eth_txconf tx = {.tx_deferred_start = setup.deferred};
	uint16_t descriptors = setup.descriptors ?: DEFAULT_DESCRIPTORS;
	uint16_t queues = setup.queues ?: 1;
	int ret = rte_eth_dev_configure(port, queues, queues, &conf);

	for (uint16_t q = 0; q < queues && ret == 0; q++) {
		ret = rte_eth_rx_queue_setup(port, q, descriptors, 0, &rx, setup.rx_pool ?: pool);
		if (ret == 0)
			ret = rte_eth_tx_queue_setup(port, q, descriptors, 0, &tx);
	}
	return ret != 0 || setup.stopped ? ret : rte_eth_dev_start(port);
}

int
reconfigure(uint16_t port, struct setup setup)
{
	assert_ok(rte_eth_dev_stop(port));
	return configure(port, setup);
}

void
open_ports(struct setup setup)
{
	struct rte_eth_link link;

	for (int port = SENDER; port <= RECEIVER; port++) {
		assert_ok(probe(port, setup.devargs));
		assert_ok(rte_eth_dev_set_link_up(port));
		assert_ok(configure(port, setup));
	}
	assert_ok(rte_eth_macaddr_get(RECEIVER, &frame_default_to));
	for (int port = SENDER; port <= RECEIVER; port++)
		while (rte_eth_link_get_nowait(port, &link) != 0 || !link.link_status)
			keep_waiting();
}

void
close_ports(void)
{
	rte_pktmbuf_free(last_received);
	last_received = NULL;
	for (int port = SENDER; port <= NEIGHBOUR; port++)
		rte_vdev_uninit(port_names[port]);
}

struct rte_mbuf *
to_mbuf(const struct frame *frame, uint16_t segment)
{
	struct rte_mbuf *head = NULL;
	uint32_t done = 0;

	do {
		struct rte_mbuf *m = rte_pktmbuf_alloc(pool);
		uint32_t len;

		assert_non_null(m);
		len = RTE_MIN(frame->len - done, (uint32_t)(segment ?: rte_pktmbuf_tailroom(m)));
		memcpy(rte_pktmbuf_mtod(m, void *), frame->bytes + done, len);
		m->pkt_len = m->data_len = len;
		done += len;
		if (head == NULL)
			head = m;
		else
			assert_ok(rte_pktmbuf_chain(head, m));
	} while (done < frame->len);
	return head;
}

void
send_mbufs(struct rte_mbuf **mbufs, unsigned int count)
{
	for (unsigned int sent = 0, tries = 0; sent < count; tries++) {
		assert_true(tries <= 4 * count);
		sent += rte_eth_tx_burst(SENDER, 0, mbufs + sent, count - sent);
		settle();
	}
}

void
send_mbuf(struct rte_mbuf *m)
{
	send_mbufs(&m, 1);
}

void
send_on(uint16_t port, uint16_t queue, struct rte_mbuf *m)
{
	assert_int_equal(rte_eth_tx_burst(port, queue, &m, 1), 1);
	settle();
}

void
send_frame(const struct frame *frame)
{
	send_mbuf(to_mbuf(frame, 0));
}

void
assert_mbuf_holds(const struct rte_mbuf *m, const struct frame *frame)
{
	uint8_t copy[FRAME_MAX];
	const char *flaw = NULL;

	assert_ok(rte_mbuf_check(m, 1, &flaw));
	assert_int_equal(m->port, RECEIVER);
	assert_int_equal(m->pkt_len, frame->len);
	assert_memory_equal(rte_pktmbuf_read(m, 0, frame->len, copy), frame->bytes, frame->len);
}

void
receive(uint16_t queue, struct rte_mbuf **mbufs, unsigned int burst, unsigned int count)
{
	unsigned int got = rte_eth_rx_burst(RECEIVER, queue, mbufs, burst);

	/* Only the model is known to have finished. */
	for (unsigned int i = 0; !on_model() && got < count && i < HARDWARE_RETRIES; i++) {
		settle();
		got += rte_eth_rx_burst(RECEIVER, queue, mbufs + got, burst - got);
	}
	assert_int_equal(got, count);
}

const struct rte_mbuf *
expect_on(uint16_t queue, const struct frame *frame)
{
	rte_pktmbuf_free(last_received);
	last_received = NULL;
	receive(queue, &last_received, 1, 1);
	assert_mbuf_holds(last_received, frame);
	return last_received;
}

void
expect_nothing(void)
{
	struct rte_eth_dev_info info;
	struct rte_mbuf *m;

	assert_ok(rte_eth_dev_info_get(RECEIVER, &info));
	settle();
	for (uint16_t q = 0; q < info.nb_rx_queues; q++)
		assert_int_equal(rte_eth_rx_burst(RECEIVER, q, &m, 1), 0);
}

const struct rte_mbuf *
pass_as(const struct frame *sent, uint16_t queue, const struct frame *expected)
{
	send_frame(sent);
	return expect_on(queue, expected);
}

const struct rte_mbuf *
pass(const struct frame *frame)
{
	return pass_as(frame, 0, frame);
}

void
pass_mbufs(struct rte_mbuf **mbufs, struct frame **expected, unsigned int count)
{
	send_mbufs(mbufs, count);
	for (unsigned int i = 0; i < count; i++)
		expect_on(0, expected[i]);
}

void
pass_chain(const struct frame *frame, uint16_t segment)
{
	send_mbuf(to_mbuf(frame, segment));
	expect_on(0, frame);
}

void
assert_not_taken(const struct frame *frame)
{
	send_frame(frame);
	expect_nothing();
}

/* Takes them in bursts of another size than they were sent in. */
static void
expect_burst(struct frame **frames, unsigned int count, unsigned int burst)
{
	struct rte_mbuf *mbufs[MAX_BURST];

	for (unsigned int done = 0, got; done < count; done += got) {
		got = RTE_MIN(burst, count - done);
		receive(0, mbufs, burst, got);
		for (unsigned int i = 0; i < got; i++)
			assert_mbuf_holds(mbufs[i], frames[done + i]);
		rte_pktmbuf_free_bulk(mbufs, got);
	}
}

void
pass_many(unsigned int count, uint32_t shortest, uint32_t longest)
{
	enum {
		LARGEST_BURST = 29
	};
	struct rte_mbuf *mbufs[LARGEST_BURST];
	struct frame *frames[LARGEST_BURST];

	for (unsigned int done = 0, round = 0, burst; done < count; done += burst, round++) {
		burst = RTE_MIN(1 + round * 7 % LARGEST_BURST, count - done);
		for (unsigned int i = 0; i < burst; i++) {
			uint32_t len = shortest + (done + i) * 131 % (longest - shortest + 1);

			frames[i] = FRAME(.len = len, .seed = done + i);
			mbufs[i] = to_mbuf(frames[i], 0);
		}
		send_mbufs(mbufs, burst);
		expect_burst(frames, burst, 1 + round * 5 % 37);
	}
}

int
finish_sending(void)
{
	int freed = rte_eth_tx_done_cleanup(SENDER, 0, 0);

	settle();
	return freed + rte_eth_tx_done_cleanup(SENDER, 0, 0);
}

struct rte_eth_stats
stats_of(uint16_t port)
{
	struct rte_eth_stats stats;

	assert_ok(rte_eth_stats_get(port, &stats));
	return stats;
}

uint64_t
xstat(uint16_t port, const char *name)
{
	uint64_t id = 0, value = 0;

	assert_ok(rte_eth_xstats_get_id_by_name(port, name, &id));
	assert_int_equal(rte_eth_xstats_get_by_id(port, &id, &value, 1), 1);
	return value;
}

static const char *
unchecked_log(void)
{
	size_t from = log_capture.checked;

	fflush(log_capture.stream);
	log_capture.checked = log_capture.len;
	return log_capture.text + from;
}

void
assert_logged(const char *text)
{
	assert_says(unchecked_log(), text);
}

int
fixture_teardown(void **state __rte_unused)
{
	for (int adapter = SENDER; on_model() && adapter <= RECEIVER; adapter++)
		hca_model_set(adapter, "hold", 0);
	close_ports();
	waiting_since = 0;
	if (leaks_ignored)
		__lsan_enable();
	leaks_ignored = false;
	fputs(unchecked_log(), stderr);
	while (changed_count > 0) {
		changed_count--;
		hca_model_set(changed[changed_count].adapter, changed[changed_count].name,
			      changed[changed_count].value);
	}
	if (on_model())
		hca_model_clear_counters();
	assert_model(HCA_MODEL_BOTH, "objects", 0);
	assert_int_equal(rte_mempool_in_use_count(pool), 0);
	return 0;
}

/* One lcore that may run wherever the process may, so that tests do not queue for a core. */
static void
name_lcores(char *text, size_t size)
{
	size_t len = snprintf(text, size, "--lcores=0@(");
	cpu_set_t allowed;

	sched_getaffinity(0, sizeof(allowed), &allowed);
	for (int cpu = 0; cpu < RTE_MAX_LCORE; cpu++)
		if (CPU_ISSET(cpu, &allowed))
			len += snprintf(text + len, size - len, "%d,", cpu);
	text[len - 1] = ')';
}

int
suite_setup(void **state __rte_unused)
{
	char lcores[RTE_MAX_LCORE * 5];
	const char *argv[] = {
		"test",
		fixture_hugepages ? "--in-memory" : "--no-huge",
		fixture_hugepages ? "-m2" : "-m128",
		"--no-pci",
		"--no-shconf",
		"--no-telemetry",
		"--iova-mode=va",
		"--log-level=lib.eal:error",
		lcores,
	};

	name_lcores(lcores, sizeof(lcores));
	if (rte_eal_init(RTE_DIM(argv), (char **)argv) < 0)
		return -1;
	log_capture.stream = open_memstream(&log_capture.text, &log_capture.len);
	rte_openlog_stream(log_capture.stream);
	pool = rte_pktmbuf_pool_create("test", POOL_MBUFS, 64, 0, RTE_MBUF_DEFAULT_BUF_SIZE, 0);
	return pool != NULL ? 0 : -1;
}

int
suite_teardown(void **state __rte_unused)
{
	rte_openlog_stream(stderr);
	fclose(log_capture.stream);
	free(log_capture.text);
	rte_mempool_free(pool);
	rte_eal_cleanup();
	return 0;
}
