/* SPDX-License-Identifier: BSD-3-Clause */
/* Reports what the model will not put up with. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "hca_model.h"
#include "port/port.h"

void
violation(struct port *port, const char *format, ...)
{
	struct world *world = world_get();
	char text[sizeof(world->last_violation)] = "";
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	memcpy(world->last_violation, text, sizeof(text));
	port_add(port, COUNT_VIOLATIONS, 1);
	dprintf(STDERR_FILENO, "hca model: mlx5_%d: violation: %s\n", port->index, text);
	if (!port_read(port, SET_STRICT))
		return;
	/* The launcher fails the run even if a shell in between hides this status. */
	world->failed = true;
	_exit(HCA_MODEL_VIOLATION_STATUS);
}

void
model_fail(const char *format, ...)
{
	char text[256];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	dprintf(STDERR_FILENO, "hca model: %s\n", text);
	quick_exit(2);
}
