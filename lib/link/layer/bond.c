/* SPDX-License-Identifier: BSD-3-Clause */
/* Receives from each member of a bond in turn, and flushes, wakes for and closes them all. */

#include "link/layer/bond.h"

#include <sys/epoll.h>
#include <unistd.h>

static struct rv_bond *
bond_of(struct rv_link *link)
{
	return container_of(link, struct rv_bond, link);
}

static struct rv_link *
lowest_of(struct rv_link *link, unsigned int member)
{
	return rv_link_lowest(bond_of(link)->members[member]);
}

static uint8_t *
bond_reserve(struct rv_tx_ops *tx_ops, uint32_t qpn, uint32_t len)
{
	struct rv_tx_ops *first =
		&container_of(tx_ops, struct rv_bond, link.tx_ops)->members[0]->tx_ops;

	return first->reserve(first, qpn, len);
}

static unsigned int
bond_receive(struct rv_link *link, struct rv_frame *frames)
{
	struct rv_bond *bond = bond_of(link);
	unsigned int count = 0;

	for (unsigned int i = 0; i < bond->count && count == 0; i++) {
		struct rv_link *member;

		bond->receiving = bond->receiving + 1 < bond->count ? bond->receiving + 1 : 0;
		member = bond->members[bond->receiving];
		count = member->receive(member, frames);
		link->icrcs_checked = member->icrcs_checked;
	}
	return count;
}

static bool
bond_flush(struct rv_link *link)
{
	struct rv_bond *bond = bond_of(link);
	bool waiting = false;

	for (unsigned int i = 0; i < bond->count; i++)
		waiting |= bond->members[i]->flush(bond->members[i]);
	return waiting;
}

static int
bond_close(struct rv_link *link)
{
	struct rv_bond *bond = bond_of(link);
	int ret = 0;

	if (bond->epoll_fd >= 0)
		close(bond->epoll_fd);
	for (unsigned int i = bond->count; i-- > 0;)
		ret = bond->members[i]->close(bond->members[i]) ?: ret;
	return ret;
}

static int
bond_wake_fd(struct rv_link *link)
{
	struct rv_bond *bond = bond_of(link);

	if (bond->epoll_fd >= 0)
		close(bond->epoll_fd);
	bond->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	for (unsigned int i = 0; i < bond->count; i++) {
		struct rv_link *member = lowest_of(link, i);

		if (member->wake_fd == NULL ||
		    epoll_ctl(bond->epoll_fd, EPOLL_CTL_ADD, member->wake_fd(member),
			      &(struct epoll_event){.events = EPOLLIN | EPOLLET}) < 0)
			return -1;
	}
	return bond->epoll_fd;
}

static bool
bond_arm(struct rv_link *link)
{
	struct epoll_event edges[RV_MAX_PORTS];
	bool armed = true;

	epoll_wait(bond_of(link)->epoll_fd, edges, RTE_DIM(edges), 0);
	for (unsigned int i = 0; i < bond_of(link)->count; i++) {
		struct rv_link *member = lowest_of(link, i);

		armed &= member->arm == NULL || member->arm(member);
	}
	return armed;
}

/* Each member sets the counter to its own port's total. */
static void
bond_count(struct rv_link *link)
{
	uint64_t *overflows = &link->counters[RV_DROP_RX_OVERFLOW], sum = 0;

	for (unsigned int i = 0; i < bond_of(link)->count; i++) {
		struct rv_link *member = lowest_of(link, i);

		if (member->count != NULL) {
			member->count(member);
			sum += *overflows;
		}
	}
	*overflows = sum;
}

static const char *
bond_diagnose(struct rv_link *link, uint32_t qpn)
{
	const char *known = NULL;

	for (unsigned int i = 0; i < bond_of(link)->count && known == NULL; i++) {
		struct rv_link *member = bond_of(link)->members[i];

		known = member->diagnose != NULL ? member->diagnose(member, qpn) : NULL;
	}
	return known;
}

static bool
bond_next_refusal(struct rv_link *link, struct in6_addr *host)
{
	for (unsigned int i = 0; i < bond_of(link)->count; i++) {
		struct rv_link *member = lowest_of(link, i);

		if (member->next_refusal != NULL && member->next_refusal(member, host))
			return true;
	}
	return false;
}

static enum rv_ping
bond_ping(struct rv_link *link, uint32_t slot)
{
	return lowest_of(link, 0)->ping(lowest_of(link, 0), slot);
}

void
rv_bond_init(struct rv_bond *bond, struct rv_link *first)
{
	*bond = (struct rv_bond){.epoll_fd = -1};
	bond->link = (struct rv_link){
		.tx_ops.reserve = bond_reserve,
		.receive = bond_receive,
		.flush = bond_flush,
		.close = bond_close,
		.wake_fd = bond_wake_fd,
		.arm = bond_arm,
		.count = bond_count,
		.diagnose = bond_diagnose,
		.next_refusal = rv_link_lowest(first)->next_refusal ? bond_next_refusal : NULL,
		.ping = rv_link_lowest(first)->ping ? bond_ping : NULL,
		.counters = first->counters,
		.slot = first->slot,
		.claims = first->claims,
		.shared = first->shared,
	};
	rv_bond_add(bond, first);
}

void
rv_bond_add(struct rv_bond *bond, struct rv_link *member)
{
	bond->members[bond->count++] = member;
	bond->link.long_bursts |= member->long_bursts;
	if (rv_link_lowest(member)->medium == RV_MEDIUM_KERNEL)
		bond->link.medium = RV_MEDIUM_KERNEL;
}
