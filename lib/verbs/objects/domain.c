/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * XRC, thread and parent domains. A thread domain is a hint about locking, which Rove does not
 * need. A parent domain is another handle to its protection domain, with an allocator for queues.
 */

#include <fcntl.h>

#include "objects/objects.h"

#define XRCD_MASK (IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS)
/* Its upper half names the driver, and rove0 has none of the kernel's. */
#define RESOURCE_TYPE 0
#define PARENT_MASK \
	(IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS | IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT)

struct vb_td {
	struct vb_object object;
	uint32_t children; /* parent domains */
	struct ibv_td ibv;
};

struct parent_domain {
	struct vb_pd pd;
	struct vb_pd *protection;
	struct vb_td *td; /* or NULL */
	struct ibv_parent_domain_init_attr init;
	struct rove_allocator allocator;
};

/* It precedes the memory of a queue, since the program's allocator may leave any one to us. */
struct block {
	void *start;
	bool is_programs;
};

static int
release_xrcd(struct vb_object *object)
{
	struct vb_xrcd *xrcd = (struct vb_xrcd *)object;

	return xrcd->users > 0 ? vb_refuse(EBUSY, "the XRC domain still has SRQs or QPs") :
				 rove_xrcd_close(xrcd->rove);
}

static struct ibv_xrcd *
open_xrcd(struct ibv_context *context, struct ibv_xrcd_init_attr *init)
{
	static const struct vb_class class = {.release = release_xrcd};
	struct rove_xrcd_attr attr = {sizeof(attr), init->fd,
				      .oflags = init->oflags & (O_CREAT | O_EXCL)};
	struct vb_xrcd *xrcd;
	int ret;

	if (init->comp_mask & ~XRCD_MASK)
		return vb_refuse_object(EOPNOTSUPP,
					"the comp_mask of ibv_open_xrcd() has unknown bits");
	if (init->comp_mask != XRCD_MASK)
		return vb_refuse_object(EINVAL, "ibv_open_xrcd() needs both fd and oflags");
	/* Without a file, Linux does not look at the flags. */
	if (attr.fd == -1)
		attr.oflags = O_CREAT;
	xrcd = vb_object_begin(sizeof(*xrcd), &class, NULL);
	if (xrcd == NULL)
		return NULL;
	xrcd->ibv.context = context;
	ret = vb_check(rove_xrcd_open(vb_process.device, &attr, &xrcd->rove));
	return vb_object_end(&xrcd->object, &xrcd->ibv, ret);
}

static int
close_xrcd(struct ibv_xrcd *xrcd)
{
	return vb_object_destroy(&VB(xrcd, xrcd)->object);
}

static int
release_td(struct vb_object *object)
{
	return ((struct vb_td *)object)->children > 0 ?
		       vb_refuse(EBUSY, "the thread domain has parent domains") :
		       0;
}

static struct ibv_td *
alloc_td(struct ibv_context *context, struct ibv_td_init_attr *init)
{
	static const struct vb_class class = {.release = release_td};
	struct vb_td *td;

	if (init->comp_mask != 0)
		return vb_refuse_object(EINVAL, "the comp_mask of ibv_alloc_td() must be 0");
	td = vb_object_begin(sizeof(*td), &class, NULL);
	if (td == NULL)
		return NULL;
	td->ibv.context = context;
	return vb_object_end(&td->object, &td->ibv, 0);
}

static int
dealloc_td(struct ibv_td *td)
{
	return vb_object_destroy(&VB(td, td)->object);
}

static void *
alloc_queue(const struct rove_allocator *allocator, size_t size, size_t alignment)
{
	struct parent_domain *parent = container_of(allocator, struct parent_domain, allocator);
	struct block block = {parent->init.alloc(&parent->pd.ibv, parent->init.pd_context,
						 alignment + size, alignment, RESOURCE_TYPE),
			      true};
	struct block *memory;

	if (block.start == IBV_ALLOCATOR_USE_DEFAULT)
		block = (struct block){aligned_alloc(alignment, alignment + size), false};
	if (block.start == NULL)
		return NULL;
	memory = RTE_PTR_ADD(block.start, alignment);
	memory[-1] = block;
	return memory;
}

static void
free_queue(const struct rove_allocator *allocator, void *memory)
{
	struct parent_domain *parent = container_of(allocator, struct parent_domain, allocator);
	struct block block = ((struct block *)memory)[-1];

	if (block.is_programs)
		parent->init.free(&parent->pd.ibv, parent->init.pd_context, block.start,
				  RESOURCE_TYPE);
	else
		free(block.start);
}

static void
take_allocator(struct parent_domain *parent, const struct ibv_parent_domain_init_attr *init)
{
	if (!(init->comp_mask & IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS) || init->alloc == NULL ||
	    init->free == NULL)
		return;
	parent->init.alloc = init->alloc;
	parent->init.free = init->free;
	if (init->comp_mask & IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT)
		parent->init.pd_context = init->pd_context;
	parent->allocator = (struct rove_allocator){alloc_queue, free_queue};
	parent->pd.allocator = &parent->allocator;
}

static void
count_child(const struct parent_domain *parent, int change)
{
	parent->protection->children += change;
	if (parent->td != NULL)
		parent->td->children += change;
}

static int
release_parent_domain(struct vb_object *object)
{
	struct parent_domain *parent = (struct parent_domain *)object;

	if (parent->pd.children > 0 || parent->pd.queues > 0)
		return vb_refuse(EBUSY, "the parent domain still has queues or parent domains");
	count_child(parent, -1);
	return 0;
}

static struct ibv_pd *
alloc_parent_domain(struct ibv_context *context, struct ibv_parent_domain_init_attr *init)
{
	static const struct vb_class class = {release_parent_domain,
					      .handle_offset = offsetof(struct ibv_pd, handle)};
	struct parent_domain *parent;

	if ((init->comp_mask & ~PARENT_MASK) || init->pd == NULL || init->pd->context != context ||
	    (init->td != NULL && !vb_object_is_usable(&VB(td, init->td)->object, context)))
		return vb_refuse_object(
			EINVAL,
			"a parent domain needs a known comp_mask, and domains of its own context");
	parent = vb_object_begin(sizeof(*parent), &class, &VB(pd, init->pd)->object);
	if (parent == NULL)
		return NULL;
	parent->protection = VB(pd, init->pd);
	parent->td = init->td != NULL ? VB(td, init->td) : NULL;
	parent->pd.rove = parent->protection->rove;
	parent->pd.ibv = *init->pd;
	take_allocator(parent, init);
	count_child(parent, 1);
	return vb_object_end(&parent->pd.object, &parent->pd.ibv, 0);
}

void
vb_domain_ops(struct verbs_context *verbs)
{
	verbs->open_xrcd = open_xrcd;
	verbs->close_xrcd = close_xrcd;
	verbs->alloc_td = alloc_td;
	verbs->dealloc_td = dealloc_td;
	verbs->alloc_parent_domain = alloc_parent_domain;
}
