/* SPDX-License-Identifier: BSD-3-Clause */
/* Keeps each flow's current flowlet, and rewrites the frames of those that borrow a port. */

#include "link/udp/flowlet.h"

#include <rte_cycles.h>

#include "os/tsc.h"
#include "wire/icrc_patch.h"
#include "wire/parse.h"

/* A tick is from 8 to 16 us, so a pause of at least 32 us, and any of 80, ends a flowlet. */
#define TICKS_PER_SECOND 125000
#define PAUSE_TICKS 5
#define LABEL_MASK RTE_BE32(RTE_IPV6_HDR_FL_MASK)
#define SERVICE_MASK 0xe0

void
rv_flowlets_init(struct rv_flowlets *flowlets)
{
	flowlets->tick_shift = rte_log2_u64(rv_tsc_hz() / TICKS_PER_SECOND);
}

/* Should packets be reordered after all, only these services recover. Probes test their own path.
 */
static bool
is_reliable(uint8_t opcode)
{
	return (opcode & SERVICE_MASK) == RV_SERVICE_RC ||
	       (opcode & SERVICE_MASK) == RV_SERVICE_XRC;
}

bool
rv_flowlet_assign(struct rv_flowlets *flowlets, uint8_t *frame, uint32_t len, const uint8_t *lender)
{
	const bool ipv6 = rv_frame_is_ipv6(frame);
	const uint32_t bth = rv_udp_payload_offset(ipv6), udp = bth - sizeof(struct rte_udp_hdr);
	const rte_be16_t own = rv_load16(frame + udp);
	struct rv_flowlet *flowlet = &flowlets->all[be16toh(own) % RTE_DIM(flowlets->all)];
	const uint16_t tick = rte_rdtsc() >> flowlets->tick_shift;
	uint8_t *ip = frame + RTE_ETHER_HDR_LEN, *icrc = frame + len - RV_ICRC_LEN;

	if (!is_reliable(frame[bth]))
		return false;
	if ((uint16_t)(tick - flowlet->last_tick) >= PAUSE_TICKS) {
		flowlet->port = lender != NULL ? rv_load16(lender + udp) : 0;
		flowlet->label = lender != NULL && ipv6 ?
					 rv_load32(lender + RTE_ETHER_HDR_LEN) & LABEL_MASK :
					 0;
	}
	flowlet->last_tick = tick;
	if (flowlet->port == 0)
		return false;
	rv_store16(frame + udp, flowlet->port);
	rv_store32(icrc,
		   rv_load32(icrc) ^ rv_icrc_patch_port(be16toh(own ^ flowlet->port), len - bth));
	if (ipv6)
		rv_store32(ip, (rv_load32(ip) & ~LABEL_MASK) | flowlet->label);
	return true;
}
