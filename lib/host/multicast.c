/* SPDX-License-Identifier: BSD-3-Clause */
/* Attaches QPs to multicast groups, and reports the memberships by IGMP and MLD. */

#include <unistd.h>

#include "diag/error.h"
#include "host/multicast.h"
#include "net/kernel.h"
#include "net/membership.h"

/* The first report is repeated after this, in case it was lost. */
#define REPEAT_NS 1000000000
/* Answers to a query are spread over this, which is within any response time in use. */
#define SPREAD_NS 100000000

struct rv_group *
rv_group_find(const struct rv_host *host, const struct in6_addr *address)
{
	struct rv_group *group;

	LIST_FOREACH(group, &host->groups, link)
		if (IN6_ARE_ADDR_EQUAL(&group->address, address))
			return group;
	return NULL;
}

static void
announce(const struct rv_group *group, bool member)
{
	const struct rv_interface *interface = &group->host->interface;
	uint8_t frame[RV_MEMBERSHIP_MAX_FRAME];

	rv_host_send(group->host, interface, frame,
		     rv_membership_build(frame, interface, &group->address, member));
}

static void
report(struct rv_timer *timer)
{
	announce(container_of(timer, struct rv_group, timer), true);
}

void
rv_groups_answer(struct rv_host *host, const struct in6_addr *address)
{
	struct rv_group *group;
	unsigned int place = 0;

	LIST_FOREACH(group, &host->groups, link)
		if (rv_is_multicast(address) ? IN6_ARE_ADDR_EQUAL(&group->address, address) :
					       rv_is_ipv6(&group->address) == rv_is_ipv6(address))
			rv_host_fire_within(host, &group->timer,
					    ++place * (SPREAD_NS / RV_MAX_GROUPS));
}

static int
join(struct rv_host *host, const struct in6_addr *address, struct rv_group **result)
{
	struct rv_group *group;
	int fd = -1;

	if (host->group_count == RV_MAX_GROUPS)
		return rv_fail(ENOSPC, "the device has its limit of %u multicast groups",
			       RV_MAX_GROUPS);
	group = rv_alloc(host->heap, sizeof(*group), "a multicast group");
	if (group == NULL)
		return -ENOMEM;
	if (host->interface.resolution == RV_RESOLVE_KERNEL &&
	    (fd = rv_kernel_join(&host->interface, address)) < 0) {
		rv_free(group);
		return fd;
	}
	group->address = *address;
	group->host = host;
	group->socket = fd;
	group->timer = (struct rv_timer){.expires = RV_NEVER, .fire = report};
	LIST_INSERT_HEAD(&host->groups, group, link);
	host->group_count++;
	if (host->interface.resolution == RV_RESOLVE_OWN) {
		announce(group, true);
		rv_host_fire_within(host, &group->timer, REPEAT_NS);
	}
	*result = group;
	return 0;
}

static void
leave(struct rv_group *group)
{
	if (group->host->interface.resolution == RV_RESOLVE_OWN)
		announce(group, false);
	if (group->socket >= 0)
		close(group->socket);
	rv_timer_stop(&group->timer);
	LIST_REMOVE(group, link);
	group->host->group_count--;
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
rv_group_attach(struct rv_host *host, const struct in6_addr *address, struct rove_qp *qp)
{
	struct rv_group *group = rv_group_find(host, address);
	int ret;

	if (!rv_is_multicast(address))
		return rv_fail(EINVAL, "%s is not a multicast address", rv_address_text(address));
	if (group == NULL && (ret = join(host, address, &group)) < 0)
		return ret;
	if (place_of(group, qp) < group->count)
		return 0;
	if (group->count == RV_MAX_GROUP_QPS)
		return rv_fail(ENOSPC, "the group has its limit of %u QPs", RV_MAX_GROUP_QPS);
	group->qps[group->count++] = qp;
	return 1;
}

int
rv_group_detach(struct rv_host *host, const struct in6_addr *address, struct rove_qp *qp)
{
	struct rv_group *group = rv_group_find(host, address);
	unsigned int place = group != NULL ? place_of(group, qp) : 0;

	if (group == NULL || place == group->count)
		return rv_fail(EINVAL, "the QP is not attached to %s", rv_address_text(address));
	group->qps[place] = group->qps[--group->count];
	if (group->count == 0)
		leave(group);
	return 0;
}
