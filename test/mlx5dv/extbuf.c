/* SPDX-License-Identifier: BSD-3-Clause */
/* Attaches mbufs to external buffers. */

#include <stdlib.h>

#include "extbuf.h"

unsigned int attached_count;

static void
on_detach(void *buffer __rte_unused, void *info)
{
	attached_count--;
	free(info);
}

struct rte_mbuf *
attach(void *buffer, uint16_t len)
{
	struct rte_mbuf_ext_shared_info *info = malloc(sizeof(*info));
	struct rte_mbuf *m = rte_pktmbuf_alloc(pool);

	*info = (struct rte_mbuf_ext_shared_info){.free_cb = on_detach, .fcb_opaque = info};
	rte_mbuf_ext_refcnt_set(info, 1);
	rte_pktmbuf_attach_extbuf(m, buffer, RTE_BAD_IOVA, len, info);
	m->pkt_len = m->data_len = len;
	attached_count++;
	return m;
}

static struct frame *
send_from(void *buffer)
{
	static uint32_t seed;
	struct frame *frame = FRAME(.len = EXTBUF_LEN, .seed = seed++);
	struct rte_mbuf *mbufs[] = {attach(buffer, EXTBUF_LEN), attach(buffer, EXTBUF_LEN)};

	memcpy(buffer, frame->bytes, frame->len);
	send_mbufs(mbufs, RTE_DIM(mbufs));
	finish_sending();
	assert_int_equal(attached_count, 0);
	return frame;
}

void
pass_from(void *buffer)
{
	struct frame *frame = send_from(buffer);

	expect_on(0, frame);
	expect_on(0, frame);
}

void
assert_unsendable(void *buffer)
{
	uint64_t before = xstat(SENDER, "tx_unregistered_memory_errors");

	send_from(buffer);
	expect_nothing();
	assert_int_equal(xstat(SENDER, "tx_unregistered_memory_errors"), before + 2);
}
