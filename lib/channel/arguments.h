/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks the arguments of the channels' public calls, and reports errors, as <rove.h> promises. */
#ifndef RV_CHANNEL_ARGUMENTS_H
#define RV_CHANNEL_ARGUMENTS_H

#include <errno.h>

#include <rove.h>

/* Sets the error message and yields -code. */
#define rv_channel_fail(code, ...) (rove_set_last_error(__VA_ARGS__), -(code))

/* Returns from a public function that was given NULL. */
#define RV_CHANNEL_REQUIRE(pointer, what)                                                   \
	do {                                                                                \
		if ((pointer) == NULL)                                                      \
			return rv_channel_fail(EINVAL, "%s(): %s is NULL", __func__, what); \
	} while (0)

/* Checks the program's attributes, which may be NULL, and fills in the defaults. */
int rv_channel_read_attr(const struct rove_channel_group_attr *theirs,
			 struct rove_channel_group_attr *attr);
int rv_channel_write_info(struct rove_channel_info *theirs, const struct rove_channel_info *info);

#endif
