/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Fuzzes whole connections: calls, packets and time, mixed. The peer sends the device's frames back
 * as its own, so two QPs talk to each other over a network that the input controls.
 */

#include "forge.h"
#include "program.h"
#include "rails.h"

#define MAX_STEPS 200

static void
poll_once(void)
{
	stage_poll();
}

static void
pass_time(void)
{
	stage.now += UINT64_C(1000) << take_below(24);
	stage_poll();
}

static void
mirror(unsigned int count)
{
	struct frame *frame;

	while (count-- > 0 && (frame = stage_take()) != NULL) {
		frame_reflect(frame);
		stage_give(frame);
	}
}

static void
mirror_some(void)
{
	mirror(1 + take_below(RV_BURST));
}

static void
exchange_bursts(void)
{
	for (unsigned int rounds = 1 + take_below(8); rounds > 0; rounds--) {
		mirror(RV_BURST);
		stage_poll();
	}
}

/* The next frame is lost, overtaken, repeated or damaged. */
static void
misdeliver(void)
{
	const struct frame *next = stage_take();
	struct frame frame;

	if (next == NULL)
		return;
	frame = *next;
	frame_reflect(&frame);
	switch (take_below(4)) {
	case 0:
		return;
	case 1:
		stage_give(&frame);
		exchange_bursts();
		break;
	case 2:
		mirror_some();
		break;
	default:
		frame_damage(&frame);
		frame_fix(&frame, FIX_ALL);
	}
	stage_give(&frame);
}

static void
give_forgery(void)
{
	struct frame frame;

	forge(&frame);
	stage_give(&frame);
	if (!take_rarely(4))
		stage_poll();
}

static void
give_discovery(void)
{
	struct frame frame;

	stage_discovery(&frame, program.ipv6, take_rarely(2));
	stage_give(&frame);
}

static void
give_rail_probes(void)
{
	rails_probe(program.ipv6);
}

static void
limit_link_room(void)
{
	stage.room = take_below(8);
}

/* A step that is listed twice is taken twice as often. */
static void (*const steps[])(void) = {
	program_post_send,
	program_post_send,
	program_post_send,
	program_post_send,
	program_post_recv,
	program_post_recv,
	program_poll,
	program_modify_qp,
	program_reconnect,
	program_replace_qp,
	program_replace_ah,
	program_change_queue,
	program_change_group,
	memory_change_region,
	memory_change_window,
	memory_prefetch,
	poll_once,
	pass_time,
	mirror_some,
	exchange_bursts,
	exchange_bursts,
	misdeliver,
	give_forgery,
	give_forgery,
	give_forgery,
	give_discovery,
	give_rail_probes,
	give_rail_probes,
	limit_link_room,
	stage_settle,
};

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	input_start(data, size);
	program_open();
	for (int i = 0; i < MAX_STEPS && input_left(); i++) {
		(*TAKE_FROM(steps))();
		memory_check();
	}
	program_close();
	return 0;
}
