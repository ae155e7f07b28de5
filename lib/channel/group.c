/* SPDX-License-Identifier: BSD-3-Clause */
/* Creates and destroys a group of channels, with the queues and the memory that they share. */

#include <stdlib.h>

#include "channel/channel.h"

/* A SEND is one packet, of up to the largest path MTU. */
#define BUFFER_SIZE 4096
/* Short packets touch only the start of each buffer, which so falls into different cache sets. */
#define BUFFER_STRIDE (BUFFER_SIZE + 2 * RTE_CACHE_LINE_SIZE)

/* Sends name the rings, the heap and any pool's mbufs, so their region is all memory, to read. */
static int
register_memory(struct rove_channel_group *group)
{
	struct rove_mr_attr all = {sizeof(all), .length = SIZE_MAX,
				   .access = ROVE_ACCESS_ON_DEMAND};
	struct rove_mr_attr buffers = {sizeof(buffers),
				       .length = (size_t)RV_CHANNEL_RECEIVES * BUFFER_STRIDE,
				       .access = ROVE_ACCESS_LOCAL_WRITE};
	int ret = rove_buffer_alloc(group->device, buffers.length, &group->receive_memory);

	buffers.addr = group->receive_memory;
	ret = ret ?: rove_mr_register(group->pd, &buffers, &group->receive_mr);
	ret = ret ?: rove_mr_register(group->pd, &all, &group->send_mr);
	if (ret == 0)
		group->send_key = rove_mr_lkey(group->send_mr);
	return ret;
}

/* A shared receive queue names its worker by index. */
static uint16_t
worker_index(struct rove_device *device)
{
	struct rove_device *worker;

	for (uint16_t i = 0; rove_device_worker(device, i, &worker) == 0; i++)
		if (worker == device)
			return i;
	return 0;
}

static int
create_queues(struct rove_channel_group *group)
{
	struct rove_cq_attr cq = {sizeof(cq), .cqe = 2 * RV_CHANNEL_RECEIVES};
	int ret = rove_cm_queue_create(group->device, &group->cm_queue);

	group->cq_size = cq.cqe;
	return ret ?: rove_cq_create(group->device, &cq, &group->cq);
}

static int
post_receives(void *argument)
{
	struct rove_channel_group *group = argument;
	int ret = 0;

	for (size_t i = 0; i < RV_CHANNEL_RECEIVES && ret >= 0; i++) {
		struct rove_recv_wr wr = {.wr_id = i, .sg_list = &group->buffers[i], .num_sge = 1};

		group->buffers[i] =
			(struct rove_sge){(uintptr_t)group->receive_memory + i * BUFFER_STRIDE,
					  BUFFER_SIZE, rove_mr_lkey(group->receive_mr)};
		ret = rove_post_srq_recv(group->srq, &wr, 1);
	}
	return RTE_MIN(ret, 0);
}

/* Plain channels do without, since they send and receive mbufs. */
static int
create_shared_receives(struct rove_channel_group *group)
{
	struct rove_srq_attr srq = {sizeof(srq), .max_wr = RV_CHANNEL_RECEIVES, .max_sge = 1,
				    .worker = worker_index(group->device)};
	int ret = register_memory(group) ?: rove_srq_create(group->pd, &srq, &group->srq);

	return ret ?: rove_worker_call(group->device, post_receives, group);
}

int
rove_channel_group_create(struct rove_device *device, const struct rove_channel_group_attr *theirs,
			  struct rove_channel_group **result)
{
	RV_CHANNEL_REQUIRE(device, "the device");
	RV_CHANNEL_REQUIRE(result, "the place for the result");
	struct rove_channel_group_attr attr = {0};
	struct rove_channel_group *group;
	int ret = rv_channel_read_attr(theirs, &attr);

	if (ret < 0)
		return ret;
	group = calloc(1, sizeof(*group));
	if (group == NULL)
		return rv_channel_fail(ENOMEM, "too little memory for a group of channels");
	group->attr = attr;
	group->device = device;
	group->plain = attr.plain_tag != 0;
	group->handshake = group->plain ? &rv_plain_handshake : &rv_stream_handshake;
	TAILQ_INIT(&group->eventful);
	TAILQ_INIT(&group->deferred);
	TAILQ_INIT(&group->timed);
	rv_store_init(&group->store, attr.pool, attr.max_message, attr.max_spill);
	ret = rove_pd_create(device, &group->pd) ?: create_queues(group);
	if (ret == 0 && !group->plain)
		ret = create_shared_receives(group);
	if (ret < 0)
		rove_channel_group_destroy(group);
	else
		*result = group;
	return ret;
}

/* A QP that fails completes each of its requests, and any number of QPs may fail in one poll. */
int
rv_group_make_room(struct rove_channel_group *group)
{
	uint32_t each = rv_group_send_depth(group) + group->attr.plain_receives;
	uint64_t needed = RV_CHANNEL_RECEIVES + (group->channel_count + UINT64_C(1)) * each;
	uint32_t size = rte_align32pow2(needed);
	int ret;

	if (group->channel_count == group->attr.max_channels)
		return rv_channel_fail(ENOSPC,
				       "the group has its limit of %u channels: raise max_channels",
				       group->attr.max_channels);
	if (needed <= group->cq_size)
		return 0;
	ret = rove_cq_resize(group->cq, size);
	if (ret == 0)
		group->cq_size = size;
	return ret;
}

/* Also cleans up after a creation that has failed. */
int
rove_channel_group_destroy(struct rove_channel_group *group)
{
	RV_CHANNEL_REQUIRE(group, "the group");
	struct rv_listener *listener;

	while ((listener = SLIST_FIRST(&group->listeners)) != NULL) {
		SLIST_REMOVE_HEAD(&group->listeners, link);
		rove_cm_destroy(listener->id);
		free(listener);
	}
	while (!LIST_EMPTY(&group->channels))
		rv_channel_free(LIST_FIRST(&group->channels));
	if (group->srq != NULL)
		rove_srq_destroy(group->srq);
	if (group->cq != NULL)
		rove_cq_destroy(group->cq);
	if (group->cm_queue != NULL)
		rove_cm_queue_destroy(group->cm_queue);
	if (group->send_mr != NULL)
		rove_mr_deregister(group->send_mr);
	if (group->receive_mr != NULL)
		rove_mr_deregister(group->receive_mr);
	if (group->pd != NULL)
		rove_pd_destroy(group->pd);
	rove_buffer_free(group->receive_memory);
	free(group);
	return 0;
}
