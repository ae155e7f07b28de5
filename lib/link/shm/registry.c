/* SPDX-License-Identifier: BSD-3-Clause */
/* Claims a slot on an shm network, and hands rings from process to process. */

#include "link/shm/registry.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "diag/error.h"
#include "os/close_on_fork.h"

/* Part of the registry's file name. Raise it with any layout that older releases cannot use. */
#define LAYOUT_VERSION 1
#define REGISTRY_SIZE (RV_SLOTS * sizeof(struct rv_shm_slot))
#define MAX_DATAGRAMS_AT_ONCE 1024
#define RING_NAME "rove-ring"

/* A datagram that carries a ring's descriptor. */
struct offer {
	struct rv_shm_origin origin;
	struct iovec iov;
	struct msghdr message;
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static void
offer_init(struct offer *offer)
{
	memset(offer, 0, sizeof(*offer));
	offer->iov = (struct iovec){&offer->origin, sizeof(offer->origin)};
	offer->message.msg_iov = &offer->iov;
	offer->message.msg_iovlen = 1;
	offer->message.msg_control = offer->control;
	offer->message.msg_controllen = sizeof(offer->control);
}

static struct sockaddr_un
address_of(const struct rv_shm_registry *registry, uint32_t slot)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};

	snprintf(address.sun_path, sizeof(address.sun_path), "%s.%u", registry->path,
		 slot % RV_SLOTS);
	return address;
}

static int
find_path(struct rv_shm_registry *registry, const char *name)
{
	const char *directory = secure_getenv("ROVE_SHM_DIR");
	char usual[32];
	struct stat status;

	/* A minimal system or container may have no /dev/shm. */
	snprintf(usual, sizeof(usual), "%s/rove-%u",
		 access("/dev/shm", W_OK) == 0 ? "/dev/shm" : "/tmp", geteuid());
	if (directory == NULL || directory[0] == '\0')
		directory = usual;
	if (snprintf(registry->path, sizeof(registry->path), "%s/%s.v%d", directory, name,
		     LAYOUT_VERSION) >= (int)sizeof(registry->path))
		return rv_fail(ENAMETOOLONG, "%s/%s is too long for a socket: shorten ROVE_SHM_DIR",
			       directory, name);
	if ((mkdir(directory, 0700) < 0 && errno != EEXIST) || lstat(directory, &status) < 0)
		return rv_fail_errno("cannot make %s (ROVE_SHM_DIR can name another place)",
				     directory);
	if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || (status.st_mode & 077) != 0)
		return rv_fail(
			EACCES,
			"%s is not a directory that only you can use: set ROVE_SHM_DIR to a new one, which Rove will make",
			directory);
	return 0;
}

static int
map_registry(struct rv_shm_registry *registry)
{
	void *slots;

	registry->file = rv_close_on_fork(
		open(registry->path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600));
	if (registry->file < 0 || (errno = posix_fallocate(registry->file, 0, REGISTRY_SIZE)) != 0)
		return rv_fail_errno("cannot create %s", registry->path);
	slots = mmap(NULL, REGISTRY_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, registry->file, 0);
	if (slots == MAP_FAILED)
		return rv_fail_errno("cannot map %s", registry->path);
	rv_unmap_on_fork(slots, REGISTRY_SIZE);
	registry->slots = slots;
	return 0;
}

static int
claim_slot(struct rv_shm_registry *registry, const char *name, uint32_t slot)
{
	int ret = rv_claim_slot(&(struct rv_claims){RV_CLAIMS_LOCKS, registry->file}, slot,
				&registry->own);

	if (ret != -EUSERS)
		return ret;
	return rv_fail(EUSERS, "shm:%s has its limit of %d devices: use shm:NAME with another name",
		       name, RV_USABLE_SLOTS);
}

static int
open_socket(struct rv_shm_registry *registry)
{
	struct sockaddr_un address = address_of(registry, registry->own);
	struct rv_shm_slot *slot = &registry->slots[registry->own];

	unlink(address.sun_path); /* a killed owner leaves its socket behind */
	registry->socket =
		rv_close_on_fork(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
	if (registry->socket < 0 ||
	    bind(registry->socket, (struct sockaddr *)&address, sizeof(address)) < 0)
		return rv_fail_errno("cannot create the socket %s", address.sun_path);
	slot->sleeper.sleeps = false;
	for (size_t i = 0; i < RV_SHM_BITMAP_WORDS; i++)
		slot->parked[i] = 0;
	slot->answer_epoch = ++slot->epoch;
	return 0;
}

static void
keep_spare(struct rv_shm_registry *registry)
{
	if (registry->spare < 0)
		registry->spare = rv_close_on_fork(eventfd(0, EFD_CLOEXEC));
}

/* Returns whether it has made a descriptor free. */
static bool
close_spare(struct rv_shm_registry *registry)
{
	int spare = registry->spare;

	registry->spare = -1;
	rv_close_on_fork_close(spare);
	return spare >= 0;
}

int
rv_shm_registry_join(struct rv_shm_registry *registry, const char *name, uint32_t slot)
{
	int ret;

	*registry = (struct rv_shm_registry){.file = -1, .socket = -1, .spare = -1};
	ret = find_path(registry, name);
	if (ret == 0)
		ret = map_registry(registry);
	if (ret == 0)
		ret = claim_slot(registry, name, slot);
	if (ret == 0)
		ret = open_socket(registry);
	if (ret < 0)
		return ret;
	keep_spare(registry);
	return registry->spare < 0 ? rv_fail_errno("cannot open a descriptor for shm") : 0;
}

void
rv_shm_registry_leave(struct rv_shm_registry *registry)
{
	if (registry->socket >= 0) {
		struct sockaddr_un address = address_of(registry, registry->own);

		unlink(address.sun_path);
		rv_close_on_fork_close(registry->socket);
		registry->slots[registry->own].epoch++;
		/* Tells the readers of our rings that they can unmap them. */
		for (uint32_t slot = 0; slot < RV_SLOTS; slot++)
			registry->slots[slot].doorbell++;
	}
	if (registry->slots != NULL)
		munmap(registry->slots, REGISTRY_SIZE);
	rv_close_on_fork_close(registry->file);
	close_spare(registry);
}

bool
rv_shm_registry_is_owned(const struct rv_shm_registry *registry, uint32_t slot)
{
	return slot == registry->own ||
	       rv_is_claimed(&(struct rv_claims){RV_CLAIMS_LOCKS, registry->file}, slot);
}

void
rv_shm_registry_wake(const struct rv_shm_registry *registry, uint32_t slot)
{
	struct sockaddr_un address = address_of(registry, slot);

	sendto(registry->socket, "", 1, MSG_NOSIGNAL, (struct sockaddr *)&address, sizeof(address));
}

static struct rv_shm_ring *
map_ring(int fd)
{
	struct stat status;
	void *ring;

	if (fstat(fd, &status) < 0 || status.st_size != sizeof(struct rv_shm_ring))
		return NULL;
	ring = mmap(NULL, status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd, 0);
	if (ring == MAP_FAILED)
		return NULL;
	rv_unmap_on_fork(ring, status.st_size);
	return ring;
}

void
rv_shm_ring_unmap(struct rv_shm_ring *ring)
{
	if (ring != NULL)
		munmap(ring, sizeof(*ring));
}

static int
send_ring(const struct rv_shm_registry *registry, uint32_t slot, int fd)
{
	struct sockaddr_un address = address_of(registry, slot);
	struct cmsghdr *rights;
	struct offer offer;

	offer_init(&offer);
	offer.origin = (struct rv_shm_origin){registry->own, registry->slots[registry->own].epoch};
	offer.message.msg_name = &address;
	offer.message.msg_namelen = sizeof(address);
	rights = (struct cmsghdr *)offer.control;
	rights->cmsg_level = SOL_SOCKET;
	rights->cmsg_type = SCM_RIGHTS;
	rights->cmsg_len = CMSG_LEN(sizeof(fd));
	memcpy(CMSG_DATA(rights), &fd, sizeof(fd));
	if (sendmsg(registry->socket, &offer.message, MSG_NOSIGNAL) < 0)
		return errno == ENOENT || errno == ECONNREFUSED ? -ENOENT : -EAGAIN;
	registry->slots[slot].doorbell++;
	return 0;
}

int
rv_shm_registry_offer(struct rv_shm_registry *registry, uint32_t slot, struct rv_shm_ring **result)
{
	int fd = memfd_create(RING_NAME, MFD_CLOEXEC), ret = -EAGAIN;
	struct rv_shm_ring *ring = NULL;

	if (fd < 0 && errno == EMFILE && close_spare(registry))
		fd = memfd_create(RING_NAME, MFD_CLOEXEC);
	if (fd < 0)
		return ret;
	if (posix_fallocate(fd, 0, sizeof(*ring)) == 0)
		ring = map_ring(fd);
	if (ring != NULL) {
		ring->announced = true;
		ret = send_ring(registry, slot, fd);
	}
	close(fd);
	keep_spare(registry);
	if (ret == 0)
		*result = ring;
	else
		rv_shm_ring_unmap(ring);
	return ret;
}

/* Only peeks, because a real read would lose the descriptor if the process has none free. */
static int
peek_ring(struct rv_shm_registry *registry, struct offer *offer, struct rv_shm_ring **ring)
{
	const struct cmsghdr *rights;
	int fd, ret;

	offer_init(offer);
	*ring = NULL;
	if (recvmsg(registry->socket, &offer->message, MSG_PEEK | MSG_CMSG_CLOEXEC) < 0)
		return -ENOENT;
	rights = CMSG_FIRSTHDR(&offer->message);
	if (rights == NULL || rights->cmsg_type != SCM_RIGHTS)
		return offer->message.msg_flags & MSG_CTRUNC ? -EMFILE : 0;
	memcpy(&fd, CMSG_DATA(rights), sizeof(fd));
	errno = 0;
	if (offer->origin.slot < RV_SLOTS)
		*ring = map_ring(fd);
	ret = *ring == NULL && (errno == ENOMEM || errno == EAGAIN) ? -EAGAIN : 0;
	close(fd);
	keep_spare(registry);
	return ret;
}

int
rv_shm_registry_accept(struct rv_shm_registry *registry, struct rv_shm_origin *origin,
		       struct rv_shm_ring **ring)
{
	for (int i = 0; i < MAX_DATAGRAMS_AT_ONCE; i++) {
		struct offer offer;
		int ret = peek_ring(registry, &offer, ring);

		if (ret == -EMFILE && close_spare(registry))
			ret = peek_ring(registry, &offer, ring);
		if (ret < 0)
			return ret;
		recv(registry->socket, NULL, 0, 0);
		if (*ring != NULL) {
			*origin = offer.origin;
			return 0;
		}
	}
	return -EAGAIN;
}
