/* SPDX-License-Identifier: BSD-3-Clause */
/* Assembles, loads and attaches the XDP program. It is short enough to need no BPF compiler. */

#include "link/af_xdp/program.h"

#include <errno.h>
#include <linux/if_link.h>
#include <unistd.h>

#include <bpf/bpf.h>
#include <rte_vxlan.h>

#include "diag/error.h"
#include "net/vxlan.h"
#include "os/close_on_fork.h"
#include "wire/parse.h"

enum {
	VALUE = BPF_REG_0,
	CONTEXT = BPF_REG_1,
	FRAME = BPF_REG_2,
	END = BPF_REG_3
};

#define IP_FIELD(type, field) (RTE_ETHER_HDR_LEN + offsetof(type, field))
#define UDP_PORT(type) (RTE_ETHER_HDR_LEN + sizeof(type) + offsetof(struct rte_udp_hdr, dst_port))
#define VNI(type)                                                        \
	(RTE_ETHER_HDR_LEN + sizeof(type) + sizeof(struct rte_udp_hdr) + \
	 offsetof(struct rte_vxlan_hdr, vx_vni))

#define INSN(code, dst, src, offset, value) ((struct bpf_insn){code, dst, src, offset, value})
#define LOAD(size, to, base, offset) INSN(BPF_LDX | BPF_MEM | BPF_##size, to, base, offset, 0)
#define COMPUTE(op, to, value) INSN(BPF_ALU64 | BPF_##op | BPF_K, to, 0, 0, value)
#define SKIP(count, op, value) INSN(BPF_JMP32 | BPF_##op | BPF_K, VALUE, 0, count, value)
#define EXIT INSN(BPF_JMP | BPF_EXIT, 0, 0, 0, 0)
#define PASS COMPUTE(MOV, VALUE, XDP_PASS), EXIT

/* Each of these is REQUIRE_LEN instructions. Loads keep the frame's byte order. */
#define REQUIRE_LEN 5
#define REQUIRE_BITS(size, offset, mask, value)                                               \
	LOAD(size, VALUE, FRAME, offset), INSN(BPF_ALU | BPF_AND | BPF_K, VALUE, 0, 0, mask), \
		SKIP(2, JEQ, value), PASS
#define REQUIRE(size, offset, value) REQUIRE_BITS(size, offset, -1, value)
#define REQUIRE_BYTES(count)                                                               \
	INSN(BPF_ALU64 | BPF_MOV | BPF_X, VALUE, FRAME, 0, 0), COMPUTE(ADD, VALUE, count), \
		INSN(BPF_JMP | BPF_JLE | BPF_X, VALUE, END, 2, 0), PASS

static int
load(const struct rv_xdp_program *program, const uint8_t *mac)
{
	rte_be16_t port = htobe16(program->udp_port);
	/* Without a tunnel, these bytes are in the BTH, and none is compared. */
	rte_be32_t vni_mask =
		program->udp_port != RV_ROCE_UDP_PORT ? htobe32((uint32_t)RV_MAX_VNI << 8) : 0;
	rte_be32_t vni = htobe32(program->vni << 8) & vni_mask;
	const struct bpf_insn code[] = {
		LOAD(W, FRAME, CONTEXT, offsetof(struct xdp_md, data)),
		LOAD(W, END, CONTEXT, offsetof(struct xdp_md, data_end)),
		REQUIRE_BYTES(VNI(struct rte_ipv4_hdr) + sizeof(vni)),
		LOAD(B, VALUE, FRAME, 0),
		SKIP(2 * REQUIRE_LEN, JSET, RTE_ETHER_GROUP_ADDR),
		REQUIRE(W, 0, rv_load32(mac)),
		REQUIRE(H, 4, rv_load16(mac + 4)),

		LOAD(H, VALUE, FRAME, offsetof(struct rte_ether_hdr, ether_type)),
		SKIP(6 * REQUIRE_LEN + 1, JEQ, RTE_BE16(RTE_ETHER_TYPE_IPV6)),
		REQUIRE(H, offsetof(struct rte_ether_hdr, ether_type),
			RTE_BE16(RTE_ETHER_TYPE_IPV4)),
		REQUIRE(B, RTE_ETHER_HDR_LEN, RTE_IPV4_VHL_DEF),
		REQUIRE_BITS(H, IP_FIELD(struct rte_ipv4_hdr, fragment_offset),
			     RTE_BE16(RTE_IPV4_HDR_MF_FLAG | RTE_IPV4_HDR_OFFSET_MASK), 0),
		REQUIRE(B, IP_FIELD(struct rte_ipv4_hdr, next_proto_id), IPPROTO_UDP),
		REQUIRE(H, UDP_PORT(struct rte_ipv4_hdr), port),
		REQUIRE_BITS(W, VNI(struct rte_ipv4_hdr), vni_mask, vni),
		INSN(BPF_JMP | BPF_JA, 0, 0, 4 * REQUIRE_LEN, 0),

		REQUIRE_BYTES(VNI(struct rte_ipv6_hdr) + sizeof(vni)),
		REQUIRE(B, IP_FIELD(struct rte_ipv6_hdr, proto), IPPROTO_UDP),
		REQUIRE(H, UDP_PORT(struct rte_ipv6_hdr), port),
		REQUIRE_BITS(W, VNI(struct rte_ipv6_hdr), vni_mask, vni),

		/* return bpf_redirect_map(sockets, context->rx_queue_index, XDP_PASS); */
		LOAD(W, BPF_REG_2, CONTEXT, offsetof(struct xdp_md, rx_queue_index)),
		INSN(BPF_LD | BPF_DW | BPF_IMM, BPF_REG_1, BPF_PSEUDO_MAP_FD, 0, program->sockets),
		INSN(0, 0, 0, 0, 0),
		COMPUTE(MOV, BPF_REG_3, XDP_PASS),
		INSN(BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_redirect_map),
		EXIT,
	};

	return bpf_prog_load(BPF_PROG_TYPE_XDP, "rove", "BSD", code, RTE_DIM(code), NULL);
}

static int
attach(int code, int ifindex, uint32_t mode)
{
	LIBBPF_OPTS(bpf_link_create_opts, options, .flags = mode);

	return bpf_link_create(code, ifindex, BPF_XDP, &options);
}

static int
explain(int code)
{
	if (code == EPERM)
		return rv_fail(EPERM,
			       "no permission to use AF_XDP: run as root, or leave out xdp:");
	if (code == EBUSY || code == EEXIST)
		return rv_fail(
			EBUSY,
			"the interface already has an XDP program: remove that, or leave out xdp:");
	return rv_fail(code,
		       "cannot attach an XDP program (%s), which takes Linux 5.9: leave out xdp:",
		       strerror(code));
}

int
rv_xdp_attach(struct rv_xdp_program *program, const struct rv_interface *interface, uint32_t vni,
	      unsigned int queues)
{
	int code, ret;

	program->udp_port = rv_interface_udp_port(interface);
	program->vni = vni;
	program->attachment = -1;
	program->sockets = rv_close_on_fork(bpf_map_create(BPF_MAP_TYPE_XSKMAP, "rove", sizeof(int),
							   sizeof(int), queues, NULL));
	if (program->sockets < 0)
		return explain(-program->sockets);
	code = load(program, interface->mac.addr_bytes);
	if (code < 0)
		return explain(-code);
	/* Some drivers have no XDP, and most refuse it with jumbo frames. */
	ret = attach(code, interface->ifindex, XDP_FLAGS_DRV_MODE);
	program->in_driver = ret >= 0;
	if (ret < 0)
		ret = attach(code, interface->ifindex, XDP_FLAGS_SKB_MODE);
	close(code);
	program->attachment = rv_close_on_fork(ret);
	return ret < 0 ? explain(-ret) : 0;
}

void
rv_xdp_set_mac(const struct rv_xdp_program *program, const struct rte_ether_addr *mac)
{
	int code = load(program, mac->addr_bytes);

	if (code < 0)
		return;
	bpf_link_update(program->attachment, code, NULL);
	close(code);
}

void
rv_xdp_detach(struct rv_xdp_program *program)
{
	rv_close_on_fork_close(program->attachment);
	rv_close_on_fork_close(program->sockets);
}
