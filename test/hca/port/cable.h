/* SPDX-License-Identifier: BSD-3-Clause */
/* Carries frames between ports, processes and TAP devices. */
#ifndef HCA_PORT_CABLE_H
#define HCA_PORT_CABLE_H

#include <stddef.h>

#include "port/port.h"

/* Returns the new reader's number. It sees the frames that are written from now on. */
int ring_join(struct ring *ring);
void ring_leave(struct ring *ring, int reader);
/* Returns the reader's next frame, or NULL. */
struct ring_slot *ring_peek(struct ring *ring, int reader);
void ring_advance(struct ring *ring, int reader);
bool ring_has_room(struct ring *ring, unsigned int frames);

/* False while the far end is too far behind to take this many frames, as with pause frames. */
bool cable_has_room(struct port *port, unsigned int frames);
void cable_send(struct port *port, const uint8_t *frame, size_t len);
/* Puts a frame into the port's inbox. The caller follows a batch with world_wake(). */
void cable_arrive(struct port *port, enum origin origin, const uint8_t *frame, size_t len);
/* The same for one frame from outside the adapters. It waits a while for room. */
void cable_inject(struct port *port, enum origin origin, const uint8_t *frame, size_t len);
/* Disposes of a frame in the inbox that no process had a rule for. */
void cable_unclaimed(struct port *port, enum origin origin, const uint8_t *frame, size_t len);
/* Starts a capture of every frame on the cables. Returns 0 or a negative errno. */
int cable_capture(const char *file);

#endif
