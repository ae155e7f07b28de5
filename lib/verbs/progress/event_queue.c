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

#include "progress/worker.h"

#define FLAGS (EFD_CLOEXEC | EFD_SEMAPHORE)

void *
vb_event_queue_create(size_t size)
{
	struct vb_event_queue *queue = calloc(1, size);
	int fd = queue != NULL ? eventfd(0, FLAGS) : -1;

	if (fd < 0) {
		vb_refuse(errno, "cannot create a queue of events, which needs a descriptor");
		free(queue);
		return NULL;
	}
	queue->fd = fd;
	TAILQ_INIT(&queue->entries);
	queue->users = 1;
	return queue;
}

void
vb_event_queue_renew(struct vb_event_queue *queue)
{
	int fd = eventfd(0, FLAGS | (fcntl(queue->fd, F_GETFL) & O_NONBLOCK));

	dup3(fd, queue->fd, O_CLOEXEC);
	close(fd);
	TAILQ_INIT(&queue->entries);
}

void
vb_event_queue_release(struct vb_event_queue *queue)
{
	struct vb_event *entry, *next;

	if (--queue->users > 0)
		return;
	for (entry = TAILQ_FIRST(&queue->entries); entry != NULL; entry = next) {
		next = TAILQ_NEXT(entry, link);
		free(entry);
	}
	free(queue);
}

void
vb_event_queue_close(struct vb_event_queue *queue)
{
	queue->last_flags = fcntl(queue->fd, F_GETFL);
	close(atomic_exchange(&queue->fd, -1));
	vb_event_queue_release(queue);
}

int
vb_event_queue_wait_closed(int flags)
{
	sem_t never;

	if (flags < 0 || (flags & O_NONBLOCK))
		return EBADF;
	sem_init(&never, 0, 0);
	sem_wait(&never);
	return errno;
}

bool
vb_event_queue_is_empty(struct vb_event_queue *queue)
{
	bool empty;

	pthread_mutex_lock(&queue->mutex);
	empty = TAILQ_EMPTY(&queue->entries);
	pthread_mutex_unlock(&queue->mutex);
	return empty;
}

void
vb_event_queue_post(struct vb_event_queue *queue, struct vb_event *entry)
{
	pthread_mutex_lock(&queue->mutex);
	TAILQ_INSERT_TAIL(&queue->entries, entry, link);
	eventfd_write(queue->fd, 1);
	pthread_mutex_unlock(&queue->mutex);
}

void *
vb_event_queue_add(struct vb_event_queue *queue, size_t size, void *about)
{
	struct vb_event *entry = calloc(1, size);

	if (entry == NULL) {
		vb_notice("an event is lost, for lack of memory");
		return NULL;
	}
	entry->about = about;
	vb_event_queue_post(queue, entry);
	return entry;
}

static bool
take_count(const struct vb_event_queue *queue)
{
	eventfd_t count;

	return preadv2(queue->fd, &(struct iovec){&count, sizeof(count)}, 1, -1, RWF_NOWAIT) > 0;
}

/*
 * A reader that consumed the eventfd count of a withdrawn event may take a later event, whose own
 * count is then left over. An empty queue must not be readable, so such counts are drained.
 */
static void
remove_event(struct vb_event_queue *queue, struct vb_event *entry)
{
	TAILQ_REMOVE(&queue->entries, entry, link);
	while (queue->may_overcount && TAILQ_EMPTY(&queue->entries) && take_count(queue))
		;
}

/* If a reader has already consumed the event's count, it finds nothing and waits again. */
void
vb_event_queue_withdraw(struct vb_event_queue *queue, struct vb_event *entry)
{
	queue->may_overcount |= !take_count(queue);
	remove_event(queue, entry);
}

void
vb_event_queue_discard(struct vb_event_queue *queue, const void *about)
{
	struct vb_event *entry, *next;

	for (entry = TAILQ_FIRST(&queue->entries); entry != NULL; entry = next) {
		next = TAILQ_NEXT(entry, link);
		if (entry->about == about) {
			vb_event_queue_withdraw(queue, entry);
			free(entry);
		}
	}
}

struct reader {
	struct vb_event_queue *queue;
	eventfd_t count;
};

/* A cancellation can act when read() has taken a count already, which the next reader needs. */
static void
abandon_reading(void *argument)
{
	const struct reader *reader = argument;

	vb_relock();
	if (reader->count != 0 && !TAILQ_EMPTY(&reader->queue->entries))
		eventfd_write(reader->queue->fd, 1);
	vb_event_queue_release(reader->queue);
	vb_unlock();
}

static bool
await_event(struct vb_event_queue *queue, struct vb_worker *worker)
{
	struct reader reader = {queue, 0};
	int ret;

	if (worker != NULL)
		vb_lock_release(&worker->lock);
	else
		vb_unlock();
	pthread_cleanup_push(abandon_reading, &reader);
	ret = eventfd_read(queue->fd, &reader.count);
	if (ret != 0 && errno == EBADF && queue->fd < 0)
		errno = vb_event_queue_wait_closed(queue->last_flags);
	pthread_cleanup_pop(false);
	if (worker != NULL)
		vb_lock_acquire(&worker->lock);
	else
		vb_relock();
	return ret == 0;
}

void *
vb_event_queue_take(struct vb_event_queue *queue, struct vb_worker *worker)
{
	struct vb_event *entry = NULL;

	queue->users++;
	while (entry == NULL && await_event(queue, worker)) {
		pthread_mutex_lock(&queue->mutex);
		entry = TAILQ_FIRST(&queue->entries);
		if (entry != NULL)
			remove_event(queue, entry);
		pthread_mutex_unlock(&queue->mutex);
	}
	if (entry == NULL)
		queue->nonblocking = errno == EAGAIN;
	vb_event_queue_release(queue);
	/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): TAILQ_REMOVE() has moved the head */
	return entry;
}
