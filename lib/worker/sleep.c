/* SPDX-License-Identifier: BSD-3-Clause */
/* Lets the program sleep until a frame comes or a timer is due. */

#include <errno.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "diag/error.h"
#include "worker/cm/manager.h"
#include "worker/control_call.h"

/* The longest sleep where the link cannot wake us, or has no room for pending frames. */
#define FALLBACK_SLEEP_NS 200000
#define NS_PER_SECOND 1000000000

/* Edge-triggered, since only the link knows whether its descriptor may be read. */
static bool
watch(int epoll_fd, int fd)
{
	return epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd,
			 &(struct epoll_event){.events = EPOLLIN | EPOLLET}) == 0;
}

int
rove_device_fd(struct rove_device *device)
{
	RV_CONTROL_CALL(&device->worker, rove_device_fd, device);
	struct rv_worker *worker = &device->worker;
	struct rv_link *link = rv_link_lowest(worker->link);
	int epoll_fd, timer_fd, ret;

	if (worker->epoll_fd >= 0)
		return worker->epoll_fd;
	worker->link_wakes = false;
	epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	timer_fd = epoll_fd >= 0 ? timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK) : -1;
	if (timer_fd >= 0 && watch(epoll_fd, timer_fd) &&
	    (!worker->owner.threaded || watch(epoll_fd, worker->owner.wake_fd))) {
		worker->link_wakes = link->wake_fd != NULL && watch(epoll_fd, link->wake_fd(link));
		worker->timer_fd = timer_fd;
		return worker->epoll_fd = epoll_fd;
	}
	ret = rv_fail_errno("cannot create the device's descriptor");
	if (timer_fd >= 0)
		close(timer_fd);
	if (epoll_fd >= 0)
		close(epoll_fd);
	return ret;
}

/* Returns 0 for no limit, which is what a timerfd takes. */
static uint64_t
longest_sleep_ns(const struct rv_worker *worker, bool woken)
{
	uint64_t due = rv_wheel_next_expiry(&worker->wheel), now = worker->ctx.now;

	if (!woken || rv_worker_is_busy(worker))
		due = RTE_MIN(due, now + rv_ticks(&worker->ctx, FALLBACK_SLEEP_NS));
	if (due == RV_NEVER)
		return 0;
	return 1 + (double)(due - RTE_MIN(due, now)) * NS_PER_SECOND / worker->ctx.hz;
}

/* Changes when a timer or a control call makes completions or events without any packet. */
static uint64_t
timer_outcomes(const struct rv_worker *worker)
{
	return worker->ctx.counters[RV_QP_ERRORS] + worker->ctx.counters[RV_CONTROL_CALLS] +
	       (worker->manager != NULL ? worker->manager->cm.reports : 0);
}

int
rove_device_arm(struct rove_device *device)
{
	RV_CONTROL_CALL(&device->worker, rove_device_arm, device);
	struct rv_worker *worker = &device->worker;
	const uint64_t before = timer_outcomes(worker);
	struct rv_link *link = rv_link_lowest(worker->link);
	struct epoll_event edges[3];
	struct itimerspec when = {0};
	int fd = rove_device_fd(device);
	uint64_t ns;
	bool woken;

	if (fd < 0)
		return fd;
	epoll_wait(fd, edges, RTE_DIM(edges), 0);
	woken = worker->host.inspected ||
		(worker->link_wakes && (link->arm == NULL || link->arm(link)));
	if (rove_poll(device) > 0 || timer_outcomes(worker) != before)
		return 1;

	ns = longest_sleep_ns(worker, woken);
	when.it_value = (struct timespec){ns / NS_PER_SECOND, ns % NS_PER_SECOND};
	if (timerfd_settime(worker->timer_fd, 0, &when, NULL) < 0)
		return rv_fail_errno("cannot set the device's timer");
	return 0;
}
