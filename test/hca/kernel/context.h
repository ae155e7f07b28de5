/* SPDX-License-Identifier: BSD-3-Clause */
/* An open adapter: its descriptors, its mappings and its events. */
#ifndef HCA_KERNEL_CONTEXT_H
#define HCA_KERNEL_CONTEXT_H

#include "kernel/object.h"

/* Page offsets of what a context can map. All but the UARs' are fixed by the ABI. */
enum {
	PAGE_CORE_CLOCK = 0x500,
	PAGE_CLOCK_INFO = 0x700,
	PAGE_DEVICE_MEMORY = 0x800,
	PAGE_FIRST_UAR = 0x900,
};

#define DEVICE_MEMORY_MAX_PAGES (PAGE_FIRST_UAR - PAGE_DEVICE_MEMORY)

/* The model writes events to one end of a socket pair, and the program reads the other. */
struct event_file {
	int program_fd;
	int model_fd;
};

struct context {
	struct object object;
	unsigned int descriptors;
	int bar_fd;	  /* Stands in for the PCI memory that the program maps. */
	bool established; /* GET_CONTEXT has succeeded. */
	bool devx;
	bool removed;
	/* ibv_import_device() adds one, on a duplicate of the descriptor. */
	struct event_file async[8];
	unsigned int async_count;
	unsigned int link_changes;
	uint64_t speed;
	_Atomic uint64_t *clock;
	struct mlx5_ib_clock_info *clock_info;
	uint64_t clock_info_ns;
};

/* Returns the descriptor, or a negative errno. */
int context_open(struct port *port);
/* Frees all that the context owns. If `when` names the occasion, that is reported as a leak. */
void context_close(struct context *context, const char *when);
/* Maps pages of the context's PCI memory into the model. Returns NULL on failure. */
void *context_map(struct context *context, uint64_t page, size_t len);
void context_unmap(struct context *context, uint64_t page, void *address, size_t len);
bool context_may_map(const struct context *context, off_t offset, size_t len);
bool context_may_write(off_t offset);
/* Advances the clock that the program can read, and returns it. */
uint64_t context_tick(struct context *context);
/* Advances every context's clock, and raises the events for what changed on its port. */
void contexts_refresh(void);

int event_file_open(struct event_file *file);
bool event_file_write(const struct event_file *file, const void *event, size_t len);

/* The object behind a descriptor, or NULL. Needs no lock, since every close() asks. */
struct object *descriptor_owner(int fd);
/* Returns 0 or -EMFILE. A NULL owner frees the descriptor. */
int descriptor_assign(int fd, struct object *owner);
void descriptors_forget(void);
/* Called when the program has duplicated a context's descriptor. Returns 0 or -EMFILE. */
int descriptor_add(int fd, struct context *context);
/* Called when the program closes a descriptor that has an owner. */
void descriptor_closed(int fd);

#endif
