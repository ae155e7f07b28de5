/* SPDX-License-Identifier: BSD-3-Clause */
/* The ibv_wr_*() calls. They build a batch, which is posted whole or not at all. */

#include "objects/objects.h"
#include "progress/coalesce.h"

#define UD_OPERATIONS (IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM)
#define UC_OPERATIONS                                                                     \
	(UD_OPERATIONS | IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM | \
	 IBV_QP_EX_WITH_LOCAL_INV | IBV_QP_EX_WITH_BIND_MW)
#ifdef HAVE_IBV_WR_FLUSH
#define FLUSH_OPERATION IBV_QP_EX_WITH_FLUSH
#else
#define FLUSH_OPERATION 0
#endif
#define RC_OPERATIONS ((IBV_QP_EX_WITH_TSO - 1) | FLUSH_OPERATION | IBV_QP_EX_WITH_ATOMIC_WRITE)

struct vb_batch {
	pthread_mutex_t building; /* from ibv_wr_start() to its end */
	uint32_t count;
	int error;
	/* Each request has a list, or one entry and then its inline bytes. */
	size_t stride;
	uint8_t *lists;
	/* One more than the send queue holds. The extra entry absorbs any overflow. */
	struct rove_send_wr requests[];
};

static struct vb_qp *
qp_of(struct ibv_qp_ex *ex)
{
	return container_of(ex, struct vb_qp, ex);
}

static void
fail_batch(struct vb_batch *batch, int error, const char *cause)
{
	batch->error = batch->error ?: vb_refuse(error, cause);
}

static struct rove_send_wr *
current(struct ibv_qp_ex *ex)
{
	struct vb_batch *batch = qp_of(ex)->batch;

	if (unlikely(batch->count == 0)) {
		fail_batch(batch, EINVAL, "ibv_wr_set_*() came before any request");
		batch->requests[0].sg_list = (struct rove_sge *)batch->lists;
	}
	return &batch->requests[batch->count - (batch->count > 0)];
}

static struct rove_send_wr *
add(struct ibv_qp_ex *ex, enum rove_wr_opcode opcode, uint32_t rkey, uint64_t remote_addr)
{
	struct vb_qp *qp = qp_of(ex);
	struct vb_batch *batch = qp->batch;
	uint32_t index = RTE_MIN(batch->count, qp->cap.max_send_wr);

	if (unlikely(index == qp->cap.max_send_wr))
		fail_batch(batch, ENOMEM, "the batch has more requests than the send queue holds");
	batch->count = index + 1;
	batch->requests[index] = (struct rove_send_wr){
		.wr_id = ex->wr_id,
		.sg_list = (struct rove_sge *)(batch->lists + index * batch->stride),
		.opcode = opcode,
		.flags = ex->wr_flags & VB_SEND_FLAGS & ~IBV_SEND_INLINE,
		.rkey = rkey,
		.remote_addr = remote_addr,
	};
	return &batch->requests[index];
}

static void
wr_send(struct ibv_qp_ex *ex)
{
	add(ex, ROVE_WR_SEND, 0, 0);
}

static void
wr_send_imm(struct ibv_qp_ex *ex, __be32 imm_data)
{
	add(ex, ROVE_WR_SEND_WITH_IMM, 0, 0)->imm_data = imm_data;
}

static void
wr_send_inv(struct ibv_qp_ex *ex, uint32_t rkey)
{
	add(ex, ROVE_WR_SEND_WITH_INV, 0, 0)->invalidate_rkey = rkey;
}

static void
wr_rdma_write(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t addr)
{
	add(ex, ROVE_WR_RDMA_WRITE, rkey, addr);
}

static void
wr_rdma_write_imm(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t addr, __be32 imm_data)
{
	add(ex, ROVE_WR_RDMA_WRITE_WITH_IMM, rkey, addr)->imm_data = imm_data;
}

static void
wr_rdma_read(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t addr)
{
	add(ex, ROVE_WR_RDMA_READ, rkey, addr);
}

static void
wr_atomic_cmp_swp(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t addr, uint64_t compare,
		  uint64_t swap)
{
	struct rove_send_wr *wr = add(ex, ROVE_WR_ATOMIC_CMP_AND_SWP, rkey, addr);

	wr->atomic.compare_add = compare;
	wr->atomic.swap = swap;
}

static void
wr_atomic_fetch_add(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t addr, uint64_t addend)
{
	add(ex, ROVE_WR_ATOMIC_FETCH_AND_ADD, rkey, addr)->atomic.compare_add = addend;
}

static void
wr_atomic_write(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t addr, const void *value)
{
	memcpy(&add(ex, ROVE_WR_ATOMIC_WRITE, rkey, addr)->atomic.swap, value, sizeof(uint64_t));
}

#ifdef HAVE_IBV_WR_FLUSH
static void
wr_flush(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t addr, size_t length, uint8_t type,
	 uint8_t level)
{
	struct rove_send_wr *wr = add(ex, ROVE_WR_FLUSH, rkey, addr);

	if (length > UINT32_MAX)
		fail_batch(qp_of(ex)->batch, EINVAL, "a flush is longer than 4 GiB");
	wr->flush.length = length;
	wr->flush.type = type;
	wr->flush.level = level;
}
#endif

static void
wr_bind_mw(struct ibv_qp_ex *ex, struct ibv_mw *mw, uint32_t rkey,
	   const struct ibv_mw_bind_info *info)
{
	vb_describe_bind(add(ex, ROVE_WR_BIND_MW, 0, 0), mw, rkey, info);
}

static void
wr_local_inv(struct ibv_qp_ex *ex, uint32_t rkey)
{
	add(ex, ROVE_WR_LOCAL_INV, 0, 0)->invalidate_rkey = rkey;
}

static void
wr_set_ud_addr(struct ibv_qp_ex *ex, struct ibv_ah *ah, uint32_t qpn, uint32_t qkey)
{
	struct rove_send_wr *wr = current(ex);

	wr->ud.ah = (struct rove_ah *)ah; /* until post() has the lock */
	wr->ud.remote_qpn = qpn;
	wr->ud.remote_qkey = qkey;
}

static void
wr_set_xrc_srqn(struct ibv_qp_ex *ex, uint32_t srqn)
{
	current(ex)->remote_srqn = srqn;
}

static void
wr_set_sge_list(struct ibv_qp_ex *ex, size_t count, const struct ibv_sge *list)
{
	struct rove_send_wr *wr = current(ex);
	struct vb_qp *qp = qp_of(ex);

	if (unlikely(count > qp->cap.max_send_sge)) {
		fail_batch(qp->batch, EINVAL, "a request has more entries than max_send_sge");
		return;
	}
	for (size_t i = 0; i < count; i++)
		memcpy((struct rove_sge *)wr->sg_list + i, &list[i], sizeof(*list));
	wr->num_sge = count;
}

static void
wr_set_sge(struct ibv_qp_ex *ex, uint32_t lkey, uint64_t addr, uint32_t length)
{
	wr_set_sge_list(ex, 1, &(struct ibv_sge){addr, length, lkey});
}

/* The program may reuse the pieces at once, so they are copied now. */
static void
wr_set_inline_data_list(struct ibv_qp_ex *ex, size_t count, const struct ibv_data_buf *pieces)
{
	struct rove_send_wr *wr = current(ex);
	struct rove_sge *entry = (struct rove_sge *)wr->sg_list;
	uint8_t *bytes = (uint8_t *)(entry + 1);
	struct vb_qp *qp = qp_of(ex);
	size_t length = 0;

	for (size_t i = 0; i < count; length += pieces[i++].length) {
		if (unlikely(pieces[i].length > qp->cap.max_inline_data - length)) {
			fail_batch(qp->batch, ENOMEM, "the inline pieces are over max_inline_data");
			return;
		}
		if (pieces[i].length > 0)
			memcpy(bytes + length, pieces[i].addr, pieces[i].length);
	}
	*entry = (struct rove_sge){.addr = (uintptr_t)bytes, .length = length};
	wr->num_sge = 1;
	wr->flags |= ROVE_SEND_INLINE;
}

static void
wr_set_inline_data(struct ibv_qp_ex *ex, void *addr, size_t length)
{
	wr_set_inline_data_list(ex, 1, &(struct ibv_data_buf){addr, length});
}

static void
wr_start(struct ibv_qp_ex *ex)
{
	struct vb_batch *batch = qp_of(ex)->batch;

	pthread_mutex_lock(&batch->building);
	batch->count = batch->error = 0;
}

static void
wr_abort(struct ibv_qp_ex *ex)
{
	pthread_mutex_unlock(&qp_of(ex)->batch->building);
}

static int
post(struct vb_qp *qp, struct vb_batch *batch)
{
	struct rove_send_wr *wr = batch->requests;

	for (uint32_t i = 0; qp->ibv.qp_type == IBV_QPT_UD && i < batch->count; i++)
		if (wr[i].opcode == ROVE_WR_SEND || wr[i].opcode == ROVE_WR_SEND_WITH_IMM)
			wr[i].ud.ah = vb_ah_of((struct ibv_ah *)wr[i].ud.ah, qp->worker);
	if (batch->count > 1)
		wr->flags |= ROVE_SEND_ALL_OR_NONE;
	return vb_coalesce_post(qp->worker, qp->rove, wr, batch->count);
}

static int
wr_complete(struct ibv_qp_ex *ex)
{
	struct vb_qp *qp = qp_of(ex);
	int ret = qp->batch->error ?: vb_enter_worker(qp->worker, qp->object.generation);

	if (ret == 0) {
		ret = vb_check(post(qp, qp->batch));
		vb_leave_worker(qp->worker);
	}
	wr_abort(ex);
	return ret;
}

static void
set_ops(struct ibv_qp_ex *ex)
{
	ex->wr_start = wr_start;
	ex->wr_complete = wr_complete;
	ex->wr_abort = wr_abort;
	ex->wr_send = wr_send;
	ex->wr_send_imm = wr_send_imm;
	ex->wr_send_inv = wr_send_inv;
	ex->wr_rdma_write = wr_rdma_write;
	ex->wr_rdma_write_imm = wr_rdma_write_imm;
	ex->wr_rdma_read = wr_rdma_read;
	ex->wr_atomic_cmp_swp = wr_atomic_cmp_swp;
	ex->wr_atomic_fetch_add = wr_atomic_fetch_add;
	ex->wr_atomic_write = wr_atomic_write;
#ifdef HAVE_IBV_WR_FLUSH
	ex->wr_flush = wr_flush;
#endif
	ex->wr_bind_mw = wr_bind_mw;
	ex->wr_local_inv = wr_local_inv;
	ex->wr_set_ud_addr = wr_set_ud_addr;
	ex->wr_set_xrc_srqn = wr_set_xrc_srqn;
	ex->wr_set_sge = wr_set_sge;
	ex->wr_set_sge_list = wr_set_sge_list;
	ex->wr_set_inline_data = wr_set_inline_data;
	ex->wr_set_inline_data_list = wr_set_inline_data_list;
}

int
vb_batch_create(struct vb_qp *qp, uint64_t operations)
{
	size_t slots = (size_t)qp->cap.max_send_wr + 1;
	size_t stride =
		RTE_MAX(qp->cap.max_send_sge * sizeof(struct rove_sge),
			sizeof(struct rove_sge) + RTE_ALIGN_CEIL(qp->cap.max_inline_data, 8));
	struct vb_batch *batch;

	if (operations & ~(uint64_t)(qp->ibv.qp_type == IBV_QPT_UD ? UD_OPERATIONS :
				     qp->ibv.qp_type == IBV_QPT_UC ? UC_OPERATIONS :
								     RC_OPERATIONS))
		return vb_refuse(EOPNOTSUPP, "this type of QP lacks one of send_ops_flags");
	/* Only the pages that the longest batch reaches are ever touched. */
	batch = malloc(sizeof(*batch) + slots * (sizeof(*batch->requests) + stride));
	if (batch == NULL)
		return ENOMEM;
	*batch = (struct vb_batch){.building = PTHREAD_MUTEX_INITIALIZER,
				   .stride = stride,
				   .lists = (uint8_t *)(batch->requests + slots)};
	qp->batch = batch;
	set_ops(&qp->ex);
	return 0;
}
