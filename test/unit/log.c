/* SPDX-License-Identifier: BSD-3-Clause */
/* Opening a device leaves the program's output and its log stream alone. */

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <rte_log.h>

#include "support/unit.h"

static char logged[1 << 16];
static struct stat output[3];
static unsigned int checks, redirected;

static void
check_output(void)
{
	struct stat now;

	for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
		redirected += fstat(fd, &now) != 0 || now.st_ino != output[fd].st_ino;
}

/* The EAL calls this as it starts, which is a moment at which another thread might print. */
int
pthread_setaffinity_np(pthread_t thread __rte_unused, size_t size __rte_unused,
		       const cpu_set_t *set __rte_unused)
{
	check_output();
	checks++;
	return 0;
}

TEST(the_eal_logs_to_the_programs_stream_and_its_output_stays_where_it_is)
{
	struct rove_device_attr attr = {sizeof(attr), "loop",
					.eal_args = "--no-huge --log-level=lib.eal:info"};
	struct rove_device *device;

	fstat(STDOUT_FILENO, &output[STDOUT_FILENO]);
	fstat(STDERR_FILENO, &output[STDERR_FILENO]);
	rte_openlog_stream(fmemopen(logged, sizeof(logged) - 1, "w"));
	assert_ok(rove_device_open(&attr, &device));
	assert_true(checks > 0);
	assert_int_equal(redirected, 0);
	assert_non_null(strstr(logged, "EAL: "));
	rte_log(RTE_LOG_ERR, RTE_LOGTYPE_USER1, "the program's own\n");
	assert_non_null(strstr(logged, "the program's own\n"));
	assert_ok(rove_device_close(device));
}
