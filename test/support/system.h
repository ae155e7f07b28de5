/* SPDX-License-Identifier: BSD-3-Clause */
/* Short forms of the libc calls that many tests make. */
#ifndef RV_TEST_SUPPORT_SYSTEM_H
#define RV_TEST_SUPPORT_SYSTEM_H

#include <arpa/inet.h>
#include <err.h>
#include <poll.h>
#include <sched.h>
#include <stdbool.h>
#include <stdlib.h>
#include <time.h>

/* From the clock that NTP does not slew, so that it can be compared with the TSC. */
static inline double
now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC_RAW, &now);
	return now.tv_sec * 1e9 + now.tv_nsec;
}

static inline bool
is_readable(int fd, int timeout_ms)
{
	return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, timeout_ms) == 1;
}

/* These two take a program's arguments, and end it if they are wrong. */
static inline void
pin_to_cpu(const char *cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(strtoul(cpu, NULL, 10), &set);
	if (sched_setaffinity(0, sizeof(set), &set) < 0)
		err(1, "cannot move to CPU %s", cpu);
}

static inline struct in6_addr
parse_gid(const char *text)
{
	struct in6_addr gid = {.s6_addr = {[10] = 0xff, 0xff}};

	if (inet_pton(AF_INET, text, &gid.s6_addr32[3]) != 1 &&
	    inet_pton(AF_INET6, text, &gid) != 1)
		errx(2, "%s is not an IP address", text);
	return gid;
}

#endif
