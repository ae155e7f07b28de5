/* SPDX-License-Identifier: BSD-3-Clause */
/* What the parts of rove cmpost share. Each function returns an exit status. */
#ifndef RV_APP_CMPOST_CMPOST_H
#define RV_APP_CMPOST_CMPOST_H

#include "cli/report.h"
#include "peer/endpoint.h"
#include "peer/manager.h"
#include "peer/waiter.h"

#define UNSET UINT64_MAX
#define SETTINGS_SIZE 56

struct options {
	const char *host; /* NULL for the server */
	const char *bind, *device, *eal;
	uint64_t port, connections, count, size, tos, ack_timeout, seconds;
};

enum step {
	STEP_ADDRESS,
	STEP_QP,
	STEP_HANDSHAKE,
	STEP_EXCHANGE,
	STEP_DISCONNECT,
	STEP_DESTROY,
	STEP_COUNT
};

struct connection {
	struct rove_cm_id *id;
	struct rove_qp *qp;
	uint32_t received;
	bool posted; /* its sends have been posted */
};

struct end {
	const struct options *options;
	struct endpoint endpoint;
	struct channel channel;
	struct waiter waiter;
	bool client;
	struct rove_cm_id *listener;
	struct addresses addresses;
	struct rove_cm_param param;
	char settings[SETTINGS_SIZE]; /* CM private data, to compare the two ends' flags */
	struct connection *connections;

	/* How many connections have reached each stage. */
	uint64_t begun, established, posted, sent, fully_received, closing, closed;
	double last_progress; /* 0 until an idle poll has read the clock */
	uint64_t mark;	      /* the TSC when time was last added to `ticks` */
	uint64_t ticks[STEP_COUNT];
};

int cmpost_parse(int argc, char **argv, struct options *options);

/* Creates the memory, and then listens or finds the server's address. */
int cmpost_prepare(struct end *end);
/* Connects, exchanges the messages, and disconnects. */
int cmpost_run(struct end *end);
void cmpost_release(struct end *end);

#endif
