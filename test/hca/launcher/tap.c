/* SPDX-License-Identifier: BSD-3-Clause */
/* Plugs a port's cable into a TAP device of the kernel. */
#include <errno.h>
#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "launcher/launcher.h"
#include "port/cable.h"

static struct tap {
	struct port *port;
	int fd, reader;
} taps[PORT_COUNT];

static void *
carry_to_port(void *argument)
{
	const struct tap *tap = argument;
	uint8_t frame[PORT_MAX_FRAME];
	ssize_t len;

	while ((len = read(tap->fd, frame, sizeof(frame))) > 0)
		cable_inject(tap->port, FROM_CABLE, frame, len);
	return NULL;
}

static void *
carry_to_kernel(void *argument)
{
	const struct tap *tap = argument;
	struct ring *ring = &tap->port->to_tap;

	for (;;) {
		unsigned int activity = world_get()->activity;
		const struct ring_slot *slot = ring_peek(ring, tap->reader);

		if (!slot) {
			world_sleep(activity, NS_PER_S);
			continue;
		}
		/* The kernel refuses frames while the device is down. */
		if (write(tap->fd, slot->frame, slot->len) < 0)
			port_add(tap->port, COUNT_TX_DROPPED, 1);
		ring_advance(ring, tap->reader);
	}
	return NULL;
}

void
tap_attach(struct port *port, const char *name)
{
	struct ifreq request = {.ifr_flags = IFF_TAP | IFF_NO_PI};
	struct tap *tap = &taps[port->index];
	pthread_t thread;

	if (port->on_tap)
		model_fail("mlx5_%d is on a TAP device already", port->index);
	if (strlen(name) >= IFNAMSIZ)
		model_fail("'%s' is too long for the name of an interface", name);
	strcpy(request.ifr_name, name);
	tap->port = port;
	tap->fd = open("/dev/net/tun", O_RDWR | O_CLOEXEC);
	if (tap->fd < 0 || ioctl(tap->fd, TUNSETIFF, &request) != 0)
		model_fail("cannot make the TAP device %s: %s; this needs CAP_NET_ADMIN", name,
			   strerror(errno));
	tap->reader = ring_join(&port->to_tap);
	port->on_tap = true;
	if (pthread_create(&thread, NULL, carry_to_port, tap) != 0 || pthread_detach(thread) != 0 ||
	    pthread_create(&thread, NULL, carry_to_kernel, tap) != 0 || pthread_detach(thread) != 0)
		model_fail("cannot start a thread");
}
