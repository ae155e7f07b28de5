/* SPDX-License-Identifier: BSD-3-Clause */
/* The client of write.c in C++, where each object is destroyed with its owner. */

#include <arpa/inet.h>

#include <cstring>
#include <iostream>
#include <memory>
#include <stdexcept>

#include <rove.h>

static void
check(int result)
{
	if (result < 0)
		throw std::runtime_error(rove_last_error());
}

template <typename Object> using owner = std::unique_ptr<Object, int (*)(Object *)>;

template <typename Object, typename Create, typename... Arguments>
static owner<Object>
make(Create create, int (*destroy)(Object *), Arguments... arguments)
{
	Object *object;

	check(create(arguments..., &object));
	return owner<Object>(object, destroy);
}

template <typename Struct>
static Struct
sized()
{
	Struct value = {};

	value.size = sizeof(value);
	return value;
}

static void
await(rove_device *device, rove_cm_event_type type)
{
	rove_cm_event event;

	while (rove_cm_poll(device, &event) == 0)
		rove_poll(device);
	if (event.type != type) {
		const char *cause = rove_cm_error(event.id);

		throw std::runtime_error(cause ? cause : rove_cm_event_type_str(event.type));
	}
}

static void
write_text(const sockaddr_in &server, const char *text)
{
	auto device = make(rove_device_open, rove_device_close, nullptr);
	auto pd = make(rove_pd_create, rove_pd_destroy, device.get());
	auto cq_attr = sized<rove_cq_attr>();
	cq_attr.cqe = 1;
	auto cq = make(rove_cq_create, rove_cq_destroy, device.get(), &cq_attr);
	auto qp_attr = sized<rove_qp_init_attr>();
	qp_attr.send_cq = qp_attr.recv_cq = cq.get();
	qp_attr.max_send_wr = qp_attr.max_send_sge = 1;
	qp_attr.max_inline_data = 255;
	auto qp = make(rove_qp_create, rove_qp_destroy, pd.get(), &qp_attr);
	auto id = make(rove_cm_create, rove_cm_destroy, device.get(), nullptr);
	rove_cm_param param{};

	/* Eight timeouts of 1.07 s outlast a pause of the server. */
	param.size = sizeof(param);
	param.mask = ROVE_QP_TIMEOUT;
	param.timeout = 18;
	check(rove_cm_resolve(id.get(), reinterpret_cast<const sockaddr *>(&server)));
	check(rove_cm_attach(id.get(), qp.get()));
	check(rove_cm_connect(id.get(), &param));
	await(device.get(), ROVE_CM_EVENT_ESTABLISHED);

	auto info = sized<rove_cm_info>();
	rove_sge sge = {reinterpret_cast<uintptr_t>(text), uint32_t(std::strlen(text)), 0};
	rove_send_wr wr = {};
	rove_wc wc;

	check(rove_cm_query(id.get(), &info));
	std::memcpy(&wr.rkey, info.private_data, sizeof(wr.rkey));
	wr.rkey = ntohl(wr.rkey);
	wr.sg_list = &sge;
	wr.num_sge = 1;
	wr.opcode = ROVE_WR_RDMA_WRITE;
	wr.flags = ROVE_SEND_INLINE | ROVE_SEND_SIGNALED;
	check(rove_post_send(qp.get(), &wr, 1));
	while (rove_cq_poll(cq.get(), &wc, 1) == 0)
		rove_poll(device.get());
	if (wc.status != ROVE_WC_SUCCESS)
		throw std::runtime_error(rove_qp_error(qp.get()));
	check(rove_cm_disconnect(id.get()));
	await(device.get(), ROVE_CM_EVENT_DISCONNECTED);
}

int
main(int argc, char **argv)
{
	sockaddr_in server = {AF_INET, htons(7471), {}, {}};

	if (argc != 3 || !inet_aton(argv[1], &server.sin_addr)) {
		std::cerr << "usage: " << argv[0] << " ADDRESS TEXT\n";
		return 2;
	}
	try {
		write_text(server, argv[2]);
	} catch (const std::exception &error) {
		std::cerr << argv[0] << ": " << error.what() << '\n';
		return 1;
	}
}
