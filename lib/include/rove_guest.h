/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * Guest mode: Rove in a loop that owns its ports, queues and mempools. Include <rove.h>.
 *
 * Open the spec "guest,ip=ADDR/LEN" with a struct rove_guest_attr, and then in each iteration:
 *
 *     count = rte_eth_rx_burst(port, queue, burst, 32);
 *     count = rove_guest_input(device, burst, count);
 *     ...                                      the rest of the burst is the program's
 *     rove_poll(device);
 *     count = rove_guest_output(device, &frames);
 *     rove_guest_sent(device, rte_eth_tx_burst(port, queue, frames, count));
 *
 * Each of these calls returns -EINVAL for a device that is not a guest. Any worker accepts
 * frames for the others.
 */
#include <rove.h>

#ifndef ROVE_GUEST_H
#define ROVE_GUEST_H

enum rove_guest_flags {
	/** There is no DPDK port. `mac` must be given, and the link is always up. */
	ROVE_GUEST_NO_PORT = 1 << 0,
	/** The program has the same IP addresses, and answers ARP, ND and ping for them itself. */
	ROVE_GUEST_SHARED_ADDRESS = 1 << 1,
	/**
	 * The program can send chains with indirect mbufs: its port has the offload MULTI_SEGS, and
	 * not MBUF_FAST_FREE. Large payloads of ROVE_SEND_MBUF are then not copied.
	 */
	ROVE_GUEST_CHAINS = 1 << 2,
	/**
	 * Worker N is fed from receive queue N of the started port. If that can match the BTH, Rove
	 * adds flow rules, in groups 0 and 4791, that bring each packet to the right queue.
	 */
	ROVE_GUEST_STEER = 1 << 3,
};

struct rove_guest_attr {
	size_t size;
	/**
	 * For the frames that Rove sends. Each must fit one mbuf, which bounds the MTU. The port
	 * and QPs may use the same pool. Each worker holds up to 96 of its mbufs in reserve until
	 * the close.
	 */
	struct rte_mempool *pool;
	/** Gives the MAC address, the MTU and the link's state. Rove does not configure it. */
	uint16_t port_id;
	uint8_t mac[6]; /**< All zeros for the port's. */
	uint32_t flags; /**< A set of enum rove_guest_flags. */
	uint32_t reserved;
};

/**
 * Takes Rove's frames out of a received burst, for the next rove_poll(), and moves the others to
 * its front, untouched and in order. Where a frame concerns both, as multicast and most ARP do,
 * Rove takes a copy. A burst with more frames for Rove than one poll takes causes extra polls.
 *
 * A frame's headers must be in its first segment, whose buffer must have 62 readable bytes from
 * the data on, however short the frame is.
 *
 * Threads: worker.
 * @return The number of frames left.
 */
int rove_guest_input(struct rove_device *device, struct rte_mbuf **burst, unsigned int count);

/**
 * Points `*frames` at the frames that wait to be sent, oldest first, and returns how many there
 * are. They stay Rove's, and the array lasts until the next call on the device or its objects.
 * While 128 wait, no more are built.
 *
 * Threads: worker.
 */
int rove_guest_output(struct rove_device *device, struct rte_mbuf ***frames);

/**
 * Hands the first `count` output frames to the program. @return 0; -EINVAL if fewer were waiting.
 * Threads: worker.
 */
int rove_guest_sent(struct rove_device *device, unsigned int count);

/**
 * Gives the TSC value by which the device needs a poll if no frame comes: one in the past if it
 * has work now, and UINT64_MAX if it has none. Ask after the last post. While its pool is empty,
 * work waits 200 microseconds for each poll.
 *
 * Threads: worker.
 */
int rove_guest_deadline(struct rove_device *device, uint64_t *tsc);

#endif
