/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Preloaded, it takes from UDP sockets what $LACKS names:
 *   offloads      the options UDP_SEGMENT and UDP_GRO
 *   segmentation  sends of bundles, as over IPsec
 *   ipv6          that address family
 *   memory        buffers beyond the 208 KiB that most kernels grant
 */

#include <dlfcn.h>
#include <errno.h>
#include <netinet/udp.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#define NEXT(name) ((typeof(name) *)dlsym(RTLD_NEXT, #name))

static bool
lacks(const char *what)
{
	return strcmp(getenv("LACKS") ?: "", what) == 0;
}

static int
fail(int error)
{
	errno = error;
	return -1;
}

int
socket(int domain, int type, int protocol)
{
	if (domain == AF_INET6 && lacks("ipv6"))
		return fail(EAFNOSUPPORT);
	return NEXT(socket)(domain, type, protocol);
}

int
setsockopt(int fd, int level, int optname, const void *optval, socklen_t optlen)
{
	static const int usual_limit = 212992;

	if (level == SOL_UDP && (optname == UDP_SEGMENT || optname == UDP_GRO) && lacks("offloads"))
		return fail(ENOPROTOOPT);
	if (level == SOL_SOCKET && (optname == SO_RCVBUF || optname == SO_SNDBUF) &&
	    *(const int *)optval > usual_limit && lacks("memory"))
		optval = &usual_limit;
	return NEXT(setsockopt)(fd, level, optname, optval, optlen);
}

ssize_t
sendmsg(int fd, const struct msghdr *message, int flags)
{
	static typeof(sendmsg) *next;

	for (struct cmsghdr *at = CMSG_FIRSTHDR(message); at != NULL;
	     at = CMSG_NXTHDR((struct msghdr *)message, at))
		if (at->cmsg_level == SOL_UDP && lacks("segmentation"))
			return fail(EIO);
	next = next ?: NEXT(sendmsg);
	return next(fd, message, flags);
}
