/* SPDX-License-Identifier: BSD-3-Clause */
/* Keeps a queue of events and its descriptor in step. */

#include "progress/event_queue.h"

#include <errno.h>
#include <fcntl.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/uio.h>
#include <unistd.h>

#include "progress/lock.h"

int
vb_mailbox_open(struct vb_mailbox *mailbox, void *holder)
{
	TAILQ_INIT(&mailbox->letters);
	mailbox->users = 1;
	mailbox->may_overcount = false;
	mailbox->holder = holder;
	mailbox->fd = eventfd(0, EFD_CLOEXEC | EFD_SEMAPHORE);
	return mailbox->fd >= 0 ? 0 : errno;
}

static void
release(struct vb_mailbox *mailbox)
{
	struct vb_letter *letter, *next;

	if (--mailbox->users > 0)
		return;
	for (letter = TAILQ_FIRST(&mailbox->letters); letter != NULL; letter = next) {
		next = TAILQ_NEXT(letter, link);
		free(letter);
	}
	free(mailbox->holder);
}

void
vb_mailbox_close(struct vb_mailbox *mailbox)
{
	mailbox->last_flags = fcntl(mailbox->fd, F_GETFL);
	close(atomic_exchange(&mailbox->fd, -1));
	release(mailbox);
}

int
vb_mailbox_outlive(int flags)
{
	sem_t never;

	if (flags < 0 || (flags & O_NONBLOCK))
		return EBADF;
	sem_init(&never, 0, 0);
	sem_wait(&never);
	return errno;
}

void
vb_mailbox_post(struct vb_mailbox *mailbox, struct vb_letter *letter)
{
	TAILQ_INSERT_TAIL(&mailbox->letters, letter, link);
	eventfd_write(mailbox->fd, 1);
}

static bool
take_count(const struct vb_mailbox *mailbox)
{
	eventfd_t count;

	return preadv2(mailbox->fd, &(struct iovec){&count, sizeof(count)}, 1, -1, RWF_NOWAIT) > 0;
}

/*
 * A reader with the count of a withdrawn letter may take a later one, whose own count is then left
 * over. An empty mailbox must not be readable.
 */
static void
remove_letter(struct vb_mailbox *mailbox, struct vb_letter *letter)
{
	TAILQ_REMOVE(&mailbox->letters, letter, link);
	while (mailbox->may_overcount && TAILQ_EMPTY(&mailbox->letters) && take_count(mailbox))
		;
}

/* If a reader has the letter's count already, it finds nothing, and waits again. */
void
vb_mailbox_withdraw(struct vb_mailbox *mailbox, struct vb_letter *letter)
{
	mailbox->may_overcount |= !take_count(mailbox);
	remove_letter(mailbox, letter);
}

void
vb_mailbox_discard(struct vb_mailbox *mailbox, const void *about)
{
	struct vb_letter *letter, *next;

	for (letter = TAILQ_FIRST(&mailbox->letters); letter != NULL; letter = next) {
		next = TAILQ_NEXT(letter, link);
		if (letter->about == about) {
			vb_mailbox_withdraw(mailbox, letter);
			free(letter);
		}
	}
}

struct reader {
	struct vb_mailbox *mailbox;
	eventfd_t count;
};

/* A cancellation can act when read() has taken a count already, which the next reader needs. */
static void
abandon_reading(void *argument)
{
	const struct reader *reader = argument;

	vb_relock();
	if (reader->count != 0 && !TAILQ_EMPTY(&reader->mailbox->letters))
		eventfd_write(reader->mailbox->fd, 1);
	release(reader->mailbox);
	vb_unlock();
}

static bool
await_letter(struct vb_mailbox *mailbox)
{
	struct reader reader = {mailbox, 0};
	int ret;

	vb_unlock();
	pthread_cleanup_push(abandon_reading, &reader);
	ret = eventfd_read(mailbox->fd, &reader.count);
	if (ret != 0 && errno == EBADF && mailbox->fd < 0)
		errno = vb_mailbox_outlive(mailbox->last_flags);
	pthread_cleanup_pop(false);
	vb_relock();
	return ret == 0;
}

struct vb_letter *
vb_mailbox_take(struct vb_mailbox *mailbox)
{
	struct vb_letter *letter = NULL;

	mailbox->users++;
	while (letter == NULL && await_letter(mailbox))
		letter = TAILQ_FIRST(&mailbox->letters);
	if (letter != NULL)
		remove_letter(mailbox, letter);
	release(mailbox);
	/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): TAILQ_REMOVE() has moved the head */
	return letter;
}
