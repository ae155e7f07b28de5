/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks the arguments of the channels' public calls, and reports errors, as <rove.h> promises. */
#ifndef RV_CHANNEL_ARGUMENTS_H
#define RV_CHANNEL_ARGUMENTS_H

#include <errno.h>

#include <rte_mbuf.h>

#include <rove.h>

/* Sets the error message and yields -code. */
#define rv_channel_fail(code, ...) (rove_set_last_error(__VA_ARGS__), -(code))

/* Returns from a public function that was given NULL. */
#define RV_CHANNEL_REQUIRE(pointer, what)                                                   \
	do {                                                                                \
		if ((pointer) == NULL)                                                      \
			return rv_channel_fail(EINVAL, "%s(): %s is NULL", __func__, what); \
	} while (0)

static inline int
rv_check_chain(const struct rte_mbuf *chain)
{
	uint64_t length = chain->data_len, count = 1;

	for (const struct rte_mbuf *segment = chain->next; segment != NULL;
	     segment = segment->next) {
		length += segment->data_len;
		count++;
	}
	if (unlikely(length != chain->pkt_len || count != chain->nb_segs))
		return rv_channel_fail(
			EINVAL, "an mbuf's pkt_len of %u and nb_segs of %u must fit its segments",
			chain->pkt_len, chain->nb_segs);
	return 0;
}

/* Returns `length` if a message of that length fits. */
static inline int
rv_check_buffer(const struct iovec *buffer, int length)
{
	if (likely((size_t)length <= buffer->iov_len))
		return length;
	return rv_channel_fail(EMSGSIZE, "a message of %d bytes does not fit a buffer of %zu",
			       length, buffer->iov_len);
}

/* Checks the program's attributes, which may be NULL, and fills in the defaults. */
int rv_channel_read_attr(const struct rove_channel_group_attr *theirs,
			 struct rove_channel_group_attr *attr);
int rv_channel_write_info(struct rove_channel_info *theirs, const struct rove_channel_info *info);

#endif
