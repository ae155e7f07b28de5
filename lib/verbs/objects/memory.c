/* SPDX-License-Identifier: BSD-3-Clause */
/* Protection domains, regions and windows. */

#include <sys/mman.h>
#include <unistd.h>

#include "objects/objects.h"

#undef ibv_reg_mr
#undef ibv_reg_mr_iova

#define HINTS (IBV_ACCESS_HUGETLB | IBV_ACCESS_OPTIONAL_RANGE)
#define LARGE_REGION (1 << 20)

struct vb_mr {
	struct vb_object object;
	struct rove_mr *rove;
	uint64_t iova;
	unsigned int access;
	bool of_device_memory;
	struct ibv_mr ibv;
};

struct vb_mw {
	struct vb_object object;
	struct rove_mw *rove;
	struct ibv_mw ibv;
};

static int
release_pd(struct vb_object *object)
{
	struct vb_pd *pd = (struct vb_pd *)object;

	if (pd->queues > 0)
		return vb_refuse(EBUSY, "the protection domain still has queues");
	return pd->children > 0 ? vb_refuse(EBUSY, "the protection domain has parent domains") :
				  rove_pd_destroy(pd->rove);
}

VB_EXPORT struct ibv_pd *
ibv_alloc_pd(struct ibv_context *context)
{
	static const struct vb_class class = {release_pd,
					      .handle_offset = offsetof(struct ibv_pd, handle)};
	struct vb_pd *pd;
	int ret;

	VB_FORWARD(context, ibv_alloc_pd, context);
	pd = vb_object_begin(sizeof(*pd), &class, NULL);
	if (pd == NULL)
		return NULL;
	pd->ibv.context = context;
	ret = vb_check(rove_pd_create(vb_process.device, &pd->rove));
	return vb_object_end(&pd->object, &pd->ibv, ret);
}

VB_EXPORT int
ibv_dealloc_pd(struct ibv_pd *pd)
{
	VB_FORWARD(pd->context, ibv_dealloc_pd, pd);
	return vb_object_destroy(&VB(pd, pd)->object);
}

/* In Rove's API an iova of 0 means the virtual address, so a real iova of 0 needs a flag. */
static struct rove_mr_attr
describe_region(void *addr, size_t length, uint64_t iova, unsigned int access)
{
	struct rove_mr_attr attr = {sizeof(attr), addr, length, iova, .access = access & ~HINTS};

	if (iova == 0 && addr != NULL)
		attr.access |= ROVE_ACCESS_ZERO_BASED;
	if (attr.access & ROVE_ACCESS_ZERO_BASED)
		attr.iova = 0;
	return attr;
}

/*
 * Faults pages in before the lock is taken, so peers do not wait. Registration still checks them.
 */
static void
fault_in(const struct rove_mr_attr *attr)
{
	void *start = RTE_PTR_ALIGN_FLOOR(attr->addr, getpagesize());

	if (attr->length >= LARGE_REGION && !(attr->access & ROVE_ACCESS_ON_DEMAND))
		madvise(start, RTE_PTR_DIFF(attr->addr, start) + attr->length,
			attr->access & ROVE_ACCESS_LOCAL_WRITE ? MADV_POPULATE_WRITE :
								 MADV_POPULATE_READ);
}

static int
release_mr(struct vb_object *object)
{
	return rove_mr_deregister(((struct vb_mr *)object)->rove);
}

static struct vb_mr *
begin_region(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova, unsigned int access)
{
	static const struct vb_class class = {release_mr,
					      .handle_offset = offsetof(struct ibv_mr, handle)};
	struct vb_mr *mr = vb_object_begin(sizeof(*mr), &class, &VB(pd, pd)->object);

	if (mr != NULL) {
		mr->ibv = (struct ibv_mr){pd->context, pd, .addr = addr, .length = length};
		mr->iova = iova;
		mr->access = access;
	}
	return mr;
}

static struct ibv_mr *
end_region(struct vb_mr *mr, int result)
{
	if (result == 0) {
		mr->ibv.lkey = rove_mr_lkey(mr->rove);
		mr->ibv.rkey = rove_mr_rkey(mr->rove);
	}
	return vb_object_end(&mr->object, &mr->ibv, vb_check(result));
}

VB_EXPORT struct ibv_mr *
ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova, unsigned int access)
{
	struct rove_mr_attr attr = describe_region(addr, length, iova, access);
	struct vb_mr *mr;

	VB_FORWARD(pd->context, ibv_reg_mr_iova2, pd, addr, length, iova, access);
	fault_in(&attr);
	mr = begin_region(pd, addr, length, iova, access);
	if (mr == NULL)
		return NULL;
	return end_region(mr, rove_mr_register(VB(pd, pd)->rove, &attr, &mr->rove));
}

VB_EXPORT struct ibv_mr *
ibv_reg_mr_iova(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova, int access)
{
	return ibv_reg_mr_iova2(pd, addr, length, iova, access);
}

VB_EXPORT struct ibv_mr *
ibv_reg_mr(struct ibv_pd *pd, void *addr, size_t length, int access)
{
	return ibv_reg_mr_iova2(pd, addr, length, (uintptr_t)addr, access);
}

static struct ibv_mr *
reg_dm_mr(struct ibv_pd *pd, struct ibv_dm *dm, uint64_t offset, size_t length, unsigned int access)
{
	struct vb_mr *mr;

	if (!(access & IBV_ACCESS_ZERO_BASED) ||
	    !vb_object_is_usable(&VB(dm, dm)->object, pd->context))
		return vb_refuse_object(EINVAL,
					"device memory is zero-based, and its context's own");
	mr = begin_region(pd, NULL, length, 0, access);
	if (mr == NULL)
		return NULL;
	mr->of_device_memory = true;
	return end_region(mr,
			  rove_dm_register(VB(pd, pd)->rove, VB(dm, dm)->rove, offset, length,
					   access & ~(HINTS | IBV_ACCESS_ZERO_BASED), &mr->rove));
}

VB_EXPORT int
ibv_rereg_mr(struct ibv_mr *ibv, int flags, struct ibv_pd *pd, void *addr, size_t length,
	     int access)
{
	struct vb_mr *mr = VB(mr, ibv);
	bool moves = flags & IBV_REREG_MR_CHANGE_TRANSLATION;
	struct rove_mr_attr attr;
	bool keeps_pages;
	uint64_t iova;

	VB_FORWARD(ibv->context, ibv_rereg_mr, ibv, flags, pd, addr, length, access);
	if (!(flags & IBV_REREG_MR_CHANGE_PD))
		pd = ibv->pd;
	if ((flags & ~IBV_REREG_MR_FLAGS_SUPPORTED) || (moves && (addr == NULL || length == 0)) ||
	    (access != 0 && !(flags & IBV_REREG_MR_CHANGE_ACCESS)) || pd == NULL ||
	    !vb_object_is_usable(&VB(pd, pd)->object, ibv->context)) {
		vb_refuse(EINVAL, "the arguments of ibv_rereg_mr() do not fit its flags");
		return IBV_REREG_MR_ERR_INPUT;
	}
	if (flags == 0 || mr->of_device_memory) {
		vb_refuse(EINVAL,
			  "ibv_rereg_mr() needs a change to make, and a region of host memory");
		return IBV_REREG_MR_ERR_CMD;
	}
	if (!(flags & IBV_REREG_MR_CHANGE_ACCESS))
		access = mr->access;
	iova = moves ? (uintptr_t)addr : mr->iova;
	attr = describe_region(moves ? addr : ibv->addr, moves ? length : ibv->length, iova,
			       access);
	/* An adapter keeps the pages that it pinned, and so never reaches a later mapping. */
	keeps_pages =
		!moves && !((access ^ mr->access) & (IBV_ACCESS_ON_DEMAND | IBV_ACCESS_ZERO_BASED));
	if (VB_CALL(mr, keeps_pages ? rove_mr_modify(mr->rove, VB(pd, pd)->rove, attr.access) :
				      rove_mr_reregister(mr->rove, VB(pd, pd)->rove, &attr)) != 0)
		return IBV_REREG_MR_ERR_CMD;
	ibv->pd = pd;
	ibv->addr = attr.addr;
	ibv->length = attr.length;
	mr->iova = iova;
	mr->access = access;
	return 0;
}

VB_EXPORT int
ibv_dereg_mr(struct ibv_mr *mr)
{
	VB_FORWARD(mr->context, ibv_dereg_mr, mr);
	return vb_object_destroy(&VB(mr, mr)->object);
}

static int
advise_mr(struct ibv_pd *ibv, enum ibv_advise_mr_advice advice, uint32_t flags,
	  struct ibv_sge *list, uint32_t count)
{
	struct vb_pd *pd = VB(pd, ibv);
	uint32_t access =
		advice == IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE ? ROVE_ACCESS_LOCAL_WRITE : 0;

	if (flags & ~IBV_ADVISE_MR_FLAG_FLUSH)
		return vb_refuse(EINVAL, "ibv_advise_mr() has unknown flags");
	switch (advice) {
	case IBV_ADVISE_MR_ADVICE_PREFETCH:
	case IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE:
		return VB_CALL(pd, rove_prefetch(pd->rove, (struct rove_sge *)list, count, access));
	case IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT:
		return 0; /* Rove already uses the CPU's page tables */
	default:
		return vb_refuse(EOPNOTSUPP, "ibv_advise_mr() has unknown advice");
	}
}

static int
release_mw(struct vb_object *object)
{
	return rove_mw_destroy(((struct vb_mw *)object)->rove);
}

static struct ibv_mw *
alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type)
{
	static const struct vb_class class = {release_mw,
					      .handle_offset = offsetof(struct ibv_mw, handle)};
	struct vb_mw *mw = vb_object_begin(sizeof(*mw), &class, &VB(pd, pd)->object);
	int ret;

	if (mw == NULL)
		return NULL;
	ret = vb_check(rove_mw_create(VB(pd, pd)->rove, (enum rove_mw_type)type, &mw->rove));
	if (ret == 0)
		mw->ibv = (struct ibv_mw){pd->context, pd, rove_mw_rkey(mw->rove), .type = type};
	return vb_object_end(&mw->object, &mw->ibv, ret);
}

static int
dealloc_mw(struct ibv_mw *mw)
{
	return vb_object_destroy(&VB(mw, mw)->object);
}

void
vb_memory_ops(struct verbs_context *verbs)
{
	verbs->advise_mr = advise_mr;
	verbs->reg_dm_mr = reg_dm_mr;
	verbs->context.ops.alloc_mw = alloc_mw;
	verbs->context.ops.dealloc_mw = dealloc_mw;
}
