/* SPDX-License-Identifier: BSD-3-Clause */
/* Keeps the table of socket indexes true, and the kernel's program in step with it. */

#include "link/udp/steering.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rte_vxlan.h>

#include "diag/error.h"
#include "mem/table.h"
#include "net/udp_socket.h"
#include "os/close_on_fork.h"
#include "wire/parse.h"

/* How often a member looks for members that have died. */
#define CHECK_MS 50
#define LEASE_MS 20
/* Longer than a device on a kernel interface ever sleeps. */
#define SLEEPER_LEASE_MS 250
#define ATTACH_TRIES 8

/* It is shorter than any RoCE packet, and starts as no VXLAN header does. */
#define PROBE_MAGIC 0xff524f56
struct probe {
	rte_be32_t magic, index;
	uint32_t nonce;
};

#define FOR_EACH_SLOT(slot) \
	for (uint32_t slot = RV_FIRST_SLOT; (slot) < RV_FIRST_SLOT + RV_USABLE_SLOTS; (slot)++)

#define STATEMENT(code, value) ((struct sock_filter)BPF_STMT(code, value))
#define JUMP(test, value, if_true, if_false) \
	((struct sock_filter)BPF_JUMP(BPF_JMP | BPF_##test, value, if_true, if_false))
#define LOAD(size, offset) STATEMENT(BPF_LD | BPF_##size | BPF_ABS, offset)
#define RETURN(index) STATEMENT(BPF_RET | BPF_K, index)
#define SKIP_UNLESS(value, count) JUMP(JEQ, value, 0, count)

/* Where the BTH and the UDP port are in a VXLAN payload, if that holds IPv4. */
#define INNER_BTH (sizeof(struct rte_vxlan_hdr) + rv_udp_payload_offset(false))
#define INNER_PORT (INNER_BTH - sizeof(struct rte_udp_hdr) + offsetof(struct rte_udp_hdr, dst_port))
#define IPV6_EXTRA (sizeof(struct rte_ipv6_hdr) - sizeof(struct rte_ipv4_hdr))
/* The byte of the BTH that holds the slot. */
#define SLOT_BYTE (offsetof(struct rv_bth, qpn) + 1)
#define SLOT_BYTE_SHIFT (RV_SLOT_SHIFT - 16)

uint32_t
rv_steering_inner_slot(const uint8_t *vxlan, uint32_t len)
{
	if (len <= INNER_BTH + SLOT_BYTE)
		return 0;
	if (rv_frame_is_ipv6(vxlan + sizeof(struct rte_vxlan_hdr))) {
		if (len <= IPV6_EXTRA + INNER_BTH + SLOT_BYTE)
			return 0;
		vxlan += IPV6_EXTRA;
	}
	if (rv_load16(vxlan + INNER_PORT) != RTE_BE16(RV_ROCE_UDP_PORT))
		return 0;
	return vxlan[INNER_BTH + SLOT_BYTE] >> SLOT_BYTE_SHIFT;
}

/* The same in BPF. ARP is passed over first, since a load beyond its end would choose index 0. */
static struct sock_filter *
load_inner_slot_byte(struct sock_filter *at, uint32_t fallback)
{
	*at++ = STATEMENT(BPF_LD | BPF_LEN, 0);
	*at++ = JUMP(JGT, INNER_BTH + SLOT_BYTE, 0, 6);
	*at++ = STATEMENT(BPF_LDX | BPF_IMM, 0);
	*at++ = LOAD(H, sizeof(struct rte_vxlan_hdr) + offsetof(struct rte_ether_hdr, ether_type));
	*at++ = SKIP_UNLESS(RTE_ETHER_TYPE_IPV6, 1);
	*at++ = STATEMENT(BPF_LDX | BPF_IMM, IPV6_EXTRA);
	*at++ = STATEMENT(BPF_LD | BPF_H | BPF_IND, INNER_PORT);
	*at++ = JUMP(JEQ, RV_ROCE_UDP_PORT, 1, 0);
	*at++ = RETURN(fallback);
	*at++ = STATEMENT(BPF_LD | BPF_B | BPF_IND, INNER_BTH + SLOT_BYTE);
	return at;
}

/* The program sees the UDP payload. */
static bool
attach_program(const struct rv_steering *steering)
{
	const struct rv_steering_table *table = steering->table;
	struct sock_filter code[16 + 2 * RV_USABLE_SLOTS], *at = code;
	int place = table->places[table->default_slot % RV_SLOTS];
	uint32_t fallback = RTE_MAX(place - RV_STEERING_FIRST_INDEX, 0);
	struct sock_fprog program;

	*at++ = LOAD(W, offsetof(struct probe, magic));
	*at++ = SKIP_UNLESS(PROBE_MAGIC, 2);
	*at++ = LOAD(W, offsetof(struct probe, index));
	*at++ = STATEMENT(BPF_RET | BPF_A, 0);
	if (steering->port->udp_port == RV_ROCE_UDP_PORT)
		*at++ = LOAD(B, SLOT_BYTE);
	else
		at = load_inner_slot_byte(at, fallback);
	*at++ = STATEMENT(BPF_ALU | BPF_RSH | BPF_K, SLOT_BYTE_SHIFT);
	FOR_EACH_SLOT(slot) {
		int index = table->places[slot] - RV_STEERING_FIRST_INDEX;

		if (index >= 0) {
			*at++ = SKIP_UNLESS(slot, 1);
			*at++ = RETURN(index);
		}
	}
	*at++ = RETURN(fallback);
	program = (struct sock_fprog){at - code, code};
	return setsockopt(steering->port->socket, SOL_SOCKET, SO_ATTACH_REUSEPORT_CBPF, &program,
			  sizeof(program)) == 0;
}

/* If another member changes the table meanwhile, our program may have replaced its newer one. */
static bool
publish(struct rv_steering *steering)
{
	uint32_t changes = ++steering->table->changes;

	for (int i = 0; i < ATTACH_TRIES; i++) {
		uint32_t before = changes;

		if (!attach_program(steering))
			return false;
		changes = steering->table->changes;
		if (changes == before)
			break;
	}
	return true;
}

/*
 * Removes the members that have died. A socket whose index is no longer below the number of members
 * has moved, so its owner must find it again. Returns that number.
 */
static uint32_t
count_members(struct rv_steering *steering, bool *changed)
{
	_Atomic uint8_t *places = steering->table->places;
	uint32_t count = 0;

	FOR_EACH_SLOT(slot) {
		if (places[slot] == RV_STEERING_ABSENT)
			continue;
		if (rv_shm_registry_is_owned(steering->registry, slot)) {
			count++;
		} else {
			places[slot] = RV_STEERING_ABSENT;
			*changed = true;
		}
	}
	FOR_EACH_SLOT(slot) {
		if (places[slot] >= RV_STEERING_FIRST_INDEX + count) {
			places[slot] = RV_STEERING_UNKNOWN;
			*changed = true;
			rv_shm_registry_wake(steering->registry, slot);
		}
	}
	return count;
}

/* Whoever else is listed at the index has moved. */
static void
set_index(struct rv_steering *steering, uint32_t index)
{
	_Atomic uint8_t *places = steering->table->places;
	uint8_t place = RV_STEERING_FIRST_INDEX + index;

	if (places[steering->registry->own] == place)
		return;
	FOR_EACH_SLOT(slot)
		if (places[slot] == place)
			places[slot] = RV_STEERING_UNKNOWN;
	places[steering->registry->own] = place;
	publish(steering);
}

/* An IPv6 address may not be usable yet. */
static const struct in6_addr *
own_address(const struct rv_interface *interface)
{
	const struct in6_addr *best = &interface->addresses[0].address;

	for (unsigned int i = 0; i < interface->address_count; i++)
		if (rv_interface_has(interface, i) && rv_is_ipv6(best))
			best = &interface->addresses[i].address;
	return best;
}

/* The kernel gives a probe for an index beyond the last to any socket, so the lowest go first. */
static void
send_probes(struct rv_steering *steering, uint32_t members)
{
	union rv_sockaddr to;
	socklen_t len = rv_sockaddr_make(&to, own_address(steering->interface),
					 steering->port->udp_port, steering->interface->ifindex);

	steering->nonce = rv_unpredictable() | 1;
	for (uint32_t index = 0; index < members; index++) {
		struct probe probe = {RTE_BE32(PROBE_MAGIC), htobe32(index), steering->nonce};

		sendto(steering->port->socket, &probe, sizeof(probe), 0, &to.any, len);
	}
}

bool
rv_steering_take_probe(struct rv_steering *steering, const uint8_t *datagram, uint32_t len)
{
	struct probe probe;

	if (likely(len != sizeof(probe)))
		return false;
	memcpy(&probe, datagram, sizeof(probe));
	if (probe.magic != RTE_BE32(PROBE_MAGIC))
		return false;
	if (steering->nonce != 0 && probe.nonce == steering->nonce &&
	    be32toh(probe.index) < RV_USABLE_SLOTS) {
		steering->nonce = 0;
		set_index(steering, be32toh(probe.index));
	}
	return true;
}

/*
 * A dying process closes its socket and loses its slot at slightly different times. If a member
 * joins in between, the count hides that the last socket has moved. So that one probes as well.
 */
static bool
is_in_doubt(const struct rv_steering *steering, bool table_changed)
{
	uint8_t ours = steering->table->places[steering->registry->own], last = 0;

	FOR_EACH_SLOT(slot)
		last = RTE_MAX(last, (uint8_t)steering->table->places[slot]);
	return ours == RV_STEERING_UNKNOWN || (table_changed && ours == last);
}

static void
check_members(struct rv_steering *steering, bool table_changed)
{
	_Atomic uint8_t *ours = &steering->table->places[steering->registry->own];
	/* Another member may have removed us in place of our slot's previous owner. */
	bool changed = atomic_compare_exchange_strong(ours, &(uint8_t){RV_STEERING_ABSENT},
						      RV_STEERING_UNKNOWN);
	uint32_t members = count_members(steering, &changed);

	if (changed)
		publish(steering);
	steering->check_ms = steering->now_ms + CHECK_MS;
	steering->alone = members == 1;
	if (steering->alone)
		set_index(steering, 0);
	else if (is_in_doubt(steering, table_changed))
		send_probes(steering, members);
}

static void
renew_lease(struct rv_steering *steering, uint64_t for_ms)
{
	struct rv_steering_table *table = steering->table;
	uint32_t own = steering->registry->own, holder = table->default_slot % RV_SLOTS;

	if (holder == own) {
		table->lease_ms = steering->now_ms + for_ms;
	} else if (table->places[own] >= RV_STEERING_FIRST_INDEX &&
		   (steering->now_ms > table->lease_ms ||
		    table->places[holder] < RV_STEERING_FIRST_INDEX)) {
		table->lease_ms = steering->now_ms + for_ms;
		table->default_slot = own;
		attach_program(steering);
	}
}

void
rv_steering_update(struct rv_steering *steering)
{
	uint32_t changes = steering->table->changes;
	bool table_changed = changes != steering->changes;

	steering->changes = changes;
	steering->now_ms = rv_coarse_ms();
	if (table_changed || steering->now_ms >= steering->check_ms)
		check_members(steering, table_changed);
	renew_lease(steering, LEASE_MS);
}

void
rv_steering_arm(struct rv_steering *steering)
{
	rv_steering_poll(steering);
	if (!steering->alone)
		renew_lease(steering, SLEEPER_LEASE_MS);
}

static int
map_table(struct rv_steering *steering)
{
	char path[sizeof(steering->registry->path) + sizeof(".port")];
	void *table = MAP_FAILED;
	int fd, ret = 0;

	snprintf(path, sizeof(path), "%s.port", steering->registry->path);
	fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
	if (fd >= 0 && (errno = posix_fallocate(fd, 0, sizeof(*steering->table))) == 0)
		table = mmap(NULL, sizeof(*steering->table), PROT_READ | PROT_WRITE, MAP_SHARED, fd,
			     0);
	if (table == MAP_FAILED) {
		ret = rv_fail_errno("cannot map %s", path);
	} else {
		rv_unmap_on_fork(table, sizeof(*steering->table));
		steering->table = table;
	}
	if (fd >= 0)
		close(fd);
	return ret;
}

int
rv_steering_join(struct rv_steering *steering, const struct rv_shm_registry *registry,
		 const struct rv_port_sharing *port, const struct rv_interface *interface)
{
	_Atomic uint8_t *ours;
	int ret;

	*steering =
		(struct rv_steering){.registry = registry, .port = port, .interface = interface};
	ret = map_table(steering);
	if (ret < 0)
		return ret;
	/* Our socket may have the index of one that has moved, so the others are counted first. */
	ours = &steering->table->places[registry->own];
	*ours = RV_STEERING_ABSENT;
	*ours = count_members(steering, &(bool){false}) > 0 ? RV_STEERING_UNKNOWN :
							      RV_STEERING_FIRST_INDEX;
	return publish(steering) ? 0 : rv_fail_errno("cannot steer UDP port %u", port->udp_port);
}

void
rv_steering_leave(struct rv_steering *steering)
{
	if (steering->table == NULL)
		return;
	steering->table->places[steering->registry->own] = RV_STEERING_ABSENT;
	count_members(steering, &(bool){false});
	steering->table->changes++;
	munmap(steering->table, sizeof(*steering->table));
}
