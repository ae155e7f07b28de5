/* SPDX-License-Identifier: BSD-3-Clause */
/* Sends the messages in the connection journal of a process that has died. */

#include "api/cm_replay.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <rte_jhash.h>

#include "api/sized.h"
#include "device/device.h"
#include "diag/error.h"
#include "link/udp/tx.h"
#include "worker/cm/manager.h"

/* Nobody waits for the answers, so each message is sent this many times. */
#define ROUNDS 3
#define ROUND_GAP_US 250000
#define FRAMES_PER_PAUSE 128
#define PAUSE_US 1000
/* The dead process's port may not be free at once. */
#define OPEN_ATTEMPTS 4
/* Longer than a replay that has to wait for a DPDK port's link. */
#define WAIT_US 15000000

/*
 * Frames leave through a UDP socket if possible, since that does not keep the port from a
 * restarted program. Otherwise they leave through a device.
 */
struct replay {
	const struct rv_journal *journal;
	struct rv_udp_tx *socket;
	uint64_t counters[RV_COUNTER_COUNT]; /* the socket's */
	struct rove_device *device;
	int claim; /* on that device, or negative */
};

/* No interface has the index 0, so these claims meet no others. */
static const struct rv_claims replay_claims = {RV_CLAIMS_SOCKETS, 0};

/* A claim names the device's first port, without its options. */
static uint32_t
claim_of(const char *spec)
{
	char name[RV_NAME_SIZE] = {0};

	spec = rv_spec_or_default(spec);
	memcpy(name, spec, RTE_MIN(strcspn(spec, ",+"), sizeof(name)));
	return rte_jhash(name, sizeof(name), 0);
}

void
rv_replay_wait(const char *spec)
{
	for (unsigned int passed = 0;
	     passed < WAIT_US && rv_claim_test(&replay_claims, claim_of(spec)) > 0;
	     passed += PAUSE_US)
		usleep(PAUSE_US);
}

static void
pass_time(const struct replay *replay, unsigned int microseconds)
{
	for (unsigned int passed = 0; passed < microseconds; passed += PAUSE_US) {
		if (replay->device != NULL)
			rove_poll(replay->device);
		usleep(PAUSE_US);
	}
}

static void
send_record(const struct replay *replay, const struct rv_journal_record *record)
{
	struct rv_cm_message message = {
		.type = record->type,
		.reason = record->reason,
		.subject = record->subject,
		.sender = record->sender,
		.receiver = record->receiver,
		.qpn = record->qpn,
		.transaction = record->transaction,
	};
	struct rv_head head = {
		.opcode = RV_UD_SEND_ONLY,
		.qpn = RV_MAD_QPN,
		.extension_len = RV_DETH_LEN,
		.payload_len = RV_MAD_LEN,
	};
	uint32_t len = rv_frame_len(&record->path, &head);
	uint8_t frame[RV_MAX_FRAME], mad[RV_MAD_LEN];
	struct rv_staging staging;

	if (record->reason == RV_REJ_TIMEOUT) {
		message.info = replay->journal->guid;
		message.info_len = sizeof(message.info);
	}
	rv_put32(rv_put32(staging.extension, RV_MAD_QKEY), RV_MAD_QPN);
	rv_cm_encode(mad, &message);
	rv_build(frame, &record->path, &head, &staging, mad);
	if (replay->device == NULL) {
		uint8_t *to = rv_udp_tx_reserve(replay->socket, head.qpn, len);

		if (to != NULL)
			memcpy(to, frame, len);
		rv_udp_tx_flush(replay->socket);
	} else {
		struct rv_host *host = &replay->device->worker.host;

		rv_host_send(host, &host->interface, frame, len);
		rove_poll(replay->device);
	}
}

/* The program may have overwritten anything before it crashed. */
static bool
is_sendable(const struct rv_journal_record *record)
{
	const struct rv_path *path = &record->path;

	return (record->type == RV_CM_REJ || record->type == RV_CM_DREQ ||
		record->type == RV_CM_DREP) &&
	       path->ip_offset <= RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN &&
	       path->head_offset > path->ip_offset && path->head_offset <= sizeof(path->headers);
}

/* Returns the number of messages. Without a `replay` it only counts them. */
static int
send_round(const struct rv_journal *journal, const struct replay *replay)
{
	int count = 0;

	for (uint32_t i = 1; i <= journal->last_used && i <= RV_CM_MAX_IDS; i++) {
		if (!is_sendable(&journal->records[i]))
			continue;
		count++;
		if (replay == NULL)
			continue;
		send_record(replay, &journal->records[i]);
		if (count % FRAMES_PER_PAUSE == 0)
			pass_time(replay, PAUSE_US);
	}
	return count;
}

/* The dead process's capture must not be overwritten. */
static void
remove_capture(char *spec)
{
	for (char *option; (option = strstr(spec, ",capture=")) != NULL;) {
		const char *rest = strchrnul(option + 1, ',');

		memmove(option, rest, strlen(rest) + 1);
	}
}

static int
open_socket(struct replay *replay)
{
	const struct rv_udp_tx_attr attr = {.ifindex = replay->journal->ifindex,
					    .gso = RV_GSO_OFF,
					    .counters = replay->counters};

	replay->socket = rv_alloc(&(struct rv_heap){.node = RV_ANY_NODE}, sizeof(*replay->socket),
				  "a socket's buffer");
	return replay->socket != NULL ? rv_udp_tx_open(replay->socket, &attr) : -ENOMEM;
}

static int
open_sender(struct replay *replay, const struct rove_device_attr *attr)
{
	char *spec;
	int ret = -1;

	if (replay->journal->ifindex != 0)
		return open_socket(replay);
	replay->claim = rv_claim(&replay_claims, claim_of(attr->spec));
	spec = strdup(rv_spec_or_default(attr->spec));
	if (spec == NULL)
		return rv_fail(ENOMEM, "too little memory for the device's spec");
	remove_capture(spec);
	for (int attempt = 0; attempt < OPEN_ATTEMPTS && ret < 0; attempt++) {
		pass_time(replay, attempt > 0 ? ROUND_GAP_US : 0);
		ret = rv_device_open(spec, attr, &replay->device);
	}
	free(spec);
	return ret;
}

int
rove_cm_journal_replay(int fd, const struct rove_device_attr *theirs)
{
	struct rove_device_attr attr = {.size = sizeof(attr)};
	struct replay replay = {.claim = -1};
	struct rv_journal *journal;
	struct stat status;
	int ret = theirs != NULL ? RV_READ_ATTR(&attr, theirs, "rove_device_attr") : 0, count;

	if (ret < 0)
		return ret;
	if (fstat(fd, &status) < 0 || status.st_size != sizeof(*journal))
		return rv_fail(EINVAL, "the file is no journal of this version of Rove");
	replay.journal = journal = mmap(NULL, sizeof(*journal), PROT_READ, MAP_SHARED, fd, 0);
	if (journal == MAP_FAILED)
		return rv_fail_errno("cannot map the journal");
	count = journal->magic == RV_JOURNAL_MAGIC ?
			send_round(journal, NULL) :
			rv_fail(EINVAL, "the file is no journal of this version of Rove");
	if (count > 0)
		ret = open_sender(&replay, &attr);
	for (int round = 0; count > 0 && ret == 0 && round < ROUNDS; round++) {
		pass_time(&replay, round > 0 ? ROUND_GAP_US : 0);
		send_round(journal, &replay);
	}
	if (replay.device != NULL)
		rove_device_close(replay.device);
	if (replay.claim >= 0)
		rv_claim_release(&replay_claims, claim_of(attr.spec), replay.claim);
	if (replay.socket != NULL)
		rv_udp_tx_close(replay.socket);
	rv_free(replay.socket);
	rv_journal_close(journal);
	return ret ?: count;
}
