/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The rig as the peer of a connection manager. It reads and writes messages byte by byte, and
 * shares no code with the library. Offsets count from the end of the MAD header.
 */
#ifndef RV_TEST_UNIT_MAD_H
#define RV_TEST_UNIT_MAD_H

#include "rig.h"

#define MS (1000 * US)
#define PORT 7471
#define PEER_ID 0x04abcdef
#define PEER_PSN 0x654321
#define TIME_WAIT_MS 8700

enum mad_type {
	REQ = 0x10,
	MRA,
	REJ,
	REP,
	RTU,
	DREQ,
	DREP,
	SIDR_REQ,
	SIDR_REP
};

struct mad {
	uint8_t bytes[256];
};

#define BODY(mad) ((mad).bytes + 24)
#define GET(mad, at, len) mad_get(BODY(mad) + (at), len)
#define PUT(mad, at, len, value) mad_put(BODY(mad) + (at), len, value)
uint64_t mad_get(const uint8_t *from, unsigned int len);
void mad_put(uint8_t *to, unsigned int len, uint64_t value);

/* Any type that starts with the two communication IDs. */
struct mad note(enum mad_type type, uint32_t sender, uint32_t receiver);
/* To PORT, with MTU 1024, 5 responder resources and an initiator depth of 3. */
struct mad request(uint32_t sender, uint32_t qpn);
/* From PEER_ID and PEER_QPN, with the same depths. */
struct mad reply(uint32_t receiver);
struct mad rejection(uint32_t sender, uint32_t receiver, uint16_t reason);
/* To the connection that the last of the steps below has made. */
struct mad disconnection(void);

void give(struct mad mad);
#define expect_mad(type) expect_mad_at(type, __FILE__, __LINE__)
#define expect_rej(reason) assert_int_equal(GET(expect_mad(REJ), 10, 2), reason)
struct mad expect_mad_at(enum mad_type type, const char *file, int line);

#define expect_cm(type, status) expect_cm_at(ROVE_CM_EVENT_##type, status, __FILE__, __LINE__)
#define expect_no_cm() assert_int_equal(rove_cm_poll(rig.device, &(struct rove_cm_event){0}), 0)
struct rove_cm_event expect_cm_at(int type, int status, const char *file, int line);

/* What the steps have made. The test may destroy an ID, and then sets it to NULL. */
struct scene {
	struct rove_cm_id *listener, *id;
	uint32_t own_id; /* of `id`, on the wire */
};

extern struct scene scene;

/* Each step includes those before it. Attached, `rig.qp` is the QP of `scene.id`. */
void step_listen(uint32_t backlog);
void step_request(void);
struct mad step_accept(const struct rove_cm_param *param);
void step_establish(void);
/* The client's side. */
void step_resolve(const struct rove_cm_id_attr *attr);
struct mad step_connect(const struct rove_cm_param *param);

const struct sockaddr *at(const char *address, uint16_t port);
void destroy(struct rove_cm_id **id);
/* In steps, so that each retry is sent. */
void wait_ms(unsigned int milliseconds);
struct rove_cm_info info_of(const struct rove_cm_id *id);

#define PARAM(...) ATTR(rove_cm_param, __VA_ARGS__)
#define ID_ATTR(...) ATTR(rove_cm_id_attr, __VA_ARGS__)

int cm_setup(void **state);
/* It fails if an ID or a port outlasts the time-wait. */
int cm_teardown(void **state);
#define CM_TEST(name) TEST_WITH(name, cm_setup, cm_teardown)

#endif
