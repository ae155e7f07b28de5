/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens and closes event channels, and finds the function for each command written to one. */

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include <rte_common.h>

#include "rdmacm/cm.h"

#define MAX_FD (1 << 20)
#define NO_ID SIZE_MAX

static LIST_HEAD(, vb_cm_channel) channels;
static atomic_uchar marks[MAX_FD / CHAR_BIT];
/* The child of a vfork() shares our memory, and closes what it has inherited. */
static pid_t owner;

static int
refuse_af_ib(struct vb_cm_call *call __rte_unused)
{
	return EAFNOSUPPORT;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): offsetof() takes none. */
#define COMMAND(name, function, member, forwards) \
	[RDMA_USER_CM_CMD_##name] = {function, offsetof(struct vb_cm_call, member.id), forwards}
/* NOLINTEND(bugprone-macro-parentheses) */

static const struct command {
	int (*run)(struct vb_cm_call *call);
	size_t id_offset;
	bool forwards; /* for a foreign ID, it goes to the kernel as it is */
} commands[] = {
	[RDMA_USER_CM_CMD_CREATE_ID] = {vb_cm_create, NO_ID, false},
	[RDMA_USER_CM_CMD_GET_EVENT] = {vb_cm_get_event, NO_ID, false},
	[RDMA_USER_CM_CMD_LEAVE_MCAST] = {vb_cm_leave, NO_ID, false},
	/* librdmacm tries this once, and then uses only the commands for IP. */
	[RDMA_USER_CM_CMD_BIND] = {refuse_af_ib, NO_ID, false},
	COMMAND(DESTROY_ID, vb_cm_destroy, destroy, false),
	COMMAND(MIGRATE_ID, vb_cm_migrate, migrate, false),
	COMMAND(JOIN_IP_MCAST, vb_cm_join, join, false),
	COMMAND(ACCEPT, vb_cm_accept, accept, false),
	COMMAND(BIND_IP, vb_cm_bind, bind, true),
	COMMAND(RESOLVE_IP, vb_cm_resolve, resolve, true),
	COMMAND(RESOLVE_ROUTE, vb_cm_resolve_route, route, true),
	COMMAND(QUERY_ROUTE, vb_cm_query_route, query, true),
	COMMAND(CONNECT, vb_cm_connect, connect, true),
	COMMAND(LISTEN, vb_cm_listen, listen, true),
	COMMAND(REJECT, vb_cm_reject, reject, true),
	COMMAND(DISCONNECT, vb_cm_disconnect, disconnect, true),
	COMMAND(INIT_QP_ATTR, vb_cm_qp_attr, qp_attr, true),
	COMMAND(SET_OPTION, vb_cm_set_option, option, true),
	COMMAND(NOTIFY, vb_cm_notify, notify, true),
};

bool
vb_cm_is_channel(int fd)
{
	return (unsigned int)fd < MAX_FD && (marks[fd / CHAR_BIT] >> fd % CHAR_BIT & 1) &&
	       owner == getpid();
}

static void
flip_mark(int fd)
{
	marks[fd / CHAR_BIT] ^= 1 << fd % CHAR_BIT;
}

static struct vb_cm_channel *
find_channel(int fd)
{
	struct vb_cm_channel *channel;

	LIST_FOREACH(channel, &channels, link)
		if (channel->queue.fd == fd)
			break;
	return channel;
}

static int
list_channel(struct vb_cm_channel *channel)
{
	int ret = vb_lock();

	if (ret != 0)
		return ret;
	ret = vb_process_inspect();
	if (ret == 0) {
		LIST_INSERT_HEAD(&channels, channel, link);
		owner = getpid();
		flip_mark(channel->queue.fd);
	}
	vb_unlock();
	return ret;
}

int
vb_cm_open(int flags)
{
	struct vb_cm_channel *channel = calloc(1, sizeof(*channel));
	int ret, fd;

	ret = channel != NULL ? vb_event_queue_open(&channel->queue, channel) : ENOMEM;
	if (ret != 0) {
		free(channel);
		vb_refuse(ret, "cannot create an event channel, which needs a descriptor");
		return -1;
	}
	fd = channel->queue.fd;
	fcntl(fd, F_SETFL, flags & O_NONBLOCK);
	ret = fd < MAX_FD ? list_channel(channel) : EMFILE;
	if (ret == 0)
		return fd;
	vb_event_queue_close(&channel->queue);
	errno = ret;
	return -1;
}

int
vb_cm_close(int fd)
{
	struct vb_cm_channel *channel;
	struct vb_cm_id *id;

	if (vb_lock() != 0)
		return -1;
	channel = find_channel(fd);
	if (channel == NULL) {
		vb_unlock();
		errno = EBADF;
		return -1;
	}
	for (uint32_t cursor = 0; (id = vb_cm_id_next(&cursor)) != NULL;)
		if (id->channel == channel)
			vb_cm_id_destroy(id);
	LIST_REMOVE(channel, link);
	flip_mark(fd);
	vb_leave();
	vb_event_queue_close(&channel->queue);
	return 0;
}

/* A child's commands must not reach its parent's channels, so they become unwritable. */
void
vb_cm_forget(void)
{
	int null = LIST_EMPTY(&channels) ? -1 : open("/dev/null", O_RDONLY | O_CLOEXEC);
	struct vb_cm_channel *channel;

	LIST_FOREACH(channel, &channels, link) {
		flip_mark(channel->queue.fd);
		dup3(null, channel->queue.fd, O_CLOEXEC);
	}
	if (null >= 0)
		close(null);
	LIST_INIT(&channels);
	vb_cm_ids_forget();
	vb_cm_kernel_forget();
}

int
vb_cm_respond(const struct vb_cm_call *call, uint64_t to, const void *response, size_t len)
{
	memcpy((void *)(uintptr_t)to, response, RTE_MIN(len, (size_t)call->header.out));
	return 0;
}

static int
execute(struct vb_cm_call *call)
{
	const struct command *command = &commands[call->header.cmd % RTE_DIM(commands)];

	if (call->header.cmd >= RTE_DIM(commands) || command->run == NULL)
		return vb_refuse(ENOSYS, "rove0 does not support this command of rdma_cm");
	if (command->id_offset == NO_ID)
		return command->run(call);
	call->handle = RTE_PTR_ADD(call, command->id_offset);
	/* The ID's state follows its events, whether or not the program has read them. */
	vb_cm_deliver();
	call->id = vb_cm_id_find(*call->handle);
	if (call->id == NULL)
		return vb_refuse(ENOENT, "there is no such ID");
	if (call->id->state == VB_CM_REMOVED && command->run != vb_cm_destroy)
		return vb_refuse(ENXIO, "the ID's device has gone: destroy the ID");
	return call->id->foreign && command->forwards ? vb_cm_forward(call) : command->run(call);
}

ssize_t
vb_cm_write(int fd, const void *command, size_t len)
{
	int ret = EINVAL, flags = fcntl(fd, F_GETFL);
	struct vb_cm_call call = {0};

	memcpy(&call, command, RTE_MIN(len, offsetof(struct vb_cm_call, channel)));
	if (vb_lock() != 0)
		return -1;
	call.channel = find_channel(fd);
	if (call.channel != NULL && len >= sizeof(call.header) + call.header.in)
		ret = execute(&call);
	/* Its message must have left, as with the kernel: the program may call _exit() next. */
	if (vb_process.open)
		vb_progress_hand_over();
	vb_unlock();
	if (ret == 0)
		return len;
	/* Another thread closed the channel while this one waited for the lock. */
	if (call.channel == NULL)
		ret = call.header.cmd == RDMA_USER_CM_CMD_GET_EVENT ?
			      vb_event_queue_wait_closed(flags) :
			      EBADF;
	errno = ret;
	return -1;
}
