/* SPDX-License-Identifier: BSD-3-Clause */
/* The life of an object: made under the lock, listed in its context, and destroyed. */

#include "objects/objects.h"

/* So many destroyed objects keep their memory, so that a call on one fails and does not crash. */
#define QUARANTINE 1024

void *
vb_refuse_object(int error, const char *cause)
{
	vb_refuse(error, cause);
	return NULL;
}

static uint32_t *
handle_of(const struct vb_object *object)
{
	size_t offset = object->class->handle_offset;

	return offset != 0 ? RTE_PTR_ADD(object->ibv, offset) : (void *)&object->handle;
}

static bool
is_intact(const struct vb_object *object)
{
	return object->self == object && *handle_of(object) == object->handle;
}

bool
vb_object_is_usable(const struct vb_object *object, struct ibv_context *context)
{
	return is_intact(object) && object->generation == vb_process.generation &&
	       vb_owner_of(object) == vb_context_of(context);
}

int
vb_object_enter(const struct vb_object *object)
{
	return is_intact(object) ? vb_enter(object->generation) : vb_refuse(EINVAL, VB_NO_OBJECT);
}

void *
vb_object_begin(size_t size, const struct vb_class *class, const struct vb_object *parent)
{
	struct vb_object *object = NULL;
	int ret = parent != NULL ? vb_object_enter(parent) : vb_lock();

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
	static uint32_t last_handle;

	object->ibv = ibv;
	object->self = object;
	*handle_of(object) = object->handle = ++last_handle;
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
		int ret = object->class->release(object);

		if (ret != 0)
			return vb_check(ret) ?: ret;
		vb_event_queue_discard(&vb_owner_of(object)->events, object);
	}
	LIST_REMOVE(object, link);
	object->self = NULL;
	object->generation = VB_DESTROYED;
	return 0;
}

static void
free_later(struct vb_object *object)
{
	static struct vb_object *_Atomic destroyed[QUARANTINE];
	static atomic_uint next;

	free(atomic_exchange(&destroyed[next++ % QUARANTINE], object));
}

int
vb_object_destroy(struct vb_object *object)
{
	bool own = object->generation == vb_process.generation;
	int ret = vb_lock();

	if (ret != 0)
		return ret;
	ret = is_intact(object) ? release(object) : vb_refuse(ENOENT, VB_NO_OBJECT);
	vb_leave();
	if (ret != 0)
		return errno = ret;
	if (own && object->class->await_acks != NULL)
		object->class->await_acks(object);
	free_later(object);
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
				free_later(object);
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
