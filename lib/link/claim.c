/* SPDX-License-Identifier: BSD-3-Clause */
/* Claims a number with a lock on a file, or with the name of a socket. */

#include "link/claim.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "diag/error.h"
#include "mem/table.h"
#include "os/close_on_fork.h"
#include "queue/link_ops.h"

#define SALT_SHIFT 31

static struct flock
lock_of(uint64_t number, short type)
{
	return (struct flock){.l_type = type, .l_whence = SEEK_SET, .l_start = number, .l_len = 1};
}

/* Abstract socket names belong to the network namespace. */
static int
open_socket(const struct rv_claims *claims, uint32_t number, bool holds)
{
	struct sockaddr_un name = {.sun_family = AF_UNIX};
	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0), error;

	if (fd < 0)
		return -errno;
	snprintf(name.sun_path + 1, sizeof(name.sun_path) - 1, "rove/%d/%u", claims->where, number);
	if (holds ? bind(fd, (struct sockaddr *)&name, sizeof(name)) == 0 :
		    connect(fd, (struct sockaddr *)&name, sizeof(name)) == 0)
		return fd;
	error = errno;
	close(fd);
	return -error;
}

int
rv_claim(const struct rv_claims *claims, uint32_t number)
{
	struct flock lock = lock_of(number, F_WRLCK);

	if (claims->kind == RV_CLAIMS_SOCKETS)
		return rv_close_on_fork(open_socket(claims, number, true));
	if (claims->kind == RV_CLAIMS_LOCKS && fcntl(claims->where, F_OFD_SETLK, &lock) < 0)
		return errno == EAGAIN ? -EADDRINUSE : -errno;
	return 0;
}

/* The search starts at random, so that a restarted process seldom gets its old QP numbers. */
int
rv_claim_slot(const struct rv_claims *claims, uint32_t wanted, uint32_t *slot)
{
	uint32_t start =
		wanted != 0 ? wanted - RV_FIRST_SLOT : rv_unpredictable() % RV_USABLE_SLOTS;

	for (uint32_t i = 0; i < RV_USABLE_SLOTS; i++) {
		int ret = rv_claim(claims, *slot = RV_FIRST_SLOT + (start + i) % RV_USABLE_SLOTS);

		if (ret >= 0)
			return ret;
		if (ret != -EADDRINUSE)
			return rv_fail(-ret, "cannot claim a range of QP numbers: %s",
				       strerror(-ret));
		if (wanted != 0)
			return rv_fail(
				EAGAIN,
				"no range of QP numbers is free on all the ports: close some Rove devices");
	}
	return rv_fail(EUSERS, "the interface has its limit of %d Rove devices", RV_USABLE_SLOTS);
}

void
rv_claim_release(const struct rv_claims *claims, uint32_t number, int claim)
{
	struct flock lock = lock_of(number, F_UNLCK);

	if (claims->kind == RV_CLAIMS_SOCKETS)
		rv_close_on_fork_close(claim);
	else if (claims->kind == RV_CLAIMS_LOCKS)
		fcntl(claims->where, F_OFD_SETLK, &lock);
}

int
rv_claim_test(const struct rv_claims *claims, uint32_t number)
{
	struct flock lock = lock_of(number, F_WRLCK);
	int fd;

	if (claims->kind == RV_CLAIMS_NONE)
		return 0;
	if (claims->kind == RV_CLAIMS_LOCKS)
		return fcntl(claims->where, F_OFD_GETLK, &lock) < 0 ? -errno :
								      lock.l_type != F_UNLCK;
	fd = open_socket(claims, number, false);
	if (fd < 0)
		return fd == -ECONNREFUSED ? 0 : fd;
	close(fd);
	return 1;
}

/*
 * An error counts as claimed. Not replying only makes the peer retransmit, whereas a wrong reply
 * would end its connection.
 */
bool
rv_is_claimed(const struct rv_claims *claims, uint32_t number)
{
	return rv_claim_test(claims, number) != 0;
}

int
rv_shared_claims_open(struct rv_shared_claims *shared, const struct rv_claims *claims)
{
	if (shared->open)
		return 0;
	shared->file = claims->kind == RV_CLAIMS_LOCKS ? claims->where : -1;
	if (claims->kind == RV_CLAIMS_SOCKETS) {
		shared->file = rv_close_on_fork(open(RV_NAMESPACE_FILE, O_RDONLY | O_CLOEXEC));
		if (shared->file < 0)
			return -errno;
		shared->owns_file = true;
		shared->salt = (uint64_t)(uint32_t)claims->where << SALT_SHIFT;
	}
	shared->open = true;
	return 0;
}

void
rv_shared_claims_close(struct rv_shared_claims *shared)
{
	if (shared->owns_file)
		rv_close_on_fork_close(shared->file);
}

int
rv_shared_claim(const struct rv_shared_claims *shared, uint64_t number)
{
	struct flock lock = lock_of(number ^ shared->salt, F_RDLCK);

	if (shared->file >= 0 && fcntl(shared->file, F_OFD_SETLK, &lock) < 0)
		return errno == EAGAIN ? -EADDRINUSE : -errno;
	return 0;
}

void
rv_shared_claim_release(const struct rv_shared_claims *shared, uint64_t number)
{
	struct flock lock = lock_of(number ^ shared->salt, F_UNLCK);

	if (shared->file >= 0)
		fcntl(shared->file, F_OFD_SETLK, &lock);
}

bool
rv_shared_claim_test(const struct rv_shared_claims *shared, uint64_t number)
{
	struct flock lock = lock_of(number ^ shared->salt, F_WRLCK);

	return shared->file >= 0 &&
	       (fcntl(shared->file, F_OFD_GETLK, &lock) < 0 || lock.l_type != F_UNLCK);
}
