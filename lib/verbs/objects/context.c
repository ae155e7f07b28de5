/* SPDX-License-Identifier: BSD-3-Clause */
/* Puts rove0 at the head of the list of devices, and opens and closes it. */

#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "objects/objects.h"
#include "objects/port.h"
#include "preload/unused.h"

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

/*
 * The list is libibverbs' own with rove0 put first, so a program may free() it, as qperf does. It
 * takes no lock, since net_mlx5dv calls it while rove0 opens.
 */
VB_EXPORT struct ibv_device **
ibv_get_device_list(int *count)
{
	int others = 0;
	struct ibv_device **real =
		REAL(ibv_get_device_list) != NULL ? REAL(ibv_get_device_list)(&others) : NULL;
	struct ibv_device **list = reallocarray(real, others + 2, sizeof(*list));

	if (list == NULL) {
		free(real);
		return vb_refuse_object(ENOMEM, "too little memory for a list of devices");
	}
	memmove(list + 1, list, others * sizeof(*list));
	list[0] = vb_device;
	list[others + 1] = NULL;
	if (count != NULL)
		*count = others + 1;
	return list;
}

VB_EXPORT void
ibv_free_device_list(struct ibv_device **list)
{
	struct ibv_device **others = list;

	for (struct ibv_device **each = list; *each != NULL; each++)
		if (*each != vb_device)
			*others++ = *each;
	*others = NULL;
	if (others != list)
		REAL(ibv_free_device_list)(list);
	else
		free(list);
}

VB_EXPORT __be64
ibv_get_device_guid(struct ibv_device *which)
{
	struct vb_port port;

	if (which != vb_device)
		return REAL(ibv_get_device_guid)(which);
	vb_note_use();
	return vb_port_read(1, &port) == 0 ? port.guid : 0;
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
	/* cmd_fd accepts no commands, but must be valid because programs duplicate it. */
	verbs->context.cmd_fd = eventfd(0, EFD_CLOEXEC);
	verbs->context.async_fd = context->events.fd;
	/* They are all alike, but a program may count on one for each CPU, as adapters have. */
	verbs->context.num_comp_vectors = sysconf(_SC_NPROCESSORS_CONF);
	verbs->context.abi_compat = __VERBS_ABI_IS_EXTENDED;
	pthread_mutex_init(&verbs->context.mutex, NULL);
	vb_query_ops(verbs);
	vb_memory_ops(verbs);
	vb_device_memory_ops(verbs);
	vb_cq_ops(verbs);
	vb_qp_ops(verbs);
	vb_srq_ops(verbs);
	vb_domain_ops(verbs);
	vb_post_ops(verbs);
	vb_unsupported_ops(verbs);
}

/* Needs the lock. */
static struct ibv_context *
open_context(void)
{
	struct vb_context *context = vb_event_queue_create(sizeof(*context));

	if (context == NULL)
		return NULL;
	describe(context);
	if (context->verbs.context.cmd_fd < 0) {
		vb_event_queue_close(&context->events);
		return NULL;
	}
	LIST_INSERT_HEAD(&vb_contexts, context, link);
	return &context->verbs.context;
}

VB_EXPORT struct ibv_context *
ibv_open_device(struct ibv_device *which)
{
	struct ibv_context *context;

	if (which != vb_device)
		return REAL(ibv_open_device)(which);
	vb_note_use();
	if (vb_lock_device() != 0)
		return NULL;
	context = vb_progress_start() == 0 ? open_context() : NULL;
	vb_unlock();
	return context;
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
	vb_leave();
	close(ibv->cmd_fd);
	vb_event_queue_close(&context->events);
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
