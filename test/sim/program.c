/* SPDX-License-Identifier: BSD-3-Clause */
/* The program at one end: posts its script at a random pace, and checks each completion. */

#include <inttypes.h>

#include "end.h"
#include "rng.h"
#include "worker/rails.h"

static void
post_sends(struct end *end)
{
	for (; end->posted < end->script.count && rng_chance(end->post_chance); end->posted++) {
		struct operation *operation = &end->script.operations[end->posted];
		struct rove_send_wr wr = operation->send;
		struct rove_sge pointers[MAX_PIECES];
		int ret;

		if (wr.flags & ROVE_SEND_INLINE) {
			memcpy(pointers, operation->local, sizeof(pointers));
			for (unsigned int i = 0; i < wr.num_sge; i++)
				pointers[i].addr +=
					(uintptr_t)end->script.local.real - end->script.local.iova;
			wr.sg_list = pointers;
		}
		ret = rove_post_send(end->qp, &wr, 1);
		if (ret == -ENOMEM)
			return;
		MUST(ret);
		if (rv_qp_spray(end->qp) != NULL && rv_qp_spray(end->peer->responder) != NULL)
			end->first_sprayed = RTE_MIN(end->first_sprayed, end->posted);
		if (wr.flags & ROVE_SEND_INLINE)
			script_reuse(&end->script, operation);
	}
}

/* Moves a position in the peer's script on to the next operation that takes a receive at a place.
 */
static const struct operation *
next_receiver(const struct end *end, const struct place *place, unsigned int *position)
{
	const struct script *script = &end->peer->script;

	for (; *position < script->count; ++*position) {
		const struct operation *operation = &script->operations[*position];

		if (operation->takes_receive && &end->places[operation->place] == place)
			return operation;
	}
	return NULL;
}

static void
post_receives(struct end *end, struct place *place)
{
	const struct operation *operation;

	while ((operation = next_receiver(end, place, &place->posted)) != NULL &&
	       rng_chance(end->post_chance)) {
		int ret = place->srq != NULL ? rove_post_srq_recv(place->srq, &operation->recv, 1) :
					       rove_post_recv(end->qp, &operation->recv, 1);

		if (ret == -ENOMEM)
			return;
		MUST(ret);
		place->posted++;
	}
}

static bool
take(const struct rove_qp *qp, struct rove_cq *cq, struct rove_wc *wc)
{
	int count = rove_cq_poll(cq, wc, 1);

	MUST(count);
	if (rove_qp_error(qp) != NULL)
		test_fail("a QP failed: %s", rove_last_error());
	if (count > 0 && (wc->status != ROVE_WC_SUCCESS || wc->qp_num != rove_qp_num(qp)))
		test_fail("a completion has status %u and QP %#x", wc->status, wc->qp_num);
	return count > 0;
}

/* Unless the QPs spray, a late original response looks like its retry, as it does to an adapter. */
static void
take_clock(struct end *end, const struct operation *operation)
{
	if (!script_take_clock(&end->script, operation) &&
	    (end->host->network->impairments.reorder == 0 ||
	     end->last_clock_read >= end->first_sprayed))
		test_fail("READ %" PRIu64 " got older data than an earlier one",
			  operation->send.wr_id);
	end->last_clock_read = operation->send.wr_id;
}

static void
take_sends(struct end *end)
{
	struct rove_wc wc;

	end->bound = end->bound || take(end->qp, end->send_cq, &wc);
	while (take(end->qp, end->send_cq, &wc)) {
		const struct operation *operation;

		do {
			if (end->completed == end->posted)
				test_fail("request %" PRIu64 " completed once too often", wc.wr_id);
			operation = &end->script.operations[end->completed++];
			if (operation->reads_clock)
				take_clock(end, operation);
			script_check_pieces(&end->script.local, operation->local,
					    operation->send.num_sge);
			script_reuse(&end->script, operation);
			if (operation->takes_receive)
				script_check_pieces(&end->script.remote, operation->remote,
						    operation->recv.num_sge);
		} while (!(operation->send.flags & ROVE_SEND_SIGNALED));
		if (wc.wr_id != operation->send.wr_id || wc.opcode != operation->send_wc.opcode)
			test_fail("request %" PRIu64 " completed in place of %" PRIu64, wc.wr_id,
				  operation->send.wr_id);
	}
}

static void
take_receives(struct end *end, struct place *place)
{
	struct rove_wc wc;

	while (take(end->responder, place->cq, &wc)) {
		const struct operation *operation = next_receiver(end, place, &place->received);
		const struct rove_wc *model = operation != NULL ? &operation->recv_wc : NULL;

		if (model == NULL || wc.wr_id != operation->recv.wr_id ||
		    wc.opcode != model->opcode || wc.byte_len != model->byte_len ||
		    wc.flags != model->flags || wc.imm_data != model->imm_data)
			test_fail("receive %" PRIu64 " is not what the model expects", wc.wr_id);
		script_check_pieces(&end->peer->script.remote, operation->remote,
				    operation->recv.num_sge);
		place->received++;
	}
}

/* Draining and going on again must change nothing. */
static void
toggle_drain(struct end *end)
{
	struct rove_qp_attr attr = {sizeof(attr),
				    .state = end->drained ? ROVE_QPS_RTS : ROVE_QPS_SQD};

	if (!rng_chance(end->drained ? 0.2 : 0.01))
		return;
	MUST(rove_qp_modify(end->qp, &attr, ROVE_QP_STATE));
	end->drained = !end->drained;
}

bool
end_run(struct end *end)
{
	bool received_all = true;

	if (rng_chance(end->post_chance * end->post_chance))
		script_tick(&end->peer->script);
	take_sends(end);
	for (struct place *place = end->places; place < end->places + end->place_count; place++) {
		take_receives(end, place);
		post_receives(end, place);
		received_all &= next_receiver(end, place, &place->received) == NULL;
	}
	if (end->peer->bound)
		post_sends(end);
	toggle_drain(end);
	return end->completed == end->script.count && received_all;
}
