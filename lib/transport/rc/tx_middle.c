/* SPDX-License-Identifier: BSD-3-Clause */
/* Sends the middle packets of a long message from one header template, under one fault handler. */

#include "transport/rc/tx_middle.h"

#include "mem/payload.h"
#include "transport/rc/reread.h"

struct progress {
	struct rv_header_template header;
	/* How far it has got, which a page fault must not lose. */
	volatile uint32_t sent;
	uint8_t *volatile frame;
};

static __rte_always_inline void
send_run(const struct rv_qp *qp, const struct rv_middles *run, struct progress *progress,
	 bool digests)
{
	const struct rv_head head = {
		.opcode = run->opcode, .qpn = qp->dest_qpn, .payload_len = qp->mtu};
	struct rv_tx_ops *tx_ops = rv_ctx_tx_ops(qp->ctx, &qp->path, head.qpn);
	struct rv_header_template *header = &progress->header;

	rv_header_template_init(header, &qp->path, &head);
	for (uint32_t i = 0; i < run->count; progress->sent = ++i) {
		uint8_t *frame = rv_ctx_reserve_in(qp->ctx, tx_ops, head.qpn, header->frame_len);

		if (unlikely(frame == NULL))
			break;
		progress->frame = frame;
		rv_header_template_build(header, frame, &head, (run->psn + i) & RV_PSN_MASK,
					 run->payload + (size_t)i * head.payload_len);
		if (digests)
			rv_rc_record_digest(run->digester, run->psn + i,
					    frame + header->head_offset + RV_ICRC_HEAD_LEN,
					    head.payload_len);
	}
}

static void
send_all(const struct rv_qp *qp, const struct rv_middles *run, struct progress *progress)
{
	send_run(qp, run, progress, false);
}

static void
send_and_digest_all(const struct rv_qp *qp, const struct rv_middles *run, struct progress *progress)
{
	send_run(qp, run, progress, true);
}

__rte_noinline bool
rv_rc_send_middles(const struct rv_qp *qp, struct rv_middles *run)
{
	struct progress progress;
	const struct rv_header_template *header = &progress.header;

	progress.sent = 0;
	if (RV_CATCH_FAULT(run->digester == NULL ? send_all : send_and_digest_all, qp, run,
			   &progress)) {
		run->count = progress.sent;
		return true;
	}
	run->count = progress.sent;
	/* The analyzer does not know that a fault can only follow the header's setup. */
	/* NOLINTBEGIN(clang-analyzer-core.*) */
	rv_payload_spoil(header->crc, progress.frame + header->head_offset,
			 (const uint8_t *)&header->staging, RV_ICRC_HEAD_LEN, qp->mtu);
	/* NOLINTEND(clang-analyzer-core.*) */
	return false;
}
