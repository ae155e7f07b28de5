/* SPDX-License-Identifier: BSD-3-Clause */
/* Creates and changes receive work queues, and the tables that RSS spreads packets over. */
#include <errno.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/mlx5-abi.h>

#include "device/queue.h"
#include "kernel/memory.h"
#include "kernel/uverbs.h"

int
rq_check_ring(uint64_t address, uint32_t size, uint32_t log_stride)
{
	if (size == 0 || size > QUEUE_MAX_ENTRIES || size & (size - 1) ||
	    log_stride < (uint32_t)__builtin_ctz(SEGMENT_SIZE) ||
	    log_stride > (uint32_t)__builtin_ctz(RQ_MAX_WQE_SIZE))
		return -EINVAL;
	return memory_is_mapped(address, (uint64_t)size << log_stride) ? 0 : -EFAULT;
}

int
doorbell_record_check(uint64_t address)
{
	return memory_is_mapped(address, 2 * sizeof(record_t)) ? 0 : -EFAULT;
}

void
work_queue_bind(struct work_queue *queue, struct object *owner, struct object *pd, struct cq *cq)
{
	queue->owner = owner;
	queue->pd = pd;
	queue->cq = cq;
	object_use(owner, pd);
	object_use(owner, cq);
}

static int
check_strides(const struct port *port, const struct mlx5_ib_create_wq *request)
{
	if (!port_read(port, SET_STRIDING_RQ))
		return -EOPNOTSUPP;
	if (request->single_stride_log_num_of_bytes < RQ_MIN_LOG_STRIDE_SIZE ||
	    request->single_stride_log_num_of_bytes > RQ_MAX_LOG_STRIDE_SIZE ||
	    request->single_wqe_log_num_of_strides < RQ_MIN_LOG_STRIDES ||
	    request->single_wqe_log_num_of_strides > RQ_MAX_LOG_STRIDES)
		return -EINVAL;
	/* A WQE needs room for an unused segment and a data segment. */
	return request->rq_wqe_shift > (uint32_t)__builtin_ctz(SEGMENT_SIZE) ? 0 : -EINVAL;
}

int
uverbs_create_wq(struct call *call)
{
	struct object *pd = call_object(call, UVERBS_ATTR_CREATE_WQ_PD_HANDLE, KIND_PD);
	struct cq *cq = call_object(call, UVERBS_ATTR_CREATE_WQ_CQ_HANDLE, KIND_CQ);
	uint64_t flags = call_number(call, UVERBS_ATTR_CREATE_WQ_FLAGS);
	struct mlx5_ib_create_wq request;
	struct wq *wq;
	int ret;

	call_read(call, UVERBS_ATTR_UHW_IN, &request, sizeof(request));
	if (!pd || !cq || flags >= IBV_WQ_FLAGS_RESERVED ||
	    call_number(call, UVERBS_ATTR_CREATE_WQ_TYPE) != IBV_WQT_RQ ||
	    call_number(call, UVERBS_ATTR_CREATE_WQ_MAX_WR) > QUEUE_MAX_ENTRIES)
		return -EINVAL;
	if (flags & IBV_WQ_FLAGS_DELAY_DROP && !port_read(call->port, SET_CAP_SYS_RAWIO))
		return -EPERM;
	if (flags & ~IBV_WQ_FLAGS_CVLAN_STRIPPING ||
	    request.comp_mask & ~MLX5_IB_CREATE_WQ_STRIDING_RQ)
		return -EOPNOTSUPP;
	if (request.flags)
		return call_unknown(call, "WQE signatures");
	ret = request.comp_mask ? check_strides(call->port, &request) : 0;
	if (ret == 0)
		ret = rq_check_ring(request.buf_addr, request.rq_wqe_count, request.rq_wqe_shift);
	if (ret == 0)
		ret = doorbell_record_check(request.db_addr);
	if (ret)
		return ret;
	wq = call_create(call, KIND_WQ, sizeof(*wq));
	if (!wq)
		return -ENOMEM;
	work_queue_bind(&wq->rq.work, &wq->object, pd, cq);
	wq->rq.work.ring = (uint8_t *)(uintptr_t)request.buf_addr;
	wq->rq.work.record = (record_t *)(uintptr_t)request.db_addr + MLX5_RCV_DBR;
	wq->rq.work.size = request.rq_wqe_count;
	wq->rq.work.user_index = request.user_index;
	wq->rq.stride = 1U << request.rq_wqe_shift;
	if (request.comp_mask) {
		wq->rq.strides.count = 1U << request.single_wqe_log_num_of_strides;
		wq->rq.strides.size = 1U << request.single_stride_log_num_of_bytes;
		wq->rq.strides.shift = request.two_byte_shift_en ? 2 : 0;
	}
	wq->rq.strips_vlan = flags & IBV_WQ_FLAGS_CVLAN_STRIPPING;
	call_reply_handle(call, UVERBS_ATTR_CREATE_WQ_HANDLE, wq->object.handle);
	call_reply_number(call, UVERBS_ATTR_CREATE_WQ_RESP_WQ_NUM, wq->object.handle);
	call_reply_number(call, UVERBS_ATTR_CREATE_WQ_RESP_MAX_WR, request.rq_wqe_count);
	call_reply_number(call, UVERBS_ATTR_CREATE_WQ_RESP_MAX_SGE,
			  call_number(call, UVERBS_ATTR_CREATE_WQ_MAX_SGE));
	return 0;
}

/* The kernel tells the firmware which state the queue leaves, and a wrong one is refused. */
static bool
may_move(const struct rq *rq, enum queue_state from, enum queue_state to)
{
	if (from != rq->work.state)
		return false;
	return from == QUEUE_READY || to == (from == QUEUE_RESET ? QUEUE_READY : QUEUE_RESET);
}

int
uverbs_modify_wq(struct call *call)
{
	struct ib_uverbs_ex_modify_wq request;
	uint32_t from, to, flags_mask;
	struct wq *wq;

	_Static_assert((int)IBV_WQS_RESET == QUEUE_RESET && (int)IBV_WQS_RDY == QUEUE_READY &&
			       (int)IBV_WQS_ERR == QUEUE_ERROR,
		       "verbs numbers the states as the model does");
	call_read(call, UVERBS_ATTR_CORE_IN, &request, sizeof(request));
	wq = call_object_by_handle(call, request.wq_handle, KIND_WQ);
	if (!wq || !request.attr_mask || request.attr_mask >= IBV_WQ_ATTR_RESERVED)
		return -EINVAL;
	from = request.attr_mask & IBV_WQ_ATTR_CURR_STATE ? request.curr_wq_state :
							    wq->rq.work.cached_state;
	to = request.attr_mask & IBV_WQ_ATTR_STATE ? request.wq_state : from;
	flags_mask = request.attr_mask & IBV_WQ_ATTR_FLAGS ? request.flags_mask : 0;
	if (from > IBV_WQS_ERR || to > IBV_WQS_ERR)
		return -EINVAL;
	if (flags_mask & IBV_WQ_FLAGS_PCI_WRITE_END_PADDING)
		return -EOPNOTSUPP;
	if (!may_move(&wq->rq, from, to))
		return -EINVAL;
	if (flags_mask & IBV_WQ_FLAGS_CVLAN_STRIPPING)
		wq->rq.strips_vlan = request.flags & IBV_WQ_FLAGS_CVLAN_STRIPPING;
	if (request.attr_mask & IBV_WQ_ATTR_STATE)
		rq_set_state(&wq->rq, to);
	/* The kernel gives a queue its own set of counters whenever it starts. */
	if (from == QUEUE_RESET)
		wq->rq.out_of_buffer = NULL;
	wq->rq.work.cached_state = to;
	return 0;
}

int
uverbs_create_rq_table(struct call *call)
{
	struct {
		uint32_t comp_mask, log_size, handles[1 << RQ_TABLE_MAX_LOG_SIZE];
	} request;
	struct ib_uverbs_ex_create_rwq_ind_table_resp reply = {.response_length = sizeof(reply)};
	struct rq_table *table;

	call_read(call, UVERBS_ATTR_CORE_IN, &request, sizeof(request));
	if (request.comp_mask)
		return -EOPNOTSUPP;
	if (request.log_size > RQ_TABLE_MAX_LOG_SIZE ||
	    request.log_size > port_read(call->port, SET_LOG_MAX_RQT_SIZE))
		return -EINVAL;
	table = call_create(call, KIND_RQ_TABLE,
			    sizeof(*table) + (sizeof(table->rqs[0]) << request.log_size));
	if (!table)
		return -ENOMEM;
	table->size = 1U << request.log_size;
	for (uint32_t i = 0; i < table->size; i++) {
		struct wq *wq = call_object_by_handle(call, request.handles[i], KIND_WQ);

		if (!wq) {
			object_destroy(table);
			return -EINVAL;
		}
		object_use(table, wq);
		table->rqs[i] = &wq->rq;
	}
	reply.ind_tbl_handle = reply.ind_tbl_num = table->object.handle;
	call_reply(call, UVERBS_ATTR_CORE_OUT, &reply, sizeof(reply));
	return 0;
}
