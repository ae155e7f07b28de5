/* SPDX-License-Identifier: BSD-3-Clause */
/* An incast: senders start together, and move 64 KiB messages to one receiver at full speed. */
#ifndef RV_TEST_SIM_TRAFFIC_H
#define RV_TEST_SIM_TRAFFIC_H

#include "fabric.h"

/* All are numbers, so that a command line can set any. */
struct traffic {
	struct fabric_attr fabric;
	double senders, ms, seed;
	double qps;   /* of each sender */
	double dead;  /* this many responders fail silently as the traffic starts */
	double late;  /* this many senders of WRITEs join the others, and the time counts from then
		       */
	double reads; /* the receiver fetches the data */
	double sockets; /* the hosts allow for their own delay, as on a kernel interface */
	double mtu;
	/* A TCP flow shares the port between these times from the senders' start, if they differ.
	 */
	double tcp_from_ms, tcp_to_ms;
	double selective, probe, cc;
	double discover; /* the QPs get no modes, as under rove run */
};

struct outcome {
	double useful; /* the share of the link that carried payload which was then delivered */
	double tcp;    /* the same for the TCP flow */
	double jain;
	double slowest;	  /* what the slowest flow has moved, as a share of the mean */
	double dropped;	  /* of the frames with data, by the full buffer */
	double queue_kib; /* that they found there, on average, since TCP left if it has */
	unsigned int failed, starved; /* of the live connections; the starved have moved nothing */
	unsigned int unnoticed;	      /* dead responders whose requesters have not failed */
};

struct outcome traffic_run(const struct traffic *traffic);

#endif
