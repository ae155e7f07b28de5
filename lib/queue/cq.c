/* SPDX-License-Identifier: BSD-3-Clause */
/* Completion queues: polling and notification. */

#include "queue/cq.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <rte_common.h>

#include "diag/error.h"

int
rv_cq_create(const struct rv_heap *heap, uint32_t entries, struct rove_cq **result)
{
	struct rove_cq *cq;

	if (entries == 0 || entries > RV_MAX_CQE)
		return rv_fail(EINVAL, "cqe is %u; it must be from 1 to %u", entries, RV_MAX_CQE);
	entries = rte_align32pow2(entries);
	cq = rv_alloc(heap, sizeof(*cq) + entries * sizeof(cq->entries[0]), "a completion queue");
	if (cq == NULL)
		return -ENOMEM;
	cq->mask = entries - 1;
	cq->fd = -1;
	*result = cq;
	return 0;
}

void
rv_cq_destroy(struct rove_cq *cq)
{
	if (cq->fd >= 0)
		close(cq->fd);
	rv_free(cq);
}

int
rove_cq_poll(struct rove_cq *cq, struct rove_wc *wc, unsigned int max)
{
	uint32_t tail = cq->tail, count = RTE_MIN(cq->head - tail, max);

	if (unlikely(cq->overrun) && cq->head == tail)
		return rv_fail(
			EOVERFLOW,
			"the completion queue overran its %u entries: poll it more often, or make it larger",
			cq->mask + 1);
	for (uint32_t i = 0; i < count; i++)
		wc[i] = cq->entries[(tail + i) & cq->mask];
	cq->tail = tail + count;
	return count;
}

int
rove_cq_fd(struct rove_cq *cq)
{
	if (cq->fd < 0)
		cq->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	return cq->fd >= 0 ? cq->fd : rv_fail_errno("cannot create a completion descriptor");
}

int
rove_cq_arm(struct rove_cq *cq)
{
	int fd = rove_cq_fd(cq);
	eventfd_t events;

	if (fd < 0)
		return fd;
	eventfd_read(fd, &events);
	cq->armed = true;
	return 0;
}

void
rv_cq_notify(struct rove_cq *cq)
{
	cq->armed = false;
	eventfd_write(cq->fd, 1);
}

const char *
rove_wc_status_str(unsigned int status)
{
	static const char *const words[] = {
		[ROVE_WC_SUCCESS] = "success",
		[ROVE_WC_LOC_LEN_ERR] = "local length error",
		[ROVE_WC_LOC_PROT_ERR] = "local protection error",
		[ROVE_WC_WR_FLUSH_ERR] = "flushed",
		[ROVE_WC_BAD_RESP_ERR] = "bad response",
		[ROVE_WC_REM_INV_REQ_ERR] = "remote invalid request",
		[ROVE_WC_REM_ACCESS_ERR] = "remote access error",
		[ROVE_WC_REM_OP_ERR] = "remote operation error",
		[ROVE_WC_RETRY_EXC_ERR] = "retry exceeded",
		[ROVE_WC_RNR_RETRY_EXC_ERR] = "RNR retry exceeded",
	};

	return status < RTE_DIM(words) && words[status] != NULL ? words[status] : "unknown status";
}
