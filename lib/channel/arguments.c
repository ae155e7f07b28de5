/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads a group's attributes and writes a channel's information, whichever release sized them. */

#include "channel/arguments.h"

#include "channel/store.h"
#include "channel/wire.h"

#define MOST_STRUCT_SIZE 4096
#define DEFAULT_MAX_MESSAGE (2u << 20)
#define MOST_MAX_MESSAGE (1u << 30)
#define DEFAULT_WINDOW (16u << 10)
#define LEAST_WINDOW (1u << 10)
#define MOST_WINDOW (16u << 20)
#define DEFAULT_MAX_CHANNELS 16384
#define DEFAULT_KEEPALIVE_MS 400
#define DEFAULT_RETRY_MS 800
#define MOST_ACK_TIMEOUT 31
#define ACK_TIMEOUT_UNIT_NS UINT64_C(4096)
#define NS_PER_MS UINT64_C(1000000)
#define DEFAULT_PLAIN_DEPTH 64
#define MOST_PLAIN_DEPTH 16384
#define DEFAULT_RESUME_MS 10000
#define DEFAULT_MAX_SPILL (UINT64_C(64) << 20)

static int
check_size(size_t size, const char *name)
{
	if (size > sizeof(size) && size <= MOST_STRUCT_SIZE)
		return 0;
	return rv_channel_fail(EINVAL, "the size member must be set to sizeof(struct %s)", name);
}

static int
copy_attr(const struct rove_channel_group_attr *theirs, struct rove_channel_group_attr *attr)
{
	if (check_size(theirs->size, "rove_channel_group_attr") < 0)
		return -EINVAL;
	for (size_t i = sizeof(*attr); i < theirs->size; i++)
		if (((const uint8_t *)theirs)[i] != 0)
			return rv_channel_fail(
				ENOTSUP,
				"struct rove_channel_group_attr has members set that need a later Rove");
	memcpy(attr, theirs, RTE_MIN(theirs->size, sizeof(*attr)));
	if (attr->reserved != 0)
		return rv_channel_fail(
			EINVAL,
			"the reserved member of struct rove_channel_group_attr must be zero");
	return 0;
}

static bool
holds_mbufs(struct rte_mempool *pool)
{
	bool has_buffers;

	if (pool->private_data_size < sizeof(struct rte_pktmbuf_pool_private))
		return false;
	has_buffers = !(rte_pktmbuf_priv_flags(pool) & RTE_PKTMBUF_POOL_F_PINNED_EXT_BUF);
	return pool->elt_size >= sizeof(struct rte_mbuf) + rte_pktmbuf_priv_size(pool) +
					 (has_buffers ? rte_pktmbuf_data_room_size(pool) : 0);
}

/* Eight ACK timeouts must outlast four keepalive intervals, so that keepalive sets the limit. */
static uint32_t
default_ack_timeout(uint32_t keepalive_ms)
{
	uint32_t code = 1;

	while (code < MOST_ACK_TIMEOUT &&
	       ACK_TIMEOUT_UNIT_NS << code < keepalive_ms * NS_PER_MS / 2)
		code++;
	return code;
}

static int
complete_depth(uint32_t *depth, const char *name)
{
	*depth = *depth ?: DEFAULT_PLAIN_DEPTH;
	if (rte_is_power_of_2(*depth) && *depth <= MOST_PLAIN_DEPTH)
		return 0;
	return rv_channel_fail(EINVAL, "%s is %u; it must be a power of two up to %u", name, *depth,
			       MOST_PLAIN_DEPTH);
}

static int
complete_plain(struct rove_channel_group_attr *attr)
{
	if (attr->plain_tag == 0) {
		if (attr->plain_greeting != 0 || attr->plain_sends != 0 ||
		    attr->plain_receives != 0)
			return rv_channel_fail(EINVAL,
					       "the members for plain channels need a plain_tag");
		return 0;
	}
	if (attr->pool == NULL)
		return rv_channel_fail(EINVAL, "plain channels need a pool");
	if (rte_cpu_to_be_32(attr->plain_tag) == RV_CHANNEL_MAGIC)
		return rv_channel_fail(EINVAL,
				       "the plain_tag 'RCh1' is that of the other channels");
	return complete_depth(&attr->plain_sends, "plain_sends") ?:
		       complete_depth(&attr->plain_receives, "plain_receives");
}

int
rv_channel_read_attr(const struct rove_channel_group_attr *theirs,
		     struct rove_channel_group_attr *attr)
{
	int ret = theirs != NULL ? copy_attr(theirs, attr) : 0;
	uint32_t most = MOST_MAX_MESSAGE;

	if (ret < 0)
		return ret;
	if (attr->pool != NULL && !holds_mbufs(attr->pool))
		return rv_channel_fail(
			EINVAL,
			"'%s' is not a pool of mbufs: make it with rte_pktmbuf_pool_create()",
			attr->pool->name);
	if (attr->pool != NULL)
		most = RTE_MIN(most, rv_store_max_message(attr->pool));
	if (most == 0)
		return rv_channel_fail(EINVAL,
				       "the pool must have at least 3 mbufs, with room for data");
	attr->max_message = attr->max_message ?: RTE_MIN(DEFAULT_MAX_MESSAGE, most);
	if (attr->plain_tag != 0)
		most = MOST_MAX_MESSAGE;
	if (attr->max_message > most)
		return rv_channel_fail(
			EINVAL, "max_message is %u; the most is %u%s", attr->max_message, most,
			most < MOST_MAX_MESSAGE ? ", which a third of the pool holds" : "");
	attr->window = attr->window ?: DEFAULT_WINDOW;
	if (!rte_is_power_of_2(attr->window) || attr->window < LEAST_WINDOW ||
	    attr->window > MOST_WINDOW)
		return rv_channel_fail(EINVAL,
				       "window is %u; it must be a power of two from %u to %u",
				       attr->window, LEAST_WINDOW, MOST_WINDOW);
	attr->max_channels = attr->max_channels ?: DEFAULT_MAX_CHANNELS;
	attr->keepalive_ms = attr->keepalive_ms ?: DEFAULT_KEEPALIVE_MS;
	attr->resume_ms = attr->resume_ms ?: DEFAULT_RESUME_MS;
	attr->max_spill =
		attr->max_spill ?: RTE_MAX(DEFAULT_MAX_SPILL, (uint64_t)attr->max_message);
	attr->retry_ms = attr->retry_ms ?: DEFAULT_RETRY_MS;
	attr->ack_timeout = attr->ack_timeout ?: default_ack_timeout(attr->keepalive_ms);
	if (attr->ack_timeout > MOST_ACK_TIMEOUT)
		return rv_channel_fail(EINVAL, "ack_timeout is %u; the most is %u",
				       attr->ack_timeout, MOST_ACK_TIMEOUT);
	return complete_plain(attr);
}

int
rv_channel_write_info(struct rove_channel_info *theirs, const struct rove_channel_info *info)
{
	size_t size = theirs->size;

	if (check_size(size, "rove_channel_info") < 0)
		return -EINVAL;
	if (size > sizeof(*info))
		memset(theirs, 0, size);
	memcpy(theirs, info, RTE_MIN(size, sizeof(*info)));
	theirs->size = size;
	return 0;
}
