/* SPDX-License-Identifier: BSD-3-Clause */
/* When a flow borrows another's UDP source port. test/net checks the ICRCs of such packets. */

#include "link/udp/flowlet.h"

#include "support/unit.h"
#include "wire/parse.h"

#define OWN 0xc123
#define LENT 0xc456
#define PORT_AT 34
#define OPCODE_AT 42
#define FRAME_LEN 62

static struct rv_flowlets flowlets;

static void
make_frame(uint8_t frame[FRAME_LEN], uint16_t port, uint8_t opcode)
{
	memset(frame, 0, FRAME_LEN);
	rv_store16(frame + offsetof(struct rte_ether_hdr, ether_type),
		   htobe16(RTE_ETHER_TYPE_IPV4));
	rv_store16(frame + PORT_AT, htobe16(port));
	frame[OPCODE_AT] = opcode;
}

/* With that shift the clock stands still, and only this makes a pause. */
static void
pause_flow(void)
{
	flowlets.tick_shift = 63;
	flowlets.all[OWN % RTE_DIM(flowlets.all)].last_tick = 1000;
}

static uint16_t
port_of_next(uint8_t opcode, bool may_borrow)
{
	uint8_t frame[FRAME_LEN], lender[FRAME_LEN];

	make_frame(frame, OWN, opcode);
	make_frame(lender, LENT, opcode);
	rv_flowlet_assign(&flowlets, frame, FRAME_LEN, may_borrow ? lender : NULL);
	return be16toh(rv_load16(frame + PORT_AT));
}

TEST(a_flow_changes_its_port_only_after_a_pause)
{
	pause_flow();
	assert_int_equal(port_of_next(RV_SEND_ONLY, false), OWN);
	assert_int_equal(port_of_next(RV_SEND_ONLY, true), OWN);
	pause_flow();
	assert_int_equal(port_of_next(RV_ACKNOWLEDGE, true), LENT);
	assert_int_equal(port_of_next(RV_WRITE_FIRST, false), LENT);
	pause_flow();
	assert_int_equal(port_of_next(RV_SEND_ONLY, false), OWN);
}

TEST(only_reliable_services_borrow)
{
	pause_flow();
	assert_int_equal(port_of_next(RV_SERVICE_UC | RV_SEND_ONLY, true), OWN);
	assert_int_equal(port_of_next(RV_UD_SEND_ONLY, true), OWN);
	assert_int_equal(port_of_next(RV_PROBE, true), OWN);
	assert_int_equal(port_of_next(RV_SERVICE_XRC | RV_SEND_ONLY, true), LENT);
}
