/* SPDX-License-Identifier: BSD-3-Clause */
/* Keeps protection domains, memory regions, umems and device memory, and checks keys. */
#include <errno.h>
#include <infiniband/verbs.h>
#include <rdma/mlx5-abi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "kernel/memory.h"
#include "kernel/uverbs.h"
#include "steering/steering.h"

#define KEY_INDEX_SHIFT 8
#define REMOTE_CHANGES (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)
#define WRITES (IBV_ACCESS_LOCAL_WRITE | REMOTE_CHANGES | IBV_ACCESS_MW_BIND)
/* The two rights to flush, which Debian 12's headers lack. */
#define ACCESS_FLUSH (3U << 8)
#define ACCESS_KNOWN \
	(((IBV_ACCESS_HUGETLB << 1) - 1) | ACCESS_FLUSH | IB_UVERBS_ACCESS_OPTIONAL_RANGE)
#define ACCESS_OF_ICM                                                                \
	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | \
	 IBV_ACCESS_ZERO_BASED)

struct dm {
	struct object object;
	enum dm_type type;
	uint64_t start, len, requested_len;
	uint8_t *bytes;
};

struct mr {
	struct object object;
	const struct object *pd;
	const struct dm *dm;
	uint32_t key;
	unsigned int access;
	uint64_t iova, len;
	uint8_t *bytes;
	uint64_t stale_start, stale_end;
};

static bool
contains(uint64_t start, uint64_t len, uint64_t inner_start, uint64_t inner_len)
{
	return inner_start >= start && inner_len <= len && inner_start - start <= len - inner_len;
}

static struct mr *
mr_by_key(const struct port *port, uint32_t key)
{
	struct mr *mr = object_find(port, KIND_MR, key >> KEY_INDEX_SHIFT);

	return mr && mr->key == key ? mr : NULL;
}

static const char *
access_fault(const struct mr *mr, const struct object *pd, uint64_t address, uint64_t len,
	     unsigned int access)
{
	uint64_t host;

	if (!mr)
		return "is not registered";
	if (mr->pd != pd)
		return "belongs to another PD";
	if (!contains(mr->iova, mr->len, address, len))
		return "does not cover them";
	if (access & ~mr->access)
		return "lacks the access right";
	host = (uintptr_t)mr->bytes + (address - mr->iova);
	if (host < mr->stale_end && host + len > mr->stale_start)
		return "was registered before they were unmapped";
	return NULL;
}

uint8_t *
memory_access(const struct object *pd, uint32_t key, uint64_t address, uint64_t len,
	      unsigned int access)
{
	const struct mr *mr = mr_by_key(pd->port, key);
	const char *fault = access_fault(mr, pd, address, len, access);

	if (mr && !fault)
		return mr->bytes + (address - mr->iova);
	violation(pd->port, "bad key for %lu bytes at %#lx: key %#x %s", len, address, key, fault);
	return NULL;
}

bool
memory_key_is_icm(const struct port *port, uint32_t key)
{
	const struct mr *mr = mr_by_key(port, key);

	return mr && mr->dm && mr->dm->type != DM_MEMIC;
}

bool
memory_is_mapped(uint64_t address, uint64_t len)
{
	uint64_t lead = address % getpagesize();

	return len && address + len > address &&
	       msync((void *)(uintptr_t)(address - lead), len + lead, MS_ASYNC) == 0;
}

static bool
is_writable(uint64_t start, uint64_t end)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	bool writable = true;
	char *line = NULL, *rest;
	size_t size = 0;

	/* Each line starts like "1000-3000 rw-p". */
	while (maps && writable && getline(&line, &size, maps) > 0) {
		uint64_t from = strtoull(line, &rest, 16), to = strtoull(rest + 1, &rest, 16);

		writable = to <= start || from >= end || rest[2] == 'w';
	}
	free(line);
	if (maps)
		fclose(maps);
	return writable;
}

static int
check_access(unsigned int access)
{
	if (access & ~ACCESS_KNOWN ||
	    (access & REMOTE_CHANGES && !(access & IBV_ACCESS_LOCAL_WRITE)))
		return -EINVAL;
	return access & (IBV_ACCESS_ON_DEMAND | ACCESS_FLUSH) ? -EOPNOTSUPP : 0;
}

/* Whether the kernel could pin the pages for this access. */
static int
check_pinning(uint64_t address, uint64_t len, unsigned int access)
{
	int ret = check_access(access);

	if (ret)
		return ret;
	if (len == 0 || address + len < address)
		return -EINVAL;
	if (!memory_is_mapped(address, len) ||
	    (access & WRITES && !is_writable(address, address + len)))
		return -EFAULT;
	return 0;
}

void
memory_unmapped(uint64_t address, uint64_t len)
{
	struct mr *mr;

	OBJECT_FOREACH(mr, KIND_MR) {
		uint64_t start = MAX(address, (uintptr_t)mr->bytes);
		uint64_t end = MIN(address + len, (uintptr_t)mr->bytes + mr->len);

		if (start >= end)
			continue;
		mr->stale_start = mr->stale_end ? MIN(mr->stale_start, start) : start;
		mr->stale_end = MAX(mr->stale_end, end);
	}
}

int
uverbs_alloc_pd(struct call *call)
{
	struct object *pd = call_create(call, KIND_PD, sizeof(*pd));

	if (!pd)
		return -ENOMEM;
	call_reply_number(call, UVERBS_ATTR_CORE_OUT, pd->handle);
	call_reply_number(call, UVERBS_ATTR_UHW_OUT, pd->handle);
	return 0;
}

static struct mr *
create_mr(struct call *call, struct object *pd, uint8_t *bytes, uint64_t len, unsigned int access)
{
	static uint8_t generation;
	struct mr *mr = call_create(call, KIND_MR, sizeof(*mr));

	if (!mr)
		return NULL;
	object_use(mr, pd);
	mr->pd = pd;
	mr->key = mr->object.handle << KEY_INDEX_SHIFT | generation++;
	mr->access = access;
	mr->bytes = bytes;
	mr->len = len;
	port_add(call->port, COUNT_MR_REGISTRATIONS, 1);
	port_add(call->port, COUNT_MR_RELAXED, (access & IBV_ACCESS_RELAXED_ORDERING) != 0);
	return mr;
}

int
uverbs_reg_mr(struct call *call)
{
	struct ib_uverbs_reg_mr_resp reply;
	struct ib_uverbs_reg_mr request;
	struct object *pd;
	struct mr *mr;
	int ret;

	call_read(call, UVERBS_ATTR_CORE_IN, &request, sizeof(request));
	pd = call_object_by_handle(call, request.pd_handle, KIND_PD);
	if (!pd || (request.start ^ request.hca_va) % getpagesize())
		return -EINVAL;
	ret = check_pinning(request.start, request.length, request.access_flags);
	if (ret)
		return ret;
	mr = create_mr(call, pd, (uint8_t *)(uintptr_t)request.start, request.length,
		       request.access_flags);
	if (!mr)
		return -ENOMEM;
	mr->iova = request.hca_va;
	reply.mr_handle = mr->object.handle;
	reply.lkey = reply.rkey = mr->key;
	call_reply(call, UVERBS_ATTR_CORE_OUT, &reply, sizeof(reply));
	return 0;
}

int
uverbs_reg_dm_mr(struct call *call)
{
	struct object *pd = call_object(call, UVERBS_ATTR_REG_DM_MR_PD_HANDLE, KIND_PD);
	struct dm *dm = call_object(call, UVERBS_ATTR_REG_DM_MR_DM_HANDLE, KIND_DM);
	uint64_t offset = call_number(call, UVERBS_ATTR_REG_DM_MR_OFFSET);
	uint64_t len = call_number(call, UVERBS_ATTR_REG_DM_MR_LENGTH);
	unsigned int access = call_number(call, UVERBS_ATTR_REG_DM_MR_ACCESS_FLAGS);
	struct mr *mr;

	if (!pd || !dm || !(access & IBV_ACCESS_ZERO_BASED) || check_access(access) != 0 ||
	    access & ~(ACCESS_OF_ICM | (dm->type == DM_MEMIC ? IBV_ACCESS_REMOTE_ATOMIC : 0)) ||
	    !contains(0, dm->requested_len, offset, len))
		return -EINVAL;
	mr = create_mr(call, pd, dm->bytes + offset, len, access);
	if (!mr)
		return -ENOMEM;
	object_use(mr, dm);
	mr->dm = dm;
	call_reply_handle(call, UVERBS_ATTR_REG_DM_MR_HANDLE, mr->object.handle);
	call_reply_number(call, UVERBS_ATTR_REG_DM_MR_RESP_LKEY, mr->key);
	call_reply_number(call, UVERBS_ATTR_REG_DM_MR_RESP_RKEY, mr->key);
	return 0;
}

int
uverbs_reg_umem(struct call *call)
{
	uint64_t address = call_number(call, MLX5_IB_ATTR_DEVX_UMEM_REG_ADDR);
	uint64_t len = call_number(call, MLX5_IB_ATTR_DEVX_UMEM_REG_LEN);
	struct umem *umem;
	int ret;

	if (!call->context->devx)
		return -EINVAL;
	ret = check_pinning(address, len, call_number(call, MLX5_IB_ATTR_DEVX_UMEM_REG_ACCESS));
	if (ret)
		return ret;
	umem = call_create(call, KIND_UMEM, sizeof(*umem));
	if (!umem)
		return -ENOMEM;
	umem->start = (uint8_t *)(uintptr_t)address;
	umem->len = len;
	call_reply_handle(call, MLX5_IB_ATTR_DEVX_UMEM_REG_HANDLE, umem->object.handle);
	call_reply_number(call, MLX5_IB_ATTR_DEVX_UMEM_REG_OUT_ID, umem->object.handle);
	return 0;
}

struct dm_range
dm_range(const struct port *port, enum dm_type type)
{
	switch (type) {
	case DM_STEERING_ICM:
		return (struct dm_range){ICM_STEERING, ICM_STEERING_LOG_SIZE};
	case DM_MODIFY_ICM:
		return (struct dm_range){ICM_MODIFY, ICM_MODIFY_LOG_SIZE};
	case DM_PATTERN_ICM:
		return (struct dm_range){ICM_PATTERN, ICM_MODIFY_LOG_SIZE};
	case DM_ENCAP_ICM:
		return (struct dm_range){ICM_ENCAP_SOFTWARE,
					 port_read(port, SET_ENCAP_ICM_LOG_SIZE)};
	default:
		return (struct dm_range){0};
	}
}

static struct dm *
dm_overlapping(const struct port *port, enum dm_type type, uint64_t start, uint64_t len)
{
	struct dm *dm;

	OBJECT_FOREACH(dm, KIND_DM)
		if (dm->object.port == port && dm->type == type && start < dm->start + dm->len &&
		    start + len > dm->start)
			return dm;
	return NULL;
}

const uint8_t *
dm_icm(const struct port *port, enum dm_type type, uint64_t address, size_t len)
{
	const struct dm *dm = dm_overlapping(port, type, address, len);

	if (!dm || !contains(dm->start, dm->len, address, len))
		return NULL;
	return dm->bytes + (address - dm->start);
}

static uint64_t
memic_page(const struct dm *dm)
{
	return PAGE_DEVICE_MEMORY + dm->start / getpagesize();
}

static void
release_dm(void *object)
{
	struct dm *dm = object;

	if (dm->type == DM_ENCAP_ICM)
		port_add(dm->object.port, COUNT_ENCAP_ICM_BYTES, -dm->len);
	if (dm->type == DM_MEMIC)
		context_unmap(dm->object.context, memic_page(dm), dm->bytes, dm->len);
	else
		free(dm->bytes);
}

/* Finds room as the kernel does: whole pages of MEMIC, or an aligned power of two of ICM. */
static int
place_dm(const struct port *port, enum dm_type type, uint64_t *start, uint64_t *len)
{
	struct dm_range range = dm_range(port, type);
	uint64_t step = getpagesize(), size;

	/* Encap ICM came with Linux 6.8. An older kernel refuses it, whatever the adapter has. */
	if (type >= (port_read(port, SET_OLD_KERNEL) ? DM_ENCAP_ICM : DM_TYPES))
		return -EOPNOTSUPP;
	if (type == DM_MEMIC) {
		size = MIN(port_read(port, SET_DEVICE_MEMORY), DEVICE_MEMORY_MAX_PAGES * step);
	} else {
		if (!port_read(port, SET_CAP_SYS_RAWIO) || !port_read(port, SET_CAP_NET_RAW))
			return -EPERM;
		if (!port_read(port, SET_SW_STEERING) ||
		    (type == DM_PATTERN_ICM && port_read(port, SET_STEERING_FORMAT) == 0))
			return -EOPNOTSUPP;
		size = range.log_size ? 1ULL << range.log_size : 0;
		while (step < MIN(*len, size))
			step *= 2;
	}
	if (!size)
		return -EOPNOTSUPP;
	if (!*len)
		return -EINVAL;
	if (*len > size)
		return -ENOMEM;
	*len = roundup(*len, step);
	for (*start = range.start; *start + *len <= range.start + size; *start += step)
		if (!dm_overlapping(port, type, *start, *len))
			return 0;
	return -ENOMEM;
}

int
uverbs_alloc_dm(struct call *call)
{
	enum dm_type type = call_number(call, MLX5_IB_ATTR_ALLOC_DM_REQ_TYPE);
	uint64_t start, len = call_number(call, UVERBS_ATTR_ALLOC_DM_LENGTH);
	int ret = place_dm(call->port, type, &start, &len);
	struct dm *dm;

	if (ret)
		return ret;
	dm = call_create(call, KIND_DM, sizeof(*dm));
	if (!dm)
		return -ENOMEM;
	dm->type = type;
	dm->start = start;
	dm->len = len;
	dm->requested_len = call_number(call, UVERBS_ATTR_ALLOC_DM_LENGTH);
	dm->bytes =
		type == DM_MEMIC ? context_map(call->context, memic_page(dm), len) : calloc(1, len);
	if (!dm->bytes) {
		object_destroy(dm);
		return -ENOMEM;
	}
	dm->object.release = release_dm;
	if (type == DM_ENCAP_ICM) {
		port_add(call->port, COUNT_ENCAP_ICM_ALLOCATIONS, 1);
		port_add(call->port, COUNT_ENCAP_ICM_BYTES, len);
	}
	call_reply_handle(call, UVERBS_ATTR_ALLOC_DM_HANDLE, dm->object.handle);
	call_reply_number(call, MLX5_IB_ATTR_ALLOC_DM_RESP_START_OFFSET, start);
	call_reply_number(call, MLX5_IB_ATTR_ALLOC_DM_RESP_PAGE_INDEX, start / getpagesize());
	return 0;
}
