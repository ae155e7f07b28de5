/* SPDX-License-Identifier: BSD-3-Clause */
/* Writes the journal of connections. */

#include <sys/mman.h>
#include <unistd.h>

#include "diag/error.h"
#include "os/close_on_fork.h"
#include "worker/cm/manager.h"

void
rv_journal_forget(struct rove_cm_id *id)
{
	struct rv_journal *journal = rv_manager_of(id)->journal;

	if (id->record == 0)
		return;
	journal->records[id->record].type = 0;
	journal->records[id->record].next_free = journal->first_free;
	journal->first_free = id->record;
	id->record = 0;
}

/*
 * A Rove peer detects our death by liveness probes. It gets a record only if it is remote and a
 * UDP socket on the first port can send the message, which is quicker.
 */
static bool
needs_record(const struct rv_journal *journal, const struct rove_cm_id *id)
{
	const struct rv_gid_trailer gids = rv_manager_gids(id);
	const struct rv_cm_id *base = &id->base;

	if (base->datagram || base->state < RV_CM_REQ_SENT || !id->path.resolved ||
	    rv_manager_needs_trailer(rv_manager_of(id), &id->path, &gids) ||
	    (rv_liveness_is_mutual(id) && (journal->ifindex == 0 || id->path.own_slot != RV_SLOTS)))
		return false;
	return !rv_cm_is_over(base) || base->drep_due ||
	       (base->state == RV_CM_DREQ_SENT && base->owes);
}

/* The message that rv_cm_disconnect() would send, or has yet to send. */
static enum rv_cm_type
last_message(const struct rv_cm_id *id)
{
	if (id->drep_due)
		return RV_CM_DREP;
	return rv_cm_ends_with_dreq(id) || id->state == RV_CM_DREQ_SENT ? RV_CM_DREQ : RV_CM_REJ;
}

void
rv_journal_follow(struct rove_cm_id *id)
{
	struct rv_journal *journal = rv_manager_of(id)->journal;
	const struct rv_cm_id *base = &id->base;
	const enum rv_cm_type type = last_message(base);
	struct rv_journal_record *record;

	rv_journal_forget(id);
	if (journal == NULL || !needs_record(journal, id))
		return;
	id->record = journal->first_free ?: ++journal->last_used;
	record = &journal->records[id->record];
	journal->first_free = record->next_free;
	record->reason = base->state == RV_CM_REQ_SENT ? RV_REJ_TIMEOUT : RV_REJ_CONSUMER;
	record->subject = base->state == RV_CM_REQ_RECEIVED ? RV_CM_ABOUT_REQ :
			  base->state == RV_CM_REP_RECEIVED ? RV_CM_ABOUT_REP :
							      RV_CM_ABOUT_OTHER;
	record->sender = base->ours.sender;
	record->receiver = base->ours.receiver;
	record->qpn = base->peer_qpn;
	record->transaction =
		type != RV_CM_DREQ ? base->ours.transaction : UINT64_C(1) << 63 | record->sender;
	record->path = id->path;
	record->type = type;
}

void
rv_journal_close(struct rv_journal *journal)
{
	if (journal != NULL)
		munmap(journal, sizeof(*journal));
}

int
rove_cm_journal_start(struct rove_device *device, int fd)
{
	RV_REQUIRE(device, "the device");
	struct rv_worker *worker = &device->worker;
	const struct rv_interface *interface = &worker->host.interface;
	int ret = rv_host_check_open(&worker->host);
	struct rv_manager *manager;
	struct rv_journal *journal;

	if (ret < 0)
		return ret;
	if (interface->resolution == RV_RESOLVE_NOTHING || worker->guest != NULL ||
	    worker->owner.threaded)
		return rv_fail(ENOTSUP,
			       "shm, loop, guests and devices with workers keep no journal");
	manager = rv_manager_get(worker);
	if (manager == NULL)
		return -ENOMEM;
	if (manager->journal != NULL)
		return rv_fail(EBUSY, "the device has a journal already");
	if (ftruncate(fd, 0) < 0 || ftruncate(fd, sizeof(*journal)) < 0 ||
	    (journal = mmap(NULL, sizeof(*journal), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)) ==
		    MAP_FAILED)
		return rv_fail_errno("cannot map the journal");
	rv_unmap_on_fork(journal, sizeof(*journal));
	journal->ifindex = interface->resolution == RV_RESOLVE_KERNEL ? interface->ifindex : 0;
	journal->guid = manager->cm.guid;
	journal->magic = RV_JOURNAL_MAGIC;
	manager->journal = journal;
	return 0;
}
