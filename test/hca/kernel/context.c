/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens and closes contexts, backs their mappings, and raises their asynchronous events. */
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <rdma/mlx5-abi.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "device/device.h"
#include "device/queue.h"
#include "kernel/uverbs.h"

#define DESCRIPTOR_LIMIT 65536
/* Newer than the headers of rdma-core 61. */
#define EVENT_DEVICE_SPEED_CHANGE 20
#define CLOCK_SHIFT 23
#define CLOCK_MASK ((1ULL << 41) - 1)

static struct object *_Atomic owners[DESCRIPTOR_LIMIT];

struct object *
descriptor_owner(int fd)
{
	return fd >= 0 && fd < DESCRIPTOR_LIMIT ? owners[fd] : NULL;
}

int
descriptor_assign(int fd, struct object *owner)
{
	if (fd < 0 || fd >= DESCRIPTOR_LIMIT)
		return -EMFILE;
	owners[fd] = owner;
	return 0;
}

void
descriptors_forget(void)
{
	memset((void *)owners, 0, sizeof(owners));
}

int
descriptor_add(int fd, struct context *context)
{
	int ret = descriptor_assign(fd, &context->object);

	context->descriptors += ret == 0;
	return ret;
}

void
descriptor_closed(int fd)
{
	struct object *object = descriptor_owner(fd);

	if (!object)
		return;
	descriptor_assign(fd, NULL);
	if (object->kind == KIND_CONTEXT) {
		if (--((struct context *)object)->descriptors == 0)
			context_close((struct context *)object, "ibv_close_device");
	} else if (object->users) {
		violation(object->port, "a completion channel was closed before its CQ");
	} else {
		object_destroy(object);
	}
}

int
event_file_open(struct event_file *file)
{
	int fds[2];

	/* Unlike a pipe, a socket can be written without SIGPIPE after the reader has gone. */
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds) != 0)
		return -errno;
	file->program_fd = fds[0];
	file->model_fd = fds[1];
	return 0;
}

bool
event_file_write(const struct event_file *file, const void *event, size_t len)
{
	return send(file->model_fd, event, len, MSG_NOSIGNAL | MSG_DONTWAIT) > 0;
}

void *
context_map(struct context *context, uint64_t page, size_t len)
{
	void *address = mmap(NULL, len, PROT_READ | PROT_WRITE, MAP_SHARED, context->bar_fd,
			     page * getpagesize());

	return address == MAP_FAILED ? NULL : address;
}

void
context_unmap(struct context *context, uint64_t page, void *address, size_t len)
{
	if (!address)
		return;
	munmap(address, len);
	fallocate(context->bar_fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, page * getpagesize(),
		  len);
}

bool
context_may_map(const struct context *context, off_t offset, size_t len)
{
	uint64_t page = offset / getpagesize();

	if (page >= PAGE_DEVICE_MEMORY && page < PAGE_FIRST_UAR)
		return len <= (PAGE_FIRST_UAR - page) * getpagesize();
	return len == (size_t)getpagesize() &&
	       (page == PAGE_CORE_CLOCK || page == PAGE_CLOCK_INFO ||
		object_find(context->object.port, KIND_UAR, page - PAGE_FIRST_UAR));
}

bool
context_may_write(off_t offset)
{
	uint64_t page = offset / getpagesize();

	return page != PAGE_CORE_CLOCK && page != PAGE_CLOCK_INFO;
}

/* Lets mlx5dv_ts_to_ns() turn the adapter's clock into the time of day. */
static void
publish_clock_info(struct context *context, uint64_t now)
{
	struct mlx5_ib_clock_info *info = context->clock_info;
	struct timespec day;

	clock_gettime(CLOCK_REALTIME, &day);
	__atomic_fetch_add(&info->sign, MLX5_IB_CLOCK_INFO_KERNEL_UPDATING, __ATOMIC_SEQ_CST);
	info->nsec = day.tv_sec * NS_PER_S + day.tv_nsec;
	info->cycles = port_clock_at(now);
	info->mult = (NS_PER_MS << CLOCK_SHIFT) / PORT_CLOCK_KHZ;
	info->shift = CLOCK_SHIFT;
	info->mask = CLOCK_MASK;
	__atomic_fetch_add(&info->sign, MLX5_IB_CLOCK_INFO_KERNEL_UPDATING, __ATOMIC_SEQ_CST);
	context->clock_info_ns = now;
}

uint64_t
context_tick(struct context *context)
{
	uint64_t clock = port_clock_at(world_now_ns());

	*context->clock = htobe64(clock);
	return clock;
}

static void
raise_event(struct context *context, uint32_t event, uint64_t element)
{
	struct ib_uverbs_async_event_desc record = {.element = element, .event_type = event};

	for (unsigned int i = 0; i < context->async_count; i++)
		event_file_write(&context->async[i], &record, sizeof(record));
}

static void
raise_speed_event(struct context *context)
{
	if (!port_read(context->object.port, SET_OLD_KERNEL))
		raise_event(context, EVENT_DEVICE_SPEED_CHANGE, 0);
}

static void
close_async_files(struct context *context)
{
	for (; context->async_count; context->async_count--)
		close(context->async[context->async_count - 1].model_fd);
}

static void
refresh(struct context *context, uint64_t now)
{
	const struct port *port = context->object.port;

	if (context->removed)
		return;
	if (port_read(port, SET_REMOVED)) {
		raise_event(context, IBV_EVENT_DEVICE_FATAL, 0);
		close_async_files(context);
		context->removed = true;
		return;
	}
	context_tick(context);
	if (now - context->clock_info_ns > NS_PER_S)
		publish_clock_info(context, now);
	while (context->link_changes != port->link_changes) {
		bool down = ++context->link_changes % 2;

		raise_event(context, down ? IBV_EVENT_PORT_ERR : IBV_EVENT_PORT_ACTIVE,
			    port_uplink(port));
		raise_speed_event(context);
	}
	if (context->speed != port_read(port, SET_SPEED)) {
		context->speed = port_read(port, SET_SPEED);
		raise_speed_event(context);
	}
}

void
contexts_refresh(void)
{
	uint64_t now = world_now_ns();
	struct context *context;

	OBJECT_FOREACH(context, KIND_CONTEXT)
		refresh(context, now);
}

static void
release_context(void *object)
{
	struct context *context = object;

	context_unmap(context, PAGE_CORE_CLOCK, (void *)context->clock, getpagesize());
	context_unmap(context, PAGE_CLOCK_INFO, context->clock_info, getpagesize());
	close_async_files(context);
	if (context->bar_fd >= 0)
		close(context->bar_fd);
	device_detach(context->object.port);
}

int
context_open(struct port *port)
{
	struct context *context = object_create(NULL, port, KIND_CONTEXT, sizeof(*context));
	off_t bar_size = (off_t)(PAGE_FIRST_UAR + OBJECT_LIMIT) * getpagesize();
	int fd;

	if (!context)
		return -ENOMEM;
	device_attach(port);
	context->object.release = release_context;
	context->link_changes = port->link_changes;
	context->speed = port_read(port, SET_SPEED);
	context->bar_fd = memfd_create("hca-model-bar", MFD_CLOEXEC);
	if (context->bar_fd >= 0 && ftruncate(context->bar_fd, bar_size) == 0) {
		context->clock = context_map(context, PAGE_CORE_CLOCK, getpagesize());
		context->clock_info = context_map(context, PAGE_CLOCK_INFO, getpagesize());
	}
	fd = open(port_node(port), O_RDWR | O_CLOEXEC);
	if (!context->clock || !context->clock_info || descriptor_add(fd, context) != 0) {
		if (fd >= 0)
			close(fd);
		object_destroy(context);
		return -EMFILE;
	}
	refresh(context, world_now_ns());
	return fd;
}

void
context_close(struct context *context, const char *when)
{
	/* After a removal libmlx5 gives up on some objects at its first error. */
	if (when && !context->removed)
		objects_check_leaks(context, when);
	objects_destroy_all(context);
	for (int fd = 0; context->descriptors && fd < DESCRIPTOR_LIMIT; fd++)
		if (owners[fd] == &context->object)
			owners[fd] = NULL;
	object_destroy(context);
}

static void
describe_context(struct call *call, uint16_t id)
{
	bool inline_l2 = port_read(call->port, SET_MIN_INLINE);
	struct mlx5_ib_alloc_ucontext_resp reply = {
		.qp_tab_size = OBJECT_LIMIT,
		.bf_reg_size = port_read(call->port, SET_BLUEFLAME) ? 2 * UAR_BUFFER_SIZE : 0,
		.cache_line_size = 64,
		.max_sq_desc_sz = SQ_MAX_WQE_SIZE,
		.max_rq_desc_sz = RQ_MAX_WQE_SIZE,
		.max_send_wqebb = QUEUE_MAX_ENTRIES,
		.max_recv_wr = QUEUE_MAX_ENTRIES,
		.num_ports = port_uplink(call->port),
		.comp_mask = MLX5_IB_ALLOC_UCONTEXT_RESP_MASK_CORE_CLOCK_OFFSET,
		.response_length = sizeof(reply),
		.cqe_version = 1,
		.cmds_supp_uhw = MLX5_USER_CMDS_SUPP_UHW_QUERY_DEVICE,
		.eth_min_inline = inline_l2 ? MLX5_USER_INLINE_MODE_L2 : MLX5_USER_INLINE_MODE_NONE,
		.clock_info_versions = 1 << MLX5_IB_CLOCK_INFO_V1,
		.log_uar_size = __builtin_ctz(getpagesize()),
		.num_uars_per_page = 1,
	};

	_Static_assert((int)UVERBS_ATTR_GET_CONTEXT_CORE_SUPPORT ==
			       (int)UVERBS_ATTR_QUERY_CONTEXT_CORE_SUPPORT,
		       "both methods have the same attributes");
	call_reply_number(call, UVERBS_ATTR_GET_CONTEXT_NUM_COMP_VECTORS, CQ_VECTORS);
	call_reply_number(call, UVERBS_ATTR_GET_CONTEXT_CORE_SUPPORT,
			  IB_UVERBS_CORE_SUPPORT_OPTIONAL_MR_ACCESS);
	call_reply(call, id, &reply, sizeof(reply));
}

int
uverbs_get_context(struct call *call)
{
	struct mlx5_ib_alloc_ucontext_req_v2 request;

	call_read(call, UVERBS_ATTR_UHW_IN, &request, sizeof(request));
	if (call->context->established)
		return -EINVAL;
	if (request.flags & ~MLX5_IB_ALLOC_UCTX_DEVX || request.comp_mask || request.reserved0 ||
	    request.reserved1 || request.reserved2)
		return -EOPNOTSUPP;
	call->context->devx = request.flags & MLX5_IB_ALLOC_UCTX_DEVX;
	if (call->context->devx && !port_read(call->port, SET_DEVX))
		return -EINVAL;
	call->context->established = true;
	describe_context(call, UVERBS_ATTR_UHW_OUT);
	return 0;
}

int
uverbs_query_context(struct call *call)
{
	describe_context(call, MLX5_IB_ATTR_QUERY_CONTEXT_RESP_UCTX);
	return 0;
}

int
uverbs_alloc_async_file(struct call *call)
{
	struct context *context = call->context;
	int ret;

	if (context->async_count == ARRAY_SIZE(context->async))
		return call_unknown(call, "so many imports of one context");
	ret = event_file_open(&context->async[context->async_count]);
	if (ret == 0)
		call_reply_handle(call, UVERBS_ATTR_ASYNC_EVENT_ALLOC_FD_HANDLE,
				  context->async[context->async_count++].program_fd);
	return ret;
}
