/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A link moves Ethernet frames for one worker. Frames are built and read in the link's own memory,
 * such as an mbuf or a ring that another process shares.
 *
 * A new kind of link is a folder with an open function, which is called once for each worker and
 * fills in a struct rv_link. af_xdp/socket.c is a whole example.
 */
#ifndef RV_LINK_LINK_H
#define RV_LINK_LINK_H

#include <stdbool.h>

#include <rte_common.h>

#include "diag/counter.h"
#include "link/claim.h"
#include "link/ping.h"
#include "mem/dma.h"
#include "mem/heap.h"
#include "net/interface.h"
#include "net/netdev.h"
#include "queue/link_ops.h"
#include "wire/frame.h"
#include "wire/headers.h"

/*
 * A port's hardware clock. receive() then returns one frame at a time, and sets its arrival time.
 */
struct rv_clock {
	uint64_t now;
	uint64_t hz;
};

struct rv_link {
	/* Required. Of `tx_ops`, only reserve() is. */

	struct rv_tx_ops tx_ops;
	/* Returns up to a burst of frames, which stay valid until the next call. */
	unsigned int (*receive)(struct rv_link *link, struct rv_frame *frames);
	/* Sends what was reserved. Returns true if some must wait for another call. */
	bool (*flush)(struct rv_link *link);
	/* Frees the link. */
	int (*close)(struct rv_link *link);
	uint64_t *counters; /* those of struct rv_link_attr */
	uint32_t slot;	    /* from rv_claim_slot() */

	/* Optional. */

	bool shared;	  /* several workers have one address, and frames for all slots loop back */
	bool long_bursts; /* its bursts have up to RV_LONG_BURST frames, and not RV_BURST */
	bool icrcs_checked; /* the latest receive() has found the ICRC of each frame to be right */
	struct rv_claims claims; /* how those workers share slots and CM ports */
	/* What the link knows of why a QP cannot be reached, or NULL. */
	const char *(*diagnose)(struct rv_link *link, uint32_t qpn);
	const struct rv_dma *dma;     /* for zero-copy transmit from regions */
	struct rv_rx_burst *rx_burst; /* for zero-copy receive */
	const struct rv_clock *clock;
	const struct rv_tunnel_offload *tunnel_offload;
	struct rv_link *lowest; /* only in a layer */

	/* Optional, and not in a layer: call these on rv_link_lowest(). */

	/* A descriptor for edge-triggered polling, or -1 if the link cannot wake its worker. */
	int (*wake_fd)(struct rv_link *link);
	/* Makes the next frame signal wake_fd(). Returns false if that wake-up may be missed. */
	bool (*arm)(struct rv_link *link);
	enum rv_medium medium;
	/* Brings the counters up to date with those that the port keeps. */
	void (*count)(struct rv_link *link);
	/* These describe a DPDK port. Without them, the kernel is asked about the interface. */
	struct rv_port_status (*status)(struct rv_link *link);
	struct rv_port_identity (*make)(struct rv_link *link);
	/* Takes frames for another MAC address from now on, since the kernel's has changed. */
	void (*set_mac)(struct rv_link *link, const struct rte_ether_addr *mac);
	/* Gives a host that has said by ICMP that nothing holds its RoCE port, if one has. */
	bool (*next_refusal)(struct rv_link *link, struct in6_addr *host);
	/* Asks whether the process in another slot is polling. */
	enum rv_ping (*ping)(struct rv_link *link, uint32_t slot);
};

/* The link below all layers. */
static inline struct rv_link *
rv_link_lowest(struct rv_link *link)
{
	return link->lowest ?: link;
}

/* What every link is opened with. */
struct rv_link_attr {
	const struct rv_heap *heap;
	uint64_t *counters;
	uint16_t workers;
	const struct rv_interface *interface; /* the device's; valid once the link is open */
	/* The workers open their links in order, and close them in reverse. */
	uint16_t index;
	uint32_t slot;	       /* that it must have, as a later port of its worker; or 0 for any */
	struct rv_link *first; /* worker 0's link, without layers; NULL for worker 0 itself */
};

/* To which hosts a link of UDP sockets sends bundles, with generic segmentation offload. */
enum rv_gso {
	RV_GSO_AUTO, /* those that use such a link too */
	RV_GSO_ON,
	RV_GSO_OFF,
};

int rv_shm_open(const struct rv_link_attr *attr, const char *name, struct rv_link **link);
int rv_loop_open(const struct rv_link_attr *attr, struct rv_link **link);
/* Whether the next rv_loop_open() gives the second end of a pair. */
bool rv_loop_is_half_open(void);
int rv_udp_open(const struct rv_link_attr *attr, const struct rv_interface *interface,
		enum rv_gso gso, struct rv_link **link);
/* `vni` counts only if the interface carries a tunnel. */
int rv_xdp_open(const struct rv_link_attr *attr, const struct rv_interface *interface, uint32_t vni,
		struct rv_link **link);
/* Without an address in `interface`, it fills that in from the adapter's kernel interface. */
int rv_mlx5dv_open(const struct rv_link_attr *attr, const char *ibdev, bool own_clock,
		   struct rv_interface *interface, struct rv_link **link);

/* Fractions of the transmitted frames. */
struct rv_faults {
	double loss, reorder, dup, corrupt;
	uint64_t seed;
};

/* Each of these puts a layer over `*link`, and leaves it as it was on failure. */
int rv_faults_wrap(const struct rv_link_attr *attr, const struct rv_faults *faults,
		   struct rv_link **link);
int rv_capture_wrap(const struct rv_link_attr *attr, const char *path, struct rv_link **link);

#endif
