/* SPDX-License-Identifier: BSD-3-Clause */
/* Address handles and multicast groups. */

#include "objects/objects.h"
#include "objects/port.h"

#define REPLY_HOP_LIMIT 255

/* A QP lists its groups only so that closing the context can leave them. */
struct vb_membership {
	LIST_ENTRY(vb_membership) link;
	struct in6_addr group;
};

static int
release(struct vb_object *object)
{
	return rove_ah_destroy(((struct vb_ah *)object)->rove);
}

VB_EXPORT struct ibv_ah *
ibv_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
	static const struct vb_class class = {.release = release};
	struct rove_av av;
	struct vb_ah *ah;
	int ret;

	VB_FORWARD(pd->context, ibv_create_ah, pd, attr);
	ah = vb_object_begin(sizeof(*ah), &class, &VB(pd, pd)->object);
	if (ah == NULL)
		return NULL;
	ah->ibv = (struct ibv_ah){.context = pd->context, .pd = pd};
	ret = vb_av_from_ibv(attr, &av) ?:
		      vb_check_and_report(rove_ah_create(VB(pd, pd)->rove, &av, &ah->rove));
	return vb_object_end(&ah->object, pd->context, ret) ? &ah->ibv : NULL;
}

VB_EXPORT int
ibv_destroy_ah(struct ibv_ah *ah)
{
	VB_FORWARD(ah->context, ibv_destroy_ah, ah);
	return vb_object_destroy(&VB(ah, ah)->object);
}

VB_EXPORT int
ibv_init_ah_from_wc(struct ibv_context *context, uint8_t port, struct ibv_wc *wc,
		    struct ibv_grh *grh, struct ibv_ah_attr *attr)
{
	struct rove_av av;
	int ret;

	VB_FORWARD(context, ibv_init_ah_from_wc, context, port, wc, grh, attr);
	if (port != 1 || !(wc->wc_flags & IBV_WC_GRH)) {
		vb_refuse(EINVAL, "the completion is not that of a datagram on port 1");
		return -1;
	}
	if (vb_lock() != 0)
		return -1;
	ret = vb_process_inspect() ?: vb_check(rove_av_from_grh(vb_process.device, grh, &av));
	vb_unlock();
	if (ret != 0)
		return -1;
	av.hop_limit = REPLY_HOP_LIMIT;
	vb_av_to_ibv(&av, attr);
	return 0;
}

VB_EXPORT struct ibv_ah *
ibv_create_ah_from_wc(struct ibv_pd *pd, struct ibv_wc *wc, struct ibv_grh *grh, uint8_t port)
{
	struct ibv_ah_attr attr;

	if (ibv_init_ah_from_wc(pd->context, port, wc, grh, &attr) != 0)
		return NULL;
	return ibv_create_ah(pd, &attr);
}

static struct vb_membership *
find_membership(const struct vb_qp *qp, const struct in6_addr *group)
{
	struct vb_membership *membership;

	LIST_FOREACH(membership, &qp->groups, link)
		if (IN6_ARE_ADDR_EQUAL(&membership->group, group))
			break;
	return membership;
}

static int
join(struct vb_qp *qp, const struct in6_addr *group)
{
	struct vb_membership *membership;
	int ret;

	if (find_membership(qp, group) != NULL)
		return 0;
	membership = malloc(sizeof(*membership));
	ret = membership != NULL ? rove_qp_attach(qp->rove, group) : -ENOMEM;
	if (ret < 0) {
		free(membership);
		return ret;
	}
	membership->group = *group;
	LIST_INSERT_HEAD(&qp->groups, membership, link);
	return 0;
}

static int
leave(struct vb_qp *qp, const struct in6_addr *group)
{
	struct vb_membership *membership = find_membership(qp, group);
	int ret = rove_qp_detach(qp->rove, group);

	if (membership != NULL) {
		LIST_REMOVE(membership, link);
		free(membership);
	}
	return ret;
}

void
vb_qp_leave_groups(struct vb_object *object)
{
	struct vb_qp *qp = (struct vb_qp *)object;
	struct vb_membership *membership, *next;

	for (membership = LIST_FIRST(&qp->groups); membership != NULL; membership = next) {
		next = LIST_NEXT(membership, link);
		rove_qp_detach(qp->rove, &membership->group);
		free(membership);
	}
	LIST_INIT(&qp->groups);
}

VB_EXPORT int
ibv_attach_mcast(struct ibv_qp *ibv, const union ibv_gid *gid, uint16_t lid)
{
	struct vb_qp *qp = VB(qp, ibv);

	VB_FORWARD(ibv->context, ibv_attach_mcast, ibv, gid, lid);
	return VB_CALL(qp, join(qp, (const struct in6_addr *)gid));
}

VB_EXPORT int
ibv_detach_mcast(struct ibv_qp *ibv, const union ibv_gid *gid, uint16_t lid)
{
	struct vb_qp *qp = VB(qp, ibv);

	VB_FORWARD(ibv->context, ibv_detach_mcast, ibv, gid, lid);
	return VB_CALL(qp, leave(qp, (const struct in6_addr *)gid));
}
