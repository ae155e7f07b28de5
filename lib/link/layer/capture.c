/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A layer that writes every frame to a pcapng file. DPDK's pcapng library takes only the mbufs
 * of an ethdev port, which not every link has.
 */

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#include "diag/error.h"
#include "link/layer/layer.h"

enum {
	SECTION_BLOCK = 0x0a0d0d0a,
	INTERFACE_BLOCK = 1,
	PACKET_BLOCK = 6,
	BYTE_ORDER_MAGIC = 0x1a2b3c4d,
	VERSION_1_0 = 1,
	LINKTYPE_ETHERNET = 1,
	NANOSECONDS = 9,
	/* An option's code, and its length in the upper half. */
	OPTION_END = 0,
	OPTION_RESOLUTION = 9 | 1 << 16,
	OPTION_FLAGS = 2 | 4 << 16,
	INBOUND = 1,
	OUTBOUND = 2,
};

struct capture {
	struct rv_layer layer;
	struct rv_frame building; /* reserved, and complete by the next call */
	FILE *file;
	int error; /* the first errno of a write */
};

static void
put(struct capture *capture, const void *bytes, size_t len)
{
	if (capture->error == 0 && fwrite(bytes, 1, len, capture->file) != len)
		capture->error = errno;
}

static void
put_block(struct capture *capture, uint32_t type, const uint32_t *body, uint32_t len)
{
	uint32_t total = len + 3 * sizeof(uint32_t);

	put(capture, (uint32_t[]){type, total}, 2 * sizeof(uint32_t));
	put(capture, body, len);
	put(capture, &total, sizeof(total));
}

static void
put_frame(struct capture *capture, struct rv_frame frame, uint32_t direction)
{
	uint32_t body[5 + RV_MAX_FRAME / 4 + 1 + 3], *at = body;
	uint32_t kept = RTE_MIN(frame.len, (uint32_t)RV_MAX_FRAME);
	struct timespec now;
	uint64_t ns;

	clock_gettime(CLOCK_REALTIME, &now);
	ns = now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
	*at++ = 0; /* the interface */
	*at++ = ns >> 32;
	*at++ = ns;
	*at++ = kept;
	*at++ = frame.len;
	at[kept / 4] = 0;
	memcpy(at, frame.data, kept);
	at += (kept + 3) / 4;
	*at++ = OPTION_FLAGS;
	*at++ = direction;
	*at++ = OPTION_END;
	put_block(capture, PACKET_BLOCK, body, (at - body) * sizeof(*at));
}

static void
put_built(struct capture *capture)
{
	if (capture->building.data != NULL)
		put_frame(capture, capture->building, OUTBOUND);
	capture->building.data = NULL;
}

static uint8_t *
capture_reserve(struct rv_tx_ops *tx_ops, uint32_t qpn, uint32_t len)
{
	struct capture *capture = container_of(tx_ops, struct capture, layer.link.tx_ops);
	struct rv_tx_ops *below = &capture->layer.below->tx_ops;
	uint8_t *frame;

	put_built(capture);
	frame = below->reserve(below, qpn, len);
	capture->building = (struct rv_frame){frame, len};
	return frame;
}

static bool
capture_flush(struct rv_link *link)
{
	struct capture *capture = container_of(link, struct capture, layer.link);

	put_built(capture);
	return capture->layer.below->flush(capture->layer.below);
}

static unsigned int
capture_receive(struct rv_link *link, struct rv_frame *frames)
{
	struct capture *capture = container_of(link, struct capture, layer.link);
	unsigned int count = capture->layer.below->receive(capture->layer.below, frames);

	for (unsigned int i = 0; i < count; i++)
		put_frame(capture, frames[i], INBOUND);
	return count;
}

static int
capture_close(struct rv_link *link)
{
	struct capture *capture = container_of(link, struct capture, layer.link);
	int ret = capture->layer.below->close(capture->layer.below);

	if (fclose(capture->file) != 0 && capture->error == 0)
		capture->error = errno;
	if (capture->error != 0)
		ret = rv_fail(capture->error, "the capture file is incomplete: %s",
			      strerror(capture->error));
	rv_free(capture);
	return ret;
}

/* Truncates the file only after locking it, so that two devices cannot corrupt one file. */
static int
create_file(const char *path, FILE **file)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600), ret = 0;

	if (fd < 0)
		return rv_fail_errno("cannot create the capture file %s", path);
	if (flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
		ret = rv_fail(EBUSY, "another device is capturing to %s: choose another file",
			      path);
	else if ((ftruncate(fd, 0) < 0 && errno != EINVAL) || (*file = fdopen(fd, "w")) == NULL)
		ret = rv_fail_errno("cannot write the capture file %s", path);
	if (ret < 0)
		close(fd);
	return ret;
}

int
rv_capture_wrap(const struct rv_link_attr *attr, const char *path, struct rv_link **link)
{
	static const uint32_t section[] = {BYTE_ORDER_MAGIC, VERSION_1_0, UINT32_MAX, UINT32_MAX};
	static const uint32_t interface[] = {LINKTYPE_ETHERNET, RV_MAX_FRAME, OPTION_RESOLUTION,
					     NANOSECONDS, OPTION_END};
	struct capture *capture = rv_alloc(attr->heap, sizeof(*capture), "a capture");
	int ret = capture != NULL ? create_file(path, &capture->file) : -ENOMEM;

	if (ret < 0) {
		rv_free(capture);
		return ret;
	}
	put_block(capture, SECTION_BLOCK, section, sizeof(section));
	put_block(capture, INTERFACE_BLOCK, interface, sizeof(interface));

	rv_layer_init(&capture->layer, *link);
	capture->layer.link.tx_ops.reserve = capture_reserve;
	capture->layer.link.receive = capture_receive;
	capture->layer.link.flush = capture_flush;
	capture->layer.link.close = capture_close;
	*link = &capture->layer.link;
	return 0;
}
