/* SPDX-License-Identifier: BSD-3-Clause */
/* Stands between the program and libc, and turns calls about the adapters to the model. */

/* Each function must keep its own name here, and not become its 64-bit or checked variant. */
#undef _FILE_OFFSET_BITS
#undef _TIME_BITS
#undef _FORTIFY_SOURCE

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "device/device.h"
#include "hca_model.h"
#include "kernel/memory.h"
#include "kernel/netdev.h"
#include "kernel/uverbs.h"

/* The function of that name that this file hides. */
#define NEXT(function)                                      \
	({                                                  \
		static void *_Atomic next;                  \
		if (!next)                                  \
			next = dlsym(RTLD_NEXT, #function); \
		(__typeof__(&(function)))next;              \
	})

/* What programs built against glibc 2.32 or older call in place of stat(). */
HCA_MODEL_API int __xstat(int version, const char *path, struct stat *status);

/* libc's headers give the parameters reserved names. */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

static int
as_syscall(int ret)
{
	if (ret >= 0)
		return ret;
	errno = -ret;
	return -1;
}

static struct port *
port_named(const char *name, const char *prefix)
{
	int index = name ? port_index_in(name, prefix) : -1;

	return index >= 0 && getenv(PORT_DIRECTORY_VARIABLE) ? port_get(index) : NULL;
}

static struct port *
port_of_node(const char *path)
{
	return port_named(path, "/dev/infiniband/uverbs");
}

static struct context *
context_of(int fd)
{
	struct object *owner = descriptor_owner(fd);

	return owner && owner->kind == KIND_CONTEXT ? (struct context *)owner : NULL;
}

/* An adapter's node looks like its stand-in, and after removal like nothing. */
static const char *
path_to_stat(const char *path)
{
	struct port *port = port_of_node(path);

	if (!port)
		return path;
	return port_read(port, SET_REMOVED) ? "" : port_node(port);
}

HCA_MODEL_API int
stat(const char *path, struct stat *status)
{
	return NEXT(stat)(path_to_stat(path), status);
}

HCA_MODEL_API int
stat64(const char *path, struct stat64 *status)
{
	return NEXT(stat64)(path_to_stat(path), status);
}

int
__xstat(int version __attribute__((unused)), const char *path, struct stat *status)
{
	return stat(path, status);
}

HCA_MODEL_API int
open(const char *path, int flags, ...)
{
	struct port *port = port_of_node(path);
	mode_t mode = 0;
	va_list args;
	int fd;

	if (port) {
		device_lock();
		fd = port_read(port, SET_REMOVED) ? -ENOENT : context_open(port);
		device_unlock();
		return as_syscall(fd);
	}
	va_start(args, flags);
	if (flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE)
		mode = va_arg(args, mode_t);
	va_end(args);
	return NEXT(open)(path, flags, mode);
}

/* With a 64-bit off_t, the two are one function in libc as well. */
HCA_MODEL_API int open64(const char *path, int flags, ...) __attribute__((alias("open")));

HCA_MODEL_API int
close(int fd)
{
	if (descriptor_owner(fd)) {
		device_lock();
		descriptor_closed(fd);
		device_unlock();
	}
	return NEXT(close)(fd);
}

HCA_MODEL_API int
dup(int fd)
{
	int copy = NEXT(dup)(fd), ret;

	if (copy < 0 || !context_of(fd))
		return copy;
	device_lock();
	ret = descriptor_add(copy, context_of(fd));
	device_unlock();
	if (ret)
		close(copy);
	return as_syscall(ret ?: copy);
}

HCA_MODEL_API int
ioctl(int fd, unsigned long request, ...)
{
	struct context *context = context_of(fd);
	struct port *port = NULL;
	void *argument;
	va_list args;
	int ret;

	va_start(args, request);
	argument = va_arg(args, void *);
	va_end(args);
	/* The kernel reads 32 bits, and a caller that passes an int extends its sign. */
	request = (uint32_t)request;
	if (context && request == RDMA_VERBS_IOCTL) {
		device_lock();
		ret = uverbs_ioctl(context, argument);
		device_unlock();
		return as_syscall(ret);
	}
	if (argument && netdev_knows_request(request))
		port = netdev_port(netdev_index(((struct ifreq *)argument)->ifr_name));
	if (port)
		return as_syscall(netdev_ioctl(port, request, argument));
	return NEXT(ioctl)(fd, request, argument);
}

static void
note_unmapping(void *address, size_t len)
{
	if (!device_in_use())
		return;
	device_lock();
	memory_unmapped((uintptr_t)address, len);
	device_unlock();
}

HCA_MODEL_API void *
mmap(void *address, size_t len, int protection, int flags, int fd, off_t offset)
{
	struct context *context = flags & MAP_ANONYMOUS ? NULL : context_of(fd);

	if (context && protection & PROT_WRITE && !context_may_write(offset)) {
		errno = EPERM;
		return MAP_FAILED;
	}
	if (flags & MAP_FIXED)
		note_unmapping(address, len);
	if (context) {
		device_lock();
		fd = context->bar_fd;
		if (!context_may_map(context, offset, len)) {
			violation(context->object.port, "unknown command: mmap at %#lx", offset);
			fd = -1;
		}
		device_unlock();
	}
	return NEXT(mmap)(address, len, protection, flags, fd, offset);
}

HCA_MODEL_API void *
mmap64(void *address, size_t len, int protection, int flags, int fd, off64_t offset)
{
	return mmap(address, len, protection, flags, fd, offset);
}

HCA_MODEL_API int
munmap(void *address, size_t len)
{
	note_unmapping(address, len);
	return NEXT(munmap)(address, len);
}

/* If RDMA netlink answers, libibverbs lists the host's devices and never looks into sysfs. */
HCA_MODEL_API int
socket(int domain, int type, int protocol)
{
	if (domain == AF_NETLINK && protocol == NETLINK_RDMA && getenv(PORT_DIRECTORY_VARIABLE))
		return as_syscall(-EPROTONOSUPPORT);
	return NEXT(socket)(domain, type, protocol);
}

HCA_MODEL_API unsigned int
if_nametoindex(const char *name)
{
	return netdev_index(name) ?: NEXT(if_nametoindex)(name);
}

HCA_MODEL_API char *
if_indextoname(unsigned int index, char name[IF_NAMESIZE])
{
	if (!netdev_port(index))
		return NEXT(if_indextoname)(index, name);
	netdev_name(index, name);
	return name;
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
