/* SPDX-License-Identifier: BSD-3-Clause */
/* Attaches QPs to multicast groups, and reports the memberships by IGMP and MLD. */

#include <unistd.h>

#include "device/device.h"
#include "diag/error.h"
#include "net/kernel.h"
#include "net/membership.h"
#include "worker/control_call.h"
#include "worker/datagram.h"

/* The first report is repeated after this, in case it was lost. */
#define REPEAT_NS 1000000000
/* Answers to a query are spread over this, which is within any response time in use. */
#define SPREAD_NS 100000000

struct rv_group *
rv_group_find(const struct rove_device *device, const struct in6_addr *address)
{
	struct rv_group *group;

	LIST_FOREACH(group, &device->groups, link)
		if (IN6_ARE_ADDR_EQUAL(&group->address, address))
			return group;
	return NULL;
}

static void
announce(const struct rv_group *group, bool member)
{
	uint8_t frame[RV_MEMBERSHIP_MAX_FRAME];

	rv_worker_send(
		&group->device->worker, frame,
		rv_membership_build(frame, &group->device->interface, &group->address, member));
}

static void
report(struct rv_timer *timer)
{
	announce(container_of(timer, struct rv_group, timer), true);
}

static void
report_within(struct rv_group *group, uint64_t nanoseconds)
{
	struct rv_worker *worker = &group->device->worker;
	uint64_t due = worker->ctx.now + rv_ticks(&worker->ctx, nanoseconds);

	if (due < group->timer.expires)
		rv_timer_set(&worker->wheel, &group->timer, due);
}

void
rv_groups_answer(struct rove_device *device, const struct in6_addr *address)
{
	struct rv_group *group;
	unsigned int place = 0;

	LIST_FOREACH(group, &device->groups, link)
		if (rv_is_multicast(address) ? IN6_ARE_ADDR_EQUAL(&group->address, address) :
					       rv_is_ipv6(&group->address) == rv_is_ipv6(address))
			report_within(group, ++place * (SPREAD_NS / RV_MAX_GROUPS));
}

static int
join(struct rove_device *device, const struct in6_addr *address, struct rv_group **result)
{
	struct rv_group *group;
	int fd = -1;

	if (device->group_count == RV_MAX_GROUPS)
		return rv_fail(ENOSPC, "the device has its limit of %u multicast groups",
			       RV_MAX_GROUPS);
	group = rv_alloc(&device->heap, sizeof(*group), "a multicast group");
	if (group == NULL)
		return -ENOMEM;
	if (device->interface.resolution == RV_RESOLVE_KERNEL &&
	    (fd = rv_kernel_join(&device->interface, address)) < 0) {
		rv_free(group);
		return fd;
	}
	group->address = *address;
	group->device = device;
	group->socket = fd;
	group->timer = (struct rv_timer){.expires = RV_NEVER, .fire = report};
	LIST_INSERT_HEAD(&device->groups, group, link);
	device->group_count++;
	if (device->interface.resolution == RV_RESOLVE_OWN) {
		device->worker.ctx.now = rv_worker_clock(&device->worker);
		announce(group, true);
		report_within(group, REPEAT_NS);
	}
	*result = group;
	return 0;
}

static void
leave(struct rv_group *group)
{
	if (group->device->interface.resolution == RV_RESOLVE_OWN)
		announce(group, false);
	if (group->socket >= 0)
		close(group->socket);
	rv_timer_stop(&group->timer);
	LIST_REMOVE(group, link);
	group->device->group_count--;
	rv_free(group);
}

/* The QP's index in the group, or the group's count if the QP is not attached. */
static unsigned int
place_of(const struct rv_group *group, const struct rove_qp *qp)
{
	unsigned int place = 0;

	while (place < group->count && group->qps[place] != qp)
		place++;
	return place;
}

int
rove_qp_attach(struct rove_qp *qp, const struct in6_addr *address)
{
	RV_CONTROL_CALL(qp->worker->device, rove_qp_attach, qp, address);
	struct rv_group *group = rv_group_find(qp->worker->device, address);
	int ret;

	if (qp->base.type != ROVE_QPT_UD)
		return rv_fail(EINVAL, "only a UD QP can be attached to a multicast group");
	if (!rv_is_multicast(address))
		return rv_fail(EINVAL, "%s is not a multicast address", rv_address_text(address));
	if (group == NULL && (ret = join(qp->worker->device, address, &group)) < 0)
		return ret;
	if (place_of(group, qp) < group->count)
		return 0;
	if (group->count == RV_MAX_GROUP_QPS)
		return rv_fail(ENOSPC, "the group has its limit of %u QPs", RV_MAX_GROUP_QPS);
	group->qps[group->count++] = qp;
	qp->groups++;
	return 0;
}

int
rove_qp_detach(struct rove_qp *qp, const struct in6_addr *address)
{
	RV_CONTROL_CALL(qp->worker->device, rove_qp_detach, qp, address);
	struct rv_group *group = rv_group_find(qp->worker->device, address);
	unsigned int place = group != NULL ? place_of(group, qp) : 0;

	if (group == NULL || place == group->count)
		return rv_fail(EINVAL, "the QP is not attached to %s", rv_address_text(address));
	group->qps[place] = group->qps[--group->count];
	qp->groups--;
	if (group->count == 0)
		leave(group);
	return 0;
}
