/* SPDX-License-Identifier: BSD-3-Clause */
/* Completion queues: polling and notification. */

#include "queue/cq.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <rte_bitops.h>
#include <rte_common.h>

#include "diag/error.h"
#include "queue/mbufs.h"

static void
move_head(struct rove_cq *cq, uint32_t head)
{
	cq->notified += head - cq->head;
	cq->head = head;
}

int
rv_cq_resize(struct rove_cq *cq, uint32_t cqe)
{
	uint32_t held = cq->head - cq->tail, size = rte_align32pow2(cqe);
	struct rove_wc *entries;

	if (cqe == 0 || cqe > RV_MAX_CQE)
		return rv_fail(EINVAL, "cqe is %u; it must be from 1 to %u", cqe, RV_MAX_CQE);
	if (cqe < held)
		return rv_fail(EINVAL, "the queue holds %u completions, which is more than %u",
			       held, cqe);
	if (cq->entries != NULL && cq->room == 0)
		return rv_fail(EOVERFLOW, "the completion queue has overrun: create another");
	entries = rv_alloc_with(cq->allocator, cq->heap, size * sizeof(*entries),
				"a completion queue");
	if (entries == NULL)
		return -ENOMEM;
	for (uint32_t i = 0; cq->entries != NULL && i < held; i++)
		entries[i] = cq->entries[(cq->tail + i) & cq->mask];
	rv_free_with(cq->allocator, cq->entries);
	cq->entries = entries;
	cq->tail = 0;
	move_head(cq, held);
	cq->room = size;
	cq->mask = size - 1;
	return 0;
}

int
rv_cq_create(const struct rv_heap *heap, const struct rove_cq_attr *attr, struct rove_cq **result)
{
	struct rove_cq *cq = rv_alloc(heap, sizeof(*cq), "a completion queue");
	int ret;

	if (cq == NULL)
		return -ENOMEM;
	cq->heap = heap;
	cq->allocator = attr->allocator;
	cq->fd = -1;
	ret = rv_cq_resize(cq, attr->cqe);
	if (ret == 0)
		*result = cq;
	else
		rv_free(cq);
	return ret;
}

void
rv_cq_destroy(struct rove_cq *cq)
{
	if (cq->fd >= 0)
		close(cq->fd);
	while (cq->tail != cq->head)
		rv_message_free(cq->entries[cq->tail++ & cq->mask].mbuf);
	rv_free_with(cq->allocator, cq->entries);
	rv_free(cq);
}

static __rte_cold __rte_noinline int
explain_overrun(const struct rove_cq *cq)
{
	return rv_fail(
		EOVERFLOW,
		"the completion queue overran its %u entries: poll it more often, or make it larger",
		cq->mask + 1);
}

int
rove_cq_poll(struct rove_cq *cq, struct rove_wc *wc, unsigned int max)
{
	uint32_t tail = cq->tail, count = RTE_MIN(cq->head - tail, max), mask = cq->mask;
	const struct rove_wc *entries = cq->entries;

	if (cq->head == tail)
		return likely(cq->room > 0) ? 0 : explain_overrun(cq);
	cq->tail = tail + count;
	for (uint32_t i = 0; i < count; i++)
		wc[i] = entries[(tail + i) & mask];
	return count;
}

void
rove_cq_discard(struct rove_cq *cq, uint32_t qp_num)
{
	uint32_t kept = cq->tail;

	for (uint32_t i = cq->tail; i != cq->head; i++)
		if (cq->entries[i & cq->mask].qp_num != qp_num)
			cq->entries[kept++ & cq->mask] = cq->entries[i & cq->mask];
		else
			rv_message_free(cq->entries[i & cq->mask].mbuf);
	move_head(cq, kept);
}

void
rv_cq_overrun(struct rove_cq *cq)
{
	if (cq->room > 0)
		rv_event_raise(&cq->events, ROVE_EVENT_CQ_ERR);
	cq->room = 0;
	if (cq->arming != RV_UNARMED)
		rv_cq_notify(cq, true);
}

int
rove_cq_fd(struct rove_cq *cq)
{
	if (cq->fd < 0)
		cq->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	return cq->fd >= 0 ? cq->fd : rv_fail_errno("cannot create a completion descriptor");
}

static int
arm(struct rove_cq *cq, uint8_t arming)
{
	if (cq->notify == NULL) {
		int fd = rove_cq_fd(cq);

		if (fd < 0)
			return fd;
		eventfd_read(fd, &(eventfd_t){0});
	}
	cq->arming = RTE_MAX(cq->arming, arming);
	return 0;
}

int
rove_cq_arm(struct rove_cq *cq)
{
	return arm(cq, RV_ARMED);
}

int
rove_cq_rearm(struct rove_cq *cq, uint32_t flags)
{
	int ret;

	if (flags & ~(ROVE_CQ_SOLICITED_ONLY | ROVE_CQ_UNREPORTED))
		return rv_fail(EINVAL, "rove_cq_rearm() has unknown flags in %#x", flags);
	if (flags & ROVE_CQ_UNREPORTED)
		cq->notified = cq->tail;
	cq->arming = RV_UNARMED;
	if (flags & ROVE_CQ_SOLICITED_ONLY)
		return arm(cq, RV_ARMED_SOLICITED);
	ret = arm(cq, RV_ARMED);
	if (ret == 0 && cq->head != cq->tail && cq->head != cq->notified) {
		rv_cq_notify(cq, true);
		cq->notified = cq->head;
	}
	return ret;
}

int
rove_cq_arm_solicited(struct rove_cq *cq)
{
	return arm(cq, RV_ARMED_SOLICITED);
}

/* The program reads the completion in a later call, so the descriptor may be signalled first. */
void
rv_cq_notify(struct rove_cq *cq, bool urgent)
{
	if (cq->arming == RV_ARMED_SOLICITED && !urgent)
		return;
	cq->arming = RV_UNARMED;
	cq->notified = cq->head + 1;
	if (cq->notify != NULL)
		cq->notify(cq->events.context);
	else
		eventfd_write(cq->fd, 1);
}

const char *
rove_wc_status_str(unsigned int status)
{
	static const char *const words[] = {
		[ROVE_WC_SUCCESS] = "success",
		[ROVE_WC_LOC_LEN_ERR] = "local length error",
		[ROVE_WC_LOC_QP_OP_ERR] = "local QP operation error",
		[ROVE_WC_LOC_PROT_ERR] = "local protection error",
		[ROVE_WC_WR_FLUSH_ERR] = "flushed",
		[ROVE_WC_MW_BIND_ERR] = "memory window error",
		[ROVE_WC_BAD_RESP_ERR] = "bad response",
		[ROVE_WC_LOC_ACCESS_ERR] = "local access error",
		[ROVE_WC_REM_INV_REQ_ERR] = "remote invalid request",
		[ROVE_WC_REM_ACCESS_ERR] = "remote access error",
		[ROVE_WC_REM_OP_ERR] = "remote operation error",
		[ROVE_WC_RETRY_EXC_ERR] = "retry exceeded",
		[ROVE_WC_RNR_RETRY_EXC_ERR] = "RNR retry exceeded",
	};

	return status < RTE_DIM(words) && words[status] != NULL ? words[status] : "unknown status";
}
