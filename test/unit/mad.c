/* SPDX-License-Identifier: BSD-3-Clause */
/* Makes the peer's messages, and takes a connection through its usual steps. */

#include "mad.h"

#include <arpa/inet.h>

#include "worker/cm/manager.h"

#define GSI_QKEY 0x80010000

struct scene scene;

uint64_t
mad_get(const uint8_t *from, unsigned int len)
{
	uint64_t value = 0;

	while (len-- > 0)
		value = value << 8 | *from++;
	return value;
}

void
mad_put(uint8_t *to, unsigned int len, uint64_t value)
{
	for (; len-- > 0; value >>= 8)
		to[len] = value;
}

struct mad
note(enum mad_type type, uint32_t sender, uint32_t receiver)
{
	struct mad mad = {{1, 7, 2, 3, [17] = type}};

	PUT(mad, -16, 8, sender);
	PUT(mad, 0, 4, sender);
	PUT(mad, 4, 4, receiver);
	return mad;
}

struct mad
request(uint32_t sender, uint32_t qpn)
{
	struct mad mad = note(REQ, sender, 0);

	PUT(mad, 8, 8, 0x1060000 + PORT);
	PUT(mad, 32, 4, qpn << 8 | 5);
	PUT(mad, 39, 1, 3);
	PUT(mad, 44, 4, PEER_PSN << 8 | 6);	/* 6 retries */
	PUT(mad, 48, 3, 0xffff00 | 3 << 4 | 4); /* 4 RNR retries */
	PUT(mad, 66, 6, 0xffff7f000001);
	PUT(mad, 82, 6, 0xffff7f000001);
	PUT(mad, 95, 1, 14 << 3);
	PUT(mad, 140, 4, 0x40 << 16 | 50000);
	return mad;
}

struct mad
reply(uint32_t receiver)
{
	struct mad mad = note(REP, PEER_ID, receiver);

	PUT(mad, 12, 3, PEER_QPN);
	PUT(mad, 20, 3, PEER_PSN);
	PUT(mad, 24, 4, 0x05030000 | 4 << 5);
	return mad;
}

struct mad
rejection(uint32_t sender, uint32_t receiver, uint16_t reason)
{
	struct mad mad = note(REJ, sender, receiver);

	PUT(mad, 10, 2, reason);
	return mad;
}

struct mad
disconnection(void)
{
	struct mad mad = note(DREQ, PEER_ID, scene.own_id);

	PUT(mad, 8, 3, rove_qp_num(rig.qp));
	return mad;
}

void
give(struct mad mad)
{
	GIVE(RV_UD_SEND_ONLY, .qpn = 1, .qkey = GSI_QKEY, .source_qpn = 1, .payload = mad.bytes,
	     .len = sizeof(mad));
}

struct mad
expect_mad_at(enum mad_type type, const char *file, int line)
{
	struct packet packet;
	struct frame frame;
	struct mad mad;

	_assert_true(sent() > 0, "a message was sent", file, line);
	frame = *take_sent();
	packet = frame_read(&frame);
	_assert_true(packet.qpn == 1 && packet.source_qpn == 1 && packet.qkey == GSI_QKEY &&
			     packet.len == sizeof(mad) && mad_get(packet.payload, 4) == 0x01070203,
		     "it is a MAD", file, line);
	memcpy(&mad, packet.payload, sizeof(mad));
	_assert_int_equal(GET(mad, -8, 2), type, file, line);
	return mad;
}

struct rove_cm_event
expect_cm_at(int type, int status, const char *file, int line)
{
	struct rove_cm_event event;

	_assert_true(rove_cm_poll(rig.device, &event) == 1, "there is an event", file, line);
	_assert_int_equal(event.type, type, file, line);
	_assert_int_equal(event.status, status, file, line);
	return event;
}

const struct sockaddr *
at(const char *address, uint16_t port)
{
	static struct sockaddr_in6 ipv6;
	static struct sockaddr_in ipv4;

	ipv4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(port)};
	ipv6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons(port)};
	if (inet_pton(AF_INET, address, &ipv4.sin_addr) == 1)
		return (struct sockaddr *)&ipv4;
	assert_int_equal(inet_pton(AF_INET6, address, &ipv6.sin6_addr), 1);
	return (struct sockaddr *)&ipv6;
}

void
step_listen(uint32_t backlog)
{
	assert_ok(rove_cm_create(rig.device, ID_ATTR(.context = &scene), &scene.listener));
	assert_ok(rove_cm_bind(scene.listener, at("0.0.0.0", PORT)));
	assert_ok(rove_cm_listen(scene.listener, backlog));
}

void
step_request(void)
{
	if (scene.listener == NULL)
		step_listen(0);
	give(request(PEER_ID, PEER_QPN));
	scene.id = expect_cm(CONNECT_REQUEST, 0).id;
}

struct mad
step_accept(const struct rove_cm_param *param)
{
	struct mad rep;

	if (scene.id == NULL)
		step_request();
	assert_ok(rove_cm_attach(scene.id, rig.qp));
	assert_ok(rove_cm_accept(scene.id, param));
	rep = expect_mad(REP);
	assert_int_equal(GET(rep, 4, 4), PEER_ID);
	scene.own_id = GET(rep, 0, 4);
	return rep;
}

void
step_establish(void)
{
	if (scene.own_id == 0)
		step_accept(NULL);
	give(note(RTU, PEER_ID, scene.own_id));
	expect_cm(ESTABLISHED, 0);
}

void
step_resolve(const struct rove_cm_id_attr *attr)
{
	assert_ok(rove_cm_create(rig.device, attr, &scene.id));
	assert_ok(rove_cm_resolve(scene.id, at("127.0.0.1", PORT)));
}

struct mad
step_connect(const struct rove_cm_param *param)
{
	struct mad req;

	step_resolve(NULL);
	if (param == NULL || param->qp_num == 0)
		assert_ok(rove_cm_attach(scene.id, rig.qp));
	assert_ok(rove_cm_connect(scene.id, param));
	req = expect_mad(REQ);
	scene.own_id = GET(req, 0, 4);
	return req;
}

void
destroy(struct rove_cm_id **id)
{
	if (*id != NULL)
		assert_ok(rove_cm_destroy(*id));
	*id = NULL;
}

void
wait_ms(unsigned int milliseconds)
{
	for (unsigned int i = 0; i < milliseconds; i += 10)
		pass_time(10 * MS);
}

struct rove_cm_info
info_of(const struct rove_cm_id *id)
{
	struct rove_cm_info info = {.size = sizeof(info)};

	assert_ok(rove_cm_query(id, &info));
	return info;
}

int
cm_setup(void **state)
{
	scene = (struct scene){0};
	rig_setup(state);
	rig.qp = rig_create_qp();
	return 0;
}

int
cm_teardown(void **state)
{
	const struct rv_manager *manager = rig.device->worker.manager;

	destroy(&scene.id);
	destroy(&scene.listener);
	expect_no_cm();
	rig.blocked = true;
	for (int i = 0; i < 3 + RV_CM_MAX_ORPHANS / RV_BURST; i++)
		pass_time(100000 * MS);
	assert_true(manager == NULL || (manager->cm.id_count == 0 &&
					rv_cm_find_port(&manager->cm, 0x1060000 + PORT) == NULL));
	return rig_teardown(state);
}
