/* SPDX-License-Identifier: BSD-3-Clause */
/* A program that is not linked with libibverbs, and loads it as NCCL and brpc do. */

#include <dlfcn.h>
#include <stdlib.h>

#include <infiniband/verbs.h>

#include "support/unit.h"

#define CALL(library, name) ((__typeof__(&(name)))look_up(library, #name))

static const char *version;

static void *
look_up(void *library, const char *name)
{
	void *function = version != NULL ? dlvsym(library, name, version) : dlsym(library, name);

	assert_non_null(function);
	return function;
}

static void
use_rove0(const char *name, int flags)
{
	void *library = dlopen(name, flags);
	struct ibv_context *context;
	struct ibv_device **list;

	assert_non_null(library);
	list = CALL(library, ibv_get_device_list)(NULL);
	assert_non_null(list);
	assert_string_equal(CALL(library, ibv_get_device_name)(list[0]), "rove0");
	context = CALL(library, ibv_open_device)(list[0]);
	free(list); /* as qperf does */
	assert_non_null(context);
	assert_non_null(CALL(library, ibv_alloc_pd)(context));
	assert_int_equal(CALL(library, ibv_close_device)(context), 0);
	assert_int_equal(dlclose(library), 0);
}

TEST(each_name_of_the_library_leads_to_rove0)
{
	use_rove0("libibverbs.so.1", RTLD_NOW);
	use_rove0("libibverbs.so", RTLD_LAZY | RTLD_GLOBAL);
	use_rove0(IBVERBS_DIRECTORY "/libibverbs.so.1", RTLD_NOW | RTLD_NOLOAD);
}

TEST(a_look_up_by_version_leads_to_rove0)
{
	version = "IBVERBS_1.1";
	use_rove0("libibverbs.so.1", RTLD_NOW);
	version = NULL;
}

TEST(a_library_that_is_absent_stays_absent)
{
	assert_null(dlopen("/absent/libibverbs.so.1", RTLD_NOW));
	assert_non_null(dlerror());
}

/* $ORIGIN is the directory of whatever calls dlopen(). */
TEST(other_libraries_are_sought_from_the_caller)
{
	assert_non_null(dlopen("$ORIGIN/libunsteady-clock.so", RTLD_NOW));
}
