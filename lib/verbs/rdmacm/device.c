/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens and closes event channels, and finds the function for each command written to one. */

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include <rte_common.h>

#include "rdmacm/cm.h"

#define MAX_FD (1 << 20)
#define NO_ID SIZE_MAX

/* By descriptor. Only the pages that are in use take memory. */
static struct vb_event_queue *_Atomic channels[MAX_FD];
static int fd_end;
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
	return (unsigned int)fd < MAX_FD && channels[fd] != NULL && owner == getpid();
}

int
vb_cm_open(int flags)
{
	struct vb_event_queue *channel;
	int fd;

	if (vb_lock_device() != 0)
		return -1;
	channel = vb_event_queue_create(sizeof(*channel));
	fd = channel != NULL ? channel->fd : -1;
	if (fd >= MAX_FD) {
		vb_event_queue_close(channel);
		errno = EMFILE;
		fd = -1;
	} else if (fd >= 0) {
		fcntl(fd, F_SETFL, flags & O_NONBLOCK);
		owner = getpid();
		channels[fd] = channel;
		fd_end = RTE_MAX(fd_end, fd + 1);
	}
	vb_unlock();
	return fd;
}

int
vb_cm_close(int fd)
{
	struct vb_event_queue *channel;
	struct vb_cm_id *id;

	if (vb_lock() != 0)
		return -1;
	channel = atomic_exchange(&channels[fd], NULL);
	for (uint32_t cursor = 0; (id = vb_cm_id_next(&cursor)) != NULL;)
		if (id->channel == channel)
			vb_cm_id_destroy(id);
	vb_leave();
	if (channel == NULL) {
		errno = EBADF;
		return -1;
	}
	vb_event_queue_close(channel);
	return 0;
}

/* A child's commands must not reach its parent's channels, so they become unwritable. */
void
vb_cm_forget(void)
{
	int null = fd_end > 0 ? open("/dev/null", O_RDONLY | O_CLOEXEC) : -1;

	for (int fd = 0; fd < fd_end; fd++)
		if (atomic_exchange(&channels[fd], NULL) != NULL)
			dup3(null, fd, O_CLOEXEC);
	if (null >= 0)
		close(null);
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
	call.channel = channels[fd];
	if (call.channel != NULL && len >= sizeof(call.header) + call.header.in)
		ret = execute(&call);
	/* Its message must have left, as with the kernel: the program may call _exit() next. */
	if (vb_process.open)
		vb_progress_hand_over(vb_workers);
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
