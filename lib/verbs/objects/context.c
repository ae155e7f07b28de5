/* SPDX-License-Identifier: BSD-3-Clause */
/* Puts rove0 at the head of the list of devices, and opens and closes it. */

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "objects/objects.h"
#include "objects/port.h"

static struct {
	struct ibv_device ibv;
	/* libmlx5 and libefa read the pointer after a device, to see whether it is theirs. */
	void *beyond[16];
} device = {
	.ibv.node_type = IBV_NODE_CA,
	.ibv.transport_type = IBV_TRANSPORT_IB,
	.ibv.name = VB_DEVICE_NAME,
	.ibv.dev_name = VB_NODE_NAME,
	.ibv.dev_path = "/sys/class/infiniband_verbs/" VB_NODE_NAME,
	.ibv.ibdev_path = "/sys/class/infiniband/" VB_DEVICE_NAME,
};

struct ibv_device *const vb_device = &device.ibv;
struct vb_contexts vb_contexts;

struct list {
	struct ibv_device **real;
	struct ibv_device *devices[];
};

/* It takes no lock, since net_mlx5dv calls it while rove0 opens. */
VB_EXPORT struct ibv_device **
ibv_get_device_list(int *count)
{
	int others = 0;
	struct ibv_device **real =
		REAL(ibv_get_device_list) != NULL ? REAL(ibv_get_device_list)(&others) : NULL;
	struct list *list = calloc(1, sizeof(*list) + (others + 2) * sizeof(*list->devices));

	if (list == NULL) {
		if (real != NULL)
			REAL(ibv_free_device_list)(real);
		return vb_refuse_object(ENOMEM, "too little memory for a list of devices");
	}
	list->real = real;
	list->devices[0] = vb_device;
	if (real != NULL)
		memcpy(list->devices + 1, real, others * sizeof(*real));
	if (count != NULL)
		*count = others + 1;
	return list->devices;
}

VB_EXPORT void
ibv_free_device_list(struct ibv_device **devices)
{
	struct list *list = RTE_PTR_SUB(devices, offsetof(struct list, devices));

	if (list->real != NULL)
		REAL(ibv_free_device_list)(list->real);
	free(list);
}

VB_EXPORT __be64
ibv_get_device_guid(struct ibv_device *which)
{
	struct vb_port port;

	if (which != vb_device)
		return REAL(ibv_get_device_guid)(which);
	return vb_port_read(&port) == 0 ? port.guid : 0;
}

/* rove0 has no kernel device index. */
VB_EXPORT int
ibv_get_device_index(struct ibv_device *which)
{
	return which != vb_device ? REAL(ibv_get_device_index)(which) : -1;
}

static void
describe(struct vb_context *context)
{
	struct verbs_context *verbs = &context->verbs;

	verbs->sz = sizeof(*verbs);
	verbs->context.device = vb_device;
	verbs->context.async_fd = context->events.fd;
	verbs->context.num_comp_vectors = 1;
	verbs->context.abi_compat = __VERBS_ABI_IS_EXTENDED;
	pthread_mutex_init(&verbs->context.mutex, NULL);
	vb_query_ops(verbs);
	vb_memory_ops(verbs);
	vb_device_memory_ops(verbs);
	vb_cq_ops(verbs);
	vb_qp_ops(verbs);
	vb_post_ops(verbs);
}

static void
free_context(struct vb_context *context)
{
	close(context->verbs.context.cmd_fd);
	vb_event_queue_close(&context->events);
}

static int
list_context(struct vb_context *context)
{
	int ret = vb_lock();

	if (ret != 0)
		return ret;
	ret = vb_process_inspect() ?: vb_progress_start();
	if (ret == 0)
		LIST_INSERT_HEAD(&vb_contexts, context, link);
	vb_unlock();
	return ret;
}

VB_EXPORT struct ibv_context *
ibv_open_device(struct ibv_device *which)
{
	struct vb_context *context;
	int ret;

	if (which != vb_device)
		return REAL(ibv_open_device)(which);
	context = calloc(1, sizeof(*context));
	if (context == NULL)
		return NULL;
	ret = vb_event_queue_open(&context->events, context);
	/* cmd_fd accepts no commands, but must be valid because programs duplicate it. */
	context->verbs.context.cmd_fd = eventfd(0, EFD_CLOEXEC);
	if (ret == 0 && context->verbs.context.cmd_fd < 0)
		ret = errno;
	describe(context);

	ret = ret ?: list_context(context);
	if (ret == 0)
		return &context->verbs.context;
	free_context(context);
	errno = ret;
	return NULL;
}

VB_EXPORT int
ibv_close_device(struct ibv_context *ibv)
{
	struct vb_context *context = vb_context_of(ibv);

	VB_FORWARD(ibv, ibv_close_device, ibv);
	if (vb_lock() != 0)
		return -1;
	vb_objects_destroy(context);
	LIST_REMOVE(context, link);
	vb_unlock();
	free_context(context);
	return 0;
}

/* Only a character device can be a kernel context. */
VB_EXPORT struct ibv_context *
ibv_import_device(int fd)
{
	struct stat status;

	if (fstat(fd, &status) != 0 || S_ISCHR(status.st_mode))
		return REAL(ibv_import_device)(fd);
	return vb_refuse_object(EOPNOTSUPP, "processes cannot share a context of rove0");
}

/* A child may make new objects in its parent's contexts, as librdmacm does, but not take events. */
void
vb_contexts_renew(void)
{
	struct vb_context *context;

	LIST_FOREACH(context, &vb_contexts, link) {
		struct vb_event_queue *events = &context->events;
		int fd = events->fd;

		if (vb_event_queue_open(events, context) == 0) {
			fcntl(events->fd, F_SETFL, fcntl(fd, F_GETFL));
			dup3(events->fd, fd, O_CLOEXEC);
			close(events->fd);
		}
		events->fd = fd;
	}
}
