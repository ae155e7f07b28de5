/* SPDX-License-Identifier: BSD-3-Clause */
/* Header prediction: executes a run of requests whose headers differ only in the PSN. */

#include "wire/prediction.h"
#include "transport/rc/rc.h"

unsigned int
rv_rc_take_predicted(struct rv_rc *rc, struct rv_burst burst, struct rv_packet *packet)
{
	const struct rv_prediction prediction = rv_predict_from(burst.frame->data, packet);
	const struct rv_frame *next = burst.frame + 1;
	unsigned int count;

	for (; next < burst.end && next->len == burst.frame->len && rc->qp.state != ROVE_QPS_ERR &&
	       rv_parse_predicted(&prediction, next->data, packet);
	     next++) {
		rv_prefetch_ahead(next, burst.end);
		rv_rc_request(rc, packet);
	}
	count = next - burst.frame - 1;
	rc->qp.heard += count;
	rc->qp.ctx->counters[RV_RX_PACKETS] += count;
	return count;
}
