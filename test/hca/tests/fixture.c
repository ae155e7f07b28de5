/* SPDX-License-Identifier: BSD-3-Clause */
/* Implements fixture.h. */
#include <fcntl.h>
#include <stdatomic.h>

#include "fixture.h"
#include "support/verbs.h"

#define MAX_KEPT 32768
#define UDP_LEN 8
#define PAYLOAD_LEN 32

struct end near = {.index = 0}, far = {.index = 1};

static struct {
	const char *name;
	uint64_t before;
} changes[32];
static unsigned int change_count;

static struct {
	void *object;
	int (*destroy)(void *object);
} kept[MAX_KEPT];
static unsigned int kept_count;

void
fixture_set(const char *name, uint64_t value)
{
	assert_true(change_count < RTE_DIM(changes));
	changes[change_count].name = name;
	changes[change_count++].before = hca_model_get(0, name);
	hca_model_set(HCA_MODEL_BOTH, name, value);
}

void *
fixture_keep(void *object, int (*destroy)(void *object))
{
	if (!object)
		fail_msg("object %u was not made: %s", kept_count, strerror(errno));
	assert_true(kept_count < MAX_KEPT);
	kept[kept_count].object = object;
	kept[kept_count++].destroy = destroy;
	return object;
}

unsigned int
fixture_mark(void)
{
	return kept_count;
}

void
fixture_release(unsigned int mark)
{
	for (; kept_count > mark; kept_count--)
		kept[kept_count - 1].destroy(kept[kept_count - 1].object);
}

struct frame
datagram(struct frame_attr attr)
{
	struct frame frame;

	attr.to = &(struct rte_ether_addr){{2, 0, 0, 0, 0xc6, 1}};
	attr.len = attr.len ?: (uint32_t)frame_make(attr)->l4 + UDP_LEN + PAYLOAD_LEN;
	frame = *frame_make(attr);
	memcpy(frame.bytes + RTE_ETHER_ADDR_LEN, "\2\0\0\0\xc6", RTE_ETHER_ADDR_LEN);
	memset(frame.bytes + frame.l4 + UDP_LEN - 2, 0, 2);
	for (uint32_t at = frame.l4 + UDP_LEN; !attr.inner && at < frame.len; at++)
		frame.bytes[at] = at - frame.l4 - UDP_LEN;
	/* A test may lengthen it, and the cable pads with zeros. */
	memset(frame.bytes + frame.len, 0, RTE_ETHER_MIN_LEN);
	return frame;
}

struct frame
frame_in_vxlan(struct frame inner, uint32_t vni, bool ipv6)
{
	return DATAGRAM(.inner = &inner, .vni = vni, .ipv6 = ipv6, .src_host = 9);
}

/* In switchdev mode the uplink is the last of several ports. */
static uint8_t
uplink_of(struct ibv_context *context)
{
	struct ibv_device_attr attr = {0};

	ibv_query_device(context, &attr);
	return attr.phys_port_cnt;
}

void
end_move(struct ibv_qp *qp, enum ibv_qp_state state)
{
	struct ibv_qp_attr attr = {.qp_state = state, .port_num = uplink_of(qp->context)};
	struct ibv_qp_init_attr init_attr;

	/* The kernel learns only from a query that a queue has failed. */
	if (state == IBV_QPS_RESET)
		ibv_query_qp(qp, &(struct ibv_qp_attr){0}, IBV_QP_STATE, &init_attr);
	assert_int_equal(
		ibv_modify_qp(qp, &attr, IBV_QP_STATE | (state == IBV_QPS_INIT ? IBV_QP_PORT : 0)),
		0);
}

void
end_start(struct ibv_qp *qp)
{
	end_move(qp, IBV_QPS_INIT);
	end_move(qp, IBV_QPS_RTR);
	end_move(qp, IBV_QPS_RTS);
}

struct ibv_qp *
end_create_qp(struct end *end, struct ibv_cq *send_cq, struct ibv_cq *receive_cq)
{
	struct ibv_qp_init_attr attr = {
		.qp_type = IBV_QPT_RAW_PACKET,
		.send_cq = send_cq,
		.recv_cq = receive_cq,
		.cap = {RING_SIZE, RING_SIZE, 1, 1, .max_inline_data = 128},
	};

	return ibv_create_qp(end->pd, &attr);
}

void
end_post_buffer(struct end *end, struct ibv_qp *qp, unsigned int index)
{
	struct ibv_sge buffer = {(uintptr_t)end->buffers[index], BUFFER_SIZE, end->mr->lkey};
	struct ibv_recv_wr request = {.wr_id = index, .sg_list = &buffer, .num_sge = 1}, *bad;

	assert_int_equal(ibv_post_recv(qp, &request, &bad), 0);
}

static struct ibv_context *
open_with_devx(struct ibv_device *device)
{
	return mlx5dv_open_device(
		device, &(struct mlx5dv_context_attr){.flags = MLX5DV_CONTEXT_FLAGS_DEVX});
}

static void
end_open(struct end *end)
{
	struct ibv_flow_attr everything = {.size = sizeof(everything), .priority = 15};
	struct mlx5dv_obj object = {.qp.out = &end->rings};

	end->context = verbs_open(end->index ? "mlx5_1" : "mlx5_0", open_with_devx);
	assert_non_null(end->context);
	everything.port = uplink_of(end->context);
	end->pd = ibv_alloc_pd(end->context);
	end->mr = ibv_reg_mr(end->pd, end, sizeof(*end), IBV_ACCESS_LOCAL_WRITE);
	end->channel = ibv_create_comp_channel(end->context);
	fcntl(end->channel->fd, F_SETFL, O_NONBLOCK);
	fcntl(end->context->async_fd, F_SETFL, O_NONBLOCK);
	end->send_cq = ibv_create_cq(end->context, 8 * RING_SIZE, NULL, NULL, 0);
	end->receive_cq = ibv_create_cq(end->context, RING_SIZE, NULL, end->channel, 0);
	object.qp.in = end->qp = end_create_qp(end, end->send_cq, end->receive_cq);
	assert_non_null(end->qp);
	end_start(end->qp);
	end->rings.comp_mask = 0;
	end->sent = 0;
	assert_int_equal(mlx5dv_init_obj(&object, MLX5DV_OBJ_QP), 0);
	for (unsigned int i = 0; i < RING_SIZE; i++)
		end_post_buffer(end, end->qp, i);
	end->flow = ibv_create_flow(end->qp, &everything);
	assert_non_null(end->flow);
}

void
end_stop_listening(struct end *end)
{
	if (end->flow)
		ibv_destroy_flow(end->flow);
	end->flow = NULL;
}

static void
end_close(struct end *end)
{
	end_stop_listening(end);
	ibv_destroy_qp(end->qp);
	ibv_destroy_cq(end->receive_cq);
	ibv_destroy_cq(end->send_cq);
	ibv_destroy_comp_channel(end->channel);
	ibv_dereg_mr(end->mr);
	ibv_dealloc_pd(end->pd);
	ibv_close_device(end->context);
}

int
fixture_open(void **state __attribute__((unused)))
{
	setenv("RDMAV_ALLOW_DISASSOC_DESTROY", "1", true);
	fixture_set("hold", 1);
	fixture_set("strict", 0);
	hca_model_clear_counters();
	end_open(&near);
	end_open(&far);
	return 0;
}

void
fixture_reopen_with(const char *name, uint64_t value)
{
	end_close(&near);
	end_close(&far);
	fixture_set(name, value);
	end_open(&near);
	end_open(&far);
}

int
fixture_close(void **state __attribute__((unused)))
{
	hca_model_set(HCA_MODEL_BOTH, "hold", 1);
	fixture_release(0);
	end_close(&near);
	end_close(&far);
	for (; change_count; change_count--)
		hca_model_set(HCA_MODEL_BOTH, changes[change_count - 1].name,
			      changes[change_count - 1].before);
	return hca_model_get(HCA_MODEL_BOTH, "violations") ||
	       hca_model_get(HCA_MODEL_BOTH, "objects");
}

void
end_post(struct end *end, struct ibv_sge piece, unsigned int flags)
{
	struct ibv_send_wr request = {
		.sg_list = &piece,
		.num_sge = 1,
		.opcode = IBV_WR_SEND,
		.send_flags = flags | IBV_SEND_SIGNALED,
	};
	struct ibv_send_wr *bad;

	assert_int_equal(ibv_post_send(end->qp, &request, &bad), 0);
}

void
end_send(struct end *end, struct frame frame, unsigned int flags)
{
	memcpy(end->to_send, frame.bytes, frame.len);
	end_post(end, (struct ibv_sge){(uintptr_t)end->to_send, frame.len, end->mr->lkey}, flags);
	assert_int_equal(next_status(end->send_cq), IBV_WC_SUCCESS);
}

struct frame
end_receive(struct end *end, struct ibv_wc *completion)
{
	struct frame frame = {0};
	struct ibv_wc own;

	completion = completion ?: &own;
	hca_model_settle();
	if (ibv_poll_cq(end->receive_cq, 1, completion) != 1)
		return frame;
	assert_int_equal(completion->status, IBV_WC_SUCCESS);
	frame.len = completion->byte_len;
	memcpy(frame.bytes, end->buffers[completion->wr_id], frame.len);
	if (completion->wr_id != SPARE_BUFFER)
		end_post_buffer(end, end->qp, completion->wr_id);
	return frame;
}

int
next_status(struct ibv_cq *cq)
{
	struct ibv_wc completion;

	hca_model_settle();
	return ibv_poll_cq(cq, 1, &completion) == 1 ? (int)completion.status : -1;
}

struct raw_wqe *
raw_write(struct end *end, struct frame frame)
{
	size_t offset = end->sent % end->rings.sq.wqe_cnt * MLX5_SEND_WQE_BB;
	struct raw_wqe *wqe = (struct raw_wqe *)((uint8_t *)end->rings.sq.buf + offset);

	memcpy(end->to_send, frame.bytes, frame.len);
	memset(wqe, 0, MLX5_SEND_WQE_BB);
	mlx5dv_set_ctrl_seg(&wqe->control, end->sent++, MLX5_OPCODE_SEND, 0, end->qp->qp_num, 0,
			    sizeof(*wqe) / 16, 0, 0);
	mlx5dv_set_data_seg(&wqe->data, frame.len, end->mr->lkey, (uintptr_t)end->to_send);
	return wqe;
}

void
raw_record(struct end *end)
{
	atomic_store((_Atomic uint32_t *)&end->rings.dbrec[MLX5_SND_DBR], htobe32(end->sent));
}

void
raw_doorbell(struct end *end, const struct raw_wqe *wqe)
{
	uint64_t word;

	memcpy(&word, wqe, sizeof(word));
	atomic_store((_Atomic uint64_t *)end->rings.bf.reg, word);
}

void
raw_ring(struct end *end, const struct raw_wqe *wqe)
{
	raw_record(end);
	raw_doorbell(end, wqe);
	hca_model_settle();
}

void
assert_violation(const char *words)
{
	uint64_t count = hca_model_get(HCA_MODEL_BOTH, "violations");

	hca_model_set(HCA_MODEL_BOTH, "violations", 0);
	assert_int_equal(count, 1);
	assert_says(hca_model_last_violation(), words);
}
