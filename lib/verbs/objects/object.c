/* SPDX-License-Identifier: BSD-3-Clause */
/* The life of an object: made under the lock, listed in its context, and destroyed. */

#include "objects/objects.h"

void *
vb_refuse_object(int error, const char *cause)
{
	vb_refuse(error, cause);
	return NULL;
}

void *
vb_object_begin(size_t size, const struct vb_class *class, const struct vb_object *parent)
{
	struct vb_object *object = NULL;
	int ret = vb_enter(parent != NULL ? parent->generation : vb_process.generation);

	if (ret != 0)
		return NULL;
	ret = vb_process_open();
	if (ret == 0)
		object = calloc(1, size);
	if (object == NULL) {
		vb_unlock();
		errno = ret ?: ENOMEM;
		return NULL;
	}
	object->generation = vb_process.generation;
	object->class = class;
	return object;
}

void *
vb_object_end(struct vb_object *object, void *ibv, int error)
{
	object->ibv = ibv;
	if (error == 0)
		LIST_INSERT_HEAD(&vb_owner_of(object)->objects, object, link);
	vb_leave();
	if (error == 0)
		return ibv;
	free(object);
	errno = error;
	return NULL;
}

/*
 * Leaves only the object's memory. A child forgets only its copy of a parent's object, so that its
 * clean-up at exit does no harm.
 */
static int
release(struct vb_object *object)
{
	if (object->generation == vb_process.generation) {
		if (vb_check(object->class->release(object)) != 0)
			return errno;
		vb_event_queue_discard(&vb_owner_of(object)->events, object);
	}
	LIST_REMOVE(object, link);
	return 0;
}

int
vb_object_destroy(struct vb_object *object)
{
	int ret = vb_lock();

	if (ret != 0)
		return ret;
	ret = release(object);
	vb_leave();
	if (ret != 0)
		return errno = ret;
	if (object->generation == vb_process.generation && object->class->await_acks != NULL)
		object->class->await_acks(object);
	free(object);
	return 0;
}

/*
 * Destroys the newest first, and repeats: a bind or a change of PD makes an older object depend on
 * a newer one.
 */
void
vb_objects_destroy(struct vb_context *context)
{
	struct vb_object *object, *next;

	for (bool progress = true; progress;) {
		progress = false;
		for (object = LIST_FIRST(&context->objects); object != NULL; object = next) {
			next = LIST_NEXT(object, link);
			if (release(object) == 0) {
				free(object);
				progress = true;
			}
		}
	}
}

void
vb_await_acks(pthread_mutex_t *mutex, pthread_cond_t *cond, const uint32_t *acked, uint32_t given)
{
	pthread_mutex_lock(mutex);
	while (*acked != given)
		pthread_cond_wait(cond, mutex);
	pthread_mutex_unlock(mutex);
}
