/* SPDX-License-Identifier: BSD-3-Clause */
/* Stamps completions with the times at which the adapter received their packets. */

#include <errno.h>

#include <rte_cycles.h>
#include <rte_mbuf_dyn.h>

#include "diag/error.h"
#include "link/mlx5dv/adapter.h"

static void
set_clock(struct rv_adapter *adapter, uint64_t stamp)
{
	adapter->clock.now = adapter->last_stamp = stamp;
	adapter->last_stamp_tsc = rte_rdtsc();
}

/* For completions without a packet. Reading the clock would cross the PCI bus in every poll. */
static void
estimate_clock(struct rv_adapter *adapter)
{
	double seconds = (double)(rte_rdtsc() - adapter->last_stamp_tsc) / rte_get_tsc_hz();

	adapter->clock.now = adapter->last_stamp + (uint64_t)(seconds * adapter->clock.hz);
}

static unsigned int
receive_one(struct rv_link *link, struct rv_frame *frames)
{
	struct rv_adapter *adapter = rv_adapter_of(link);
	const struct rte_mbuf *mbuf;

	if (adapter->handed == link->rx_burst->count) {
		adapter->handed = 0;
		if (rv_ethdev_receive(link, adapter->burst) == 0) {
			estimate_clock(adapter);
			return 0;
		}
	}
	mbuf = link->rx_burst->mbufs[adapter->handed];
	/* A frame from another worker has not passed through the adapter. */
	if (mbuf->ol_flags & adapter->stamp_flag)
		set_clock(adapter,
			  *RTE_MBUF_DYNFIELD(mbuf, adapter->stamp_offset, rte_mbuf_timestamp_t *));
	else
		estimate_clock(adapter);
	frames[0] = adapter->burst[adapter->handed++];
	return 1;
}

int
rv_adapter_add_clock(struct rv_adapter *adapter)
{
	uint64_t now;

	if (rte_mbuf_dyn_rx_timestamp_register(&adapter->stamp_offset, &adapter->stamp_flag) != 0 ||
	    rte_eth_read_clock(adapter->ethdev.base.port, &now) != 0)
		return rv_fail(EIO, "cannot read the adapter's clock");
	set_clock(adapter, now);
	adapter->clock.hz = adapter->info.clock_khz * 1000;
	adapter->ethdev.base.link.clock = &adapter->clock;
	adapter->ethdev.base.link.receive = receive_one;
	return 0;
}
