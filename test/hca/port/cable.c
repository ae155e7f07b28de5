/* SPDX-License-Identifier: BSD-3-Clause */
/* Carries frames through the shared rings, applying the link state, padding and the MTU. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <net/ethernet.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "packet/packet.h"
#include "port/cable.h"

#define PCAP_MAGIC_NS 0xa1b23c4d
#define PCAP_ETHERNET 1
#define INJECT_WAIT_NS (2 * NS_PER_S)

/* A killed process cannot leave, and would stop the cable for good. */
static bool
evict_if_dead(struct ring *ring, int reader)
{
	pid_t pid = ring->readers[reader].pid;

	if (pid && kill(pid, 0) != 0 && errno == ESRCH)
		atomic_compare_exchange_strong(&ring->readers[reader].pid, &pid, 0);
	return ring->readers[reader].pid == 0;
}

int
ring_join(struct ring *ring)
{
	int reader = 0;

	world_lock();
	while (!evict_if_dead(ring, reader))
		if (++reader == RING_READERS)
			model_fail("more than %d processes use one adapter", RING_READERS);
	ring->readers[reader].read = ring->written;
	ring->readers[reader].pid = getpid();
	world_unlock();
	return reader;
}

void
ring_leave(struct ring *ring, int reader)
{
	ring->readers[reader].pid = 0;
}

struct ring_slot *
ring_peek(struct ring *ring, int reader)
{
	uint64_t read = ring->readers[reader].read;

	return read == ring->written ? NULL : &ring->slots[read % RING_SLOTS];
}

void
ring_advance(struct ring *ring, int reader)
{
	ring->readers[reader].read++;
}

bool
ring_has_room(struct ring *ring, unsigned int frames)
{
	for (int i = 0; i < RING_READERS; i++) {
		uint64_t read = ring->readers[i].read;

		if (ring->readers[i].pid && ring->written + frames - read > RING_SLOTS &&
		    !evict_if_dead(ring, i))
			return false;
	}
	return true;
}

/* Returns how many readers will see the frame, or -1 if the ring is full. */
static int
ring_write(struct ring *ring, enum origin origin, const uint8_t *frame, size_t len)
{
	int readers = -1;

	world_lock();
	if (ring_has_room(ring, 1)) {
		struct ring_slot *slot = &ring->slots[ring->written % RING_SLOTS];

		readers = 0;
		for (int i = 0; i < RING_READERS; i++)
			readers += ring->readers[i].pid != 0;
		slot->len = len;
		slot->origin = origin;
		slot->readers_left = readers;
		slot->taken = false;
		memcpy(slot->frame, frame, len);
		ring->written++;
	}
	world_unlock();
	return readers;
}

int
cable_capture(const char *file)
{
	const struct {
		uint32_t magic;
		uint16_t major, minor;
		uint32_t zone, accuracy, max_len, link_type;
	} header = {PCAP_MAGIC_NS, 2, 4, 0, 0, PORT_MAX_FRAME, PCAP_ETHERNET};
	char target[PATH_MAX], link[PATH_MAX];
	int fd = open(file, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
	int ret = 0;

	if (fd < 0)
		return -errno;
	world_path(link, "capture");
	if (write(fd, &header, sizeof(header)) < 0 || !realpath(file, target) ||
	    symlink(target, link) != 0)
		ret = -errno;
	close(fd);
	world_get()->capturing = ret == 0;
	return ret;
}

static void
capture(const uint8_t *frame, size_t len)
{
	uint64_t now = world_now_ns();
	uint32_t record[] = {now / NS_PER_S, now % NS_PER_S, len, len};
	struct iovec parts[] = {{record, sizeof(record)}, {(void *)frame, len}};
	char path[PATH_MAX];
	int fd;

	world_path(path, "capture");
	fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
	if (fd < 0 || writev(fd, parts, 2) < 0)
		model_fail("cannot write the capture: %s", strerror(errno));
	close(fd);
}

static bool
fits_mtu(const struct port *port, size_t len)
{
	return len <= port_read(port, SET_MTU) + ETH_HLEN + VLAN_TAG_LEN && len <= PORT_MAX_FRAME;
}

/* Returns the frame, or its copy in `padded` if it was shorter than Ethernet allows. */
static const uint8_t *
pad(const uint8_t *frame, size_t *len, uint8_t *padded)
{
	if (*len >= ETH_ZLEN)
		return frame;
	memcpy(padded, frame, *len);
	memset(padded + *len, 0, ETH_ZLEN - *len);
	*len = ETH_ZLEN;
	return padded;
}

/* `unicast` is the first of six counters: packets and bytes, by the kind of destination. */
static void
count_on_vport(struct port *port, enum port_value unicast, const uint8_t *frame, size_t len)
{
	bool broadcast = memcmp(frame, "\xff\xff\xff\xff\xff\xff", ETH_ALEN) == 0;
	enum port_value packets = unicast + 2 * ((frame[0] & 1) + broadcast);

	port_add(port, packets, 1);
	port_add(port, packets + 1, len);
}

bool
cable_has_room(struct port *port, unsigned int frames)
{
	return ring_has_room(port->on_tap ? &port->to_tap : &port_get(!port->index)->inbox, frames);
}

void
cable_send(struct port *port, const uint8_t *frame, size_t len)
{
	struct port *far = port_get(!port->index);
	uint8_t padded[ETH_ZLEN];

	if (!port_link_is_up(port) || !fits_mtu(port, len)) {
		port_add(port, COUNT_TX_DROPPED, 1);
		return;
	}
	frame = pad(frame, &len, padded);
	port_add(port, COUNT_TX_PACKETS, 1);
	port_add(port, COUNT_TX_BYTES, len);
	count_on_vport(port, COUNT_TX_UNICAST_PACKETS, frame, len);
	if (port->on_tap) {
		if (world_get()->capturing)
			capture(frame, len);
		if (ring_write(&port->to_tap, FROM_CABLE, frame, len) < 0)
			port_add(port, COUNT_TX_DROPPED, 1);
	} else if (!far->on_tap) {
		cable_arrive(far, FROM_CABLE, frame, len);
	}
}

void
cable_arrive(struct port *port, enum origin origin, const uint8_t *frame, size_t len)
{
	uint8_t padded[ETH_ZLEN];
	int readers;

	if (origin == FROM_CABLE) {
		if (!port_link_is_up(port))
			return;
		frame = pad(frame, &len, padded);
		port_add(port, COUNT_RX_WIRE_PACKETS, 1);
		port_add(port, COUNT_RX_WIRE_BYTES, len);
		if (world_get()->capturing && len <= PORT_MAX_FRAME)
			capture(frame, len);
	}
	if (!fits_mtu(port, len)) {
		port_add(port, COUNT_RX_OVERSIZE, 1);
		return;
	}
	if (origin == FROM_CABLE)
		count_on_vport(port, COUNT_RX_UNICAST_PACKETS, frame, len);
	readers = ring_write(&port->inbox, origin, frame, len);
	if (readers < 0) {
		port_add(port, COUNT_RX_OUT_OF_BUFFER, 1);
		port_publish_counters(port);
	} else if (readers == 0) {
		cable_unclaimed(port, origin, frame, len);
	}
}

void
cable_inject(struct port *port, enum origin origin, const uint8_t *frame, size_t len)
{
	uint64_t deadline = world_now_ns() + INJECT_WAIT_NS;

	while (!ring_has_room(&port->inbox, 1) && !port_read(port, SET_HOLD) &&
	       world_now_ns() < deadline)
		world_sleep(world_get()->activity, NS_PER_MS);
	cable_arrive(port, origin, frame, len);
	world_wake();
}

void
cable_unclaimed(struct port *port, enum origin origin, const uint8_t *frame, size_t len)
{
	if (origin == FROM_OTHER_VPORT)
		cable_send(port, frame, len);
	else
		port_add(port, COUNT_RX_TO_KERNEL, 1);
}
