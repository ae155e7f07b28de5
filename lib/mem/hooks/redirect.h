/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Redirects the calls that a library makes to its own functions, which no interposed symbol sees.
 *
 * It changes the target of each call instruction. The functions themselves stay as they are, since
 * UCX, libfabric and Open MPI overwrite their first instructions, before or after we are loaded.
 */
#ifndef RV_MEM_HOOKS_REDIRECT_H
#define RV_MEM_HOOKS_REDIRECT_H

#include <stdbool.h>

struct rv_redirect {
	const void *from, *to;
};

/*
 * The list ends with an empty entry, and all its `from` functions are in one library. Returns
 * whether every call was redirected. None is if the system lets no code be changed.
 */
bool rv_redirect_calls(const struct rv_redirect *list);

#endif
