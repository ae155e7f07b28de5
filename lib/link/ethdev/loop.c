/* SPDX-License-Identifier: BSD-3-Clause */
/* The link within one process: two ring ports, back to back. */

#include <errno.h>
#include <pthread.h>

#include <rte_eth_ring.h>

#include "diag/error.h"
#include "link/ethdev/ethdev.h"

/* The pool covers two full rings, and all that the two ends can hold. */
#define RING_SIZE 256

struct pair {
	struct rv_inbox to[2];
	struct rte_mempool *pool;
	unsigned int open_ends;
};

struct end {
	struct rv_ethdev ethdev;
	struct pair *pair;
	struct rv_inbox *out;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct pair *half_open;
static unsigned int serial;

static bool
loop_flush(struct rv_link *link)
{
	struct end *end = container_of(link, struct end, ethdev.base.link);
	bool backlog = rv_ethdev_flush(link);

	rv_inbox_wake(end->out);
	return backlog;
}

static unsigned int
loop_receive(struct rv_link *link, struct rv_frame *frames)
{
	struct rv_mbuf_link *self = rv_mbuf_link_of(link);

	rv_sleeper_poll(&self->inbox->sleeper, &self->polls_left);
	return rv_ethdev_receive(link, frames);
}

static void
free_pair(struct pair *pair)
{
	rv_inbox_close(&pair->to[0]);
	rv_inbox_close(&pair->to[1]);
	rte_mempool_free(pair->pool);
	if (half_open == pair)
		half_open = NULL;
	rv_free(pair);
}

static struct pair *
create_pair(const struct rv_heap *heap)
{
	struct pair *pair = rv_alloc(heap, sizeof(*pair), "a loop");

	if (pair == NULL)
		return NULL;
	if (rv_inbox_open(&pair->to[0], heap, RING_SIZE, true) == 0 &&
	    rv_inbox_open(&pair->to[1], heap, RING_SIZE, true) == 0 &&
	    rv_ethdev_create_small_pool(heap, &pair->pool) == 0)
		return pair;
	free_pair(pair);
	return NULL;
}

static int
loop_close(struct rv_link *link)
{
	struct end *end = container_of(link, struct end, ethdev.base.link);

	pthread_mutex_lock(&lock);
	rv_ethdev_stop(&end->ethdev);
	if (--end->pair->open_ends == 0)
		free_pair(end->pair);
	pthread_mutex_unlock(&lock);
	rv_free(end);
	return 0;
}

static int
start_end(struct end *end, struct pair *pair, const struct rv_link_attr *attr)
{
	struct rv_link *link = &end->ethdev.base.link;
	unsigned int side = pair->open_ends;
	char name[RTE_RING_NAMESIZE];
	int ret;

	end->pair = pair;
	end->ethdev.base.inbox = &pair->to[side];
	end->out = &pair->to[!side];
	snprintf(name, sizeof(name), "rove%u", serial++);
	ret = rte_eth_from_rings(name, &pair->to[side].ring, 1, &end->out->ring, 1,
				 rte_socket_id());
	if (ret < 0)
		return rv_fail(ENOSPC, "DPDK has no room for another ring port");
	end->ethdev.base.port = ret;
	end->ethdev.base.pool = pair->pool;
	ret = rv_ethdev_start(&end->ethdev, attr, &(struct rv_interface){0});
	if (ret < 0) {
		rv_ethdev_stop(&end->ethdev);
		return ret;
	}
	link->receive = loop_receive;
	link->medium = RV_MEDIUM_MEMORY;
	link->flush = loop_flush;
	link->wake_fd = rv_mbuf_link_wake_fd;
	link->arm = rv_mbuf_link_arm;
	link->close = loop_close;
	link->slot = RV_FIRST_SLOT + side;
	pair->open_ends++;
	half_open = side == 0 ? pair : NULL;
	return 0;
}

bool
rv_loop_is_half_open(void)
{
	bool answer;

	pthread_mutex_lock(&lock);
	answer = half_open != NULL;
	pthread_mutex_unlock(&lock);
	return answer;
}

int
rv_loop_open(const struct rv_link_attr *attr, struct rv_link **link)
{
	struct end *end = rv_alloc(attr->heap, sizeof(*end), "a loop");
	struct pair *pair;
	int ret;

	if (end == NULL)
		return -ENOMEM;
	pthread_mutex_lock(&lock);
	pair = half_open ?: create_pair(attr->heap);
	ret = pair != NULL ? start_end(end, pair, attr) : -ENOMEM;
	if (pair != NULL && pair->open_ends == 0)
		free_pair(pair);
	pthread_mutex_unlock(&lock);

	if (ret == 0)
		*link = &end->ethdev.base.link;
	else
		rv_free(end);
	return ret;
}
