/* SPDX-License-Identifier: BSD-3-Clause */
/* ibv_poll_cq() and extended CQ polling. Polling an empty CQ runs the device. */

#include <time.h>

#include <rte_cycles.h>

#include "objects/objects.h"
#include "progress/coalesce.h"
#include "progress/linger.h"

#define BURST 32
#define KIND_UDP_IPV6 0x9
#define KIND_UDP_IPV4 0xa
#define NS_PER_SECOND 1000000000

static uint64_t
to_ns(uint64_t ticks)
{
	return (unsigned __int128)ticks * NS_PER_SECOND / vb_process.clock_hz;
}

uint64_t
vb_clock_ns(void)
{
	return to_ns(rte_rdtsc());
}

/*
 * A program that has just armed a CQ drains it, and then waits for an event. The progress thread
 * or that wait polls the worker for it, so polling the worker here would only cost a system call.
 */
static inline bool
is_being_drained(struct vb_cq *cq, const struct vb_worker *worker)
{
	unsigned int left = atomic_load_explicit(&cq->drains, memory_order_relaxed);

	if (likely(left == 0))
		return false;
	atomic_store_explicit(&cq->drains, left - 1, memory_order_relaxed);
	return vb_state_of(worker) != VB_STANDBY || worker->has_event_loop;
}

/* Takes completions from one worker's part of a CQ. If there are none and `run`, it polls first. */
static __rte_always_inline int
take_from(struct vb_cq *cq, struct vb_worker *worker, struct rove_wc *wc, int max, bool run)
{
	unsigned int work = 0;
	struct rove_cq *part;
	int count, ret = vb_enter_worker(worker, cq->object.generation);

	if (ret != 0)
		return RTE_MIN(-ret, -1); /* shows the analyzer that it is no count */
	part = cq->rove[worker->index];
	if (likely(!worker->has_event_loop) || cq->drains == 0)
		vb_coalesce_before_poll(worker);
	count = rove_cq_poll(part, wc, max);
	run = run && !(count == 0 && is_being_drained(cq, worker));
	if (count == 0 && run) {
		work = vb_poll(worker);
		count = rove_cq_poll(part, wc, max);
	}
	if (count > 0 && (wc[0].opcode | wc[count - 1].opcode) & ROVE_WC_RECV)
		vb_coalesce_note_message(worker);
	if (work > 0)
		vb_coalesce_acks(worker);
	if (unlikely(count < 0))
		vb_check_and_report(count);
	/* A status alone does not say why the peer was silent. */
	for (int i = 0; i < count; i++)
		if (unlikely(wc[i].status != ROVE_WC_SUCCESS &&
			     wc[i].status != ROVE_WC_WR_FLUSH_ERR))
			vb_qp_explain(vb_qp_find(vb_owner_of(&cq->object), wc[i].qp_num));
	if (run)
		vb_linger_after_poll(worker, wc, count, work);
	vb_progress_count_poll(worker, count == 0 && run);
	vb_lock_release(&worker->lock);
	return count;
}

/* The parts take turns to be first, so that a busy one cannot hide the others. */
static __rte_noinline int
take_from_several(struct vb_cq *cq, uint32_t set, struct rove_wc *wc, int max, bool run)
{
	int total = 0, count = 0;

	while (set != 0 && total < max && count >= 0) {
		uint32_t index = vb_next_in_set(set, cq->turn + 1);

		cq->turn = index;
		set &= ~(1u << index);
		count = take_from(cq, &vb_workers[index], wc + total, max - total, run);
		total += RTE_MAX(count, 0);
	}
	return total ?: count;
}

static __rte_always_inline int
take(struct vb_cq *cq, struct rove_wc *wc, int max, bool run)
{
	uint32_t set = atomic_load_explicit(&cq->workers, memory_order_acquire);
	int count = likely((set & (set - 1)) == 0) ?
			    take_from(cq, &vb_workers[__builtin_ctz(set)], wc, max, run) :
			    take_from_several(cq, set, wc, max, run);

	if (count == 0 && run && unlikely(vb_caller.workers & ~set))
		vb_progress_help(set);
	return count;
}

/* RoCE has no SL. ConnectX puts the packet type there, and UCX drops datagrams without it. */
static inline uint8_t
sl_of(const struct rove_wc *wc)
{
	if (!(wc->flags & ROVE_WC_GRH))
		return 0;
	return wc->ip_version == 4 ? KIND_UDP_IPV4 : KIND_UDP_IPV6;
}

static inline void
translate(const struct rove_wc *from, struct ibv_wc *to)
{
	*to = (struct ibv_wc){
		.wr_id = from->wr_id,
		.status = from->status,
		.opcode = from->opcode,
		.byte_len = from->byte_len,
		.imm_data = from->imm_data,
		.qp_num = from->qp_num,
		.src_qp = from->src_qp,
		.wc_flags = from->flags,
		.sl = sl_of(from),
	};
}

int
vb_poll_cq(struct ibv_cq *ibv, int max, struct ibv_wc *wc)
{
	struct vb_cq *cq = VB(cq, ibv);
	struct rove_wc taken[BURST];
	int total = 0, count = BURST;

	while (count == BURST && total < max) {
		count = take(cq, taken, RTE_MIN(max - total, BURST), total == 0);
		for (int i = 0; i < count; i++)
			translate(&taken[i], &wc[total++]);
	}
	return total == 0 && count < 0 ? count : total;
}

static struct vb_cq *
cq_of(struct ibv_cq_ex *ex)
{
	return container_of(ex, struct vb_cq, ex);
}

/* Takes one completion at a time, so that none is lost wherever the program stops. */
static int
advance(struct vb_cq *cq, bool run)
{
	int count = take(cq, &cq->current, 1, run);

	if (count == 1) {
		cq->ex.wr_id = cq->current.wr_id;
		cq->ex.status = cq->current.status;
	}
	return count == 1 ? 0 : count == 0 ? ENOENT : -count;
}

static int
start_poll(struct ibv_cq_ex *ex, struct ibv_poll_cq_attr *attr)
{
	struct vb_cq *cq = cq_of(ex);
	int ret;

	if (attr != NULL && attr->comp_mask != 0)
		return EINVAL;
	pthread_mutex_lock(&cq->polling);
	ret = advance(cq, true);
	if (ret != 0)
		pthread_mutex_unlock(&cq->polling);
	return ret;
}

static int
next_poll(struct ibv_cq_ex *ex)
{
	return advance(cq_of(ex), false);
}

static void
end_poll(struct ibv_cq_ex *ex)
{
	pthread_mutex_unlock(&cq_of(ex)->polling);
}

#define READER(name, type, member)                    \
	static type read_##name(struct ibv_cq_ex *ex) \
	{                                             \
		return cq_of(ex)->current.member;     \
	}

READER(opcode, enum ibv_wc_opcode, opcode)
READER(byte_len, uint32_t, byte_len)
READER(imm_data, __be32, imm_data)
READER(qp_num, uint32_t, qp_num)
READER(src_qp, uint32_t, src_qp)
READER(wc_flags, unsigned int, flags)

static uint8_t
read_sl(struct ibv_cq_ex *ex)
{
	return sl_of(&cq_of(ex)->current);
}

/* For the members that RoCE does not have. */
static uint32_t
read_zero_word(struct ibv_cq_ex *ex __rte_unused)
{
	return 0;
}

static uint8_t
read_zero_byte(struct ibv_cq_ex *ex __rte_unused)
{
	return 0;
}

static uint64_t
read_timestamp(struct ibv_cq_ex *ex)
{
	return to_ns(cq_of(ex)->current.timestamp);
}

static uint64_t
read_wallclock(struct ibv_cq_ex *ex)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return (uint64_t)now.tv_sec * NS_PER_SECOND + now.tv_nsec -
	       (vb_clock_ns() - read_timestamp(ex));
}

void
vb_poll_ops(struct ibv_cq_ex *ex)
{
	ex->start_poll = start_poll;
	ex->next_poll = next_poll;
	ex->end_poll = end_poll;
	ex->read_opcode = read_opcode;
	ex->read_vendor_err = read_zero_word;
	ex->read_byte_len = read_byte_len;
	ex->read_imm_data = read_imm_data;
	ex->read_qp_num = read_qp_num;
	ex->read_src_qp = read_src_qp;
	ex->read_wc_flags = read_wc_flags;
	ex->read_slid = read_zero_word;
	ex->read_sl = read_sl;
	ex->read_dlid_path_bits = read_zero_byte;
	ex->read_completion_ts = read_timestamp;
	ex->read_completion_wallclock_ns = read_wallclock;
}
