/* SPDX-License-Identifier: BSD-3-Clause */
/* Address handles and multicast groups. */

#include "objects/objects.h"
#include "objects/port.h"

#define REPLY_HOP_LIMIT 255

/* A QP's membership of a group is an object, so that closing the context leaves the group. */
struct membership {
	struct vb_object object;
	struct in6_addr group;
};

static int
release(struct vb_object *object)
{
	struct vb_ah *ah = (struct vb_ah *)object;

	VB_FOREACH_WORKER(worker)
		if (ah->rove[worker->index] != NULL)
			rove_ah_destroy(ah->rove[worker->index]);
	memset(ah->rove, 0, sizeof(ah->rove));
	return 0;
}

struct rove_ah *
vb_ah_add(struct vb_ah *ah, const struct vb_worker *worker)
{
	struct rove_av av = ah->av;

	av.worker = worker->index;
	if (ah->object.generation == vb_process.generation)
		vb_check_and_report(
			rove_ah_create(VB(pd, ah->ibv.pd)->rove, &av, &ah->rove[av.worker]));
	return ah->rove[av.worker];
}

VB_EXPORT struct ibv_ah *
ibv_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
	static const struct vb_class class = {release,
					      .handle_offset = offsetof(struct ibv_ah, handle)};
	struct vb_ah *ah;
	int ret;

	VB_FORWARD(pd->context, ibv_create_ah, pd, attr);
	ah = vb_object_begin(sizeof(*ah), &class, &VB(pd, pd)->object);
	if (ah == NULL)
		return NULL;
	ah->ibv = (struct ibv_ah){.context = pd->context, .pd = pd};
	ret = vb_av_from_ibv(attr, &ah->av) ?:
		      vb_check_and_report(rove_ah_create(VB(pd, pd)->rove, &ah->av, ah->rove));
	return vb_object_end(&ah->object, &ah->ibv, ret);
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
	if (vb_lock_device() != 0)
		return -1;
	ret = vb_check(rove_av_from_grh(vb_process.device, grh, &av));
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

static int
leave(struct vb_object *object)
{
	return rove_qp_detach(VB(qp, object->ibv)->rove, &((struct membership *)object)->group);
}

static const struct vb_class membership_class = {.release = leave};

static struct vb_object *
find_membership(struct ibv_qp *qp, const union ibv_gid *gid)
{
	struct vb_object *object;

	if (vb_object_enter(&VB(qp, qp)->object) != 0)
		return NULL;
	LIST_FOREACH(object, &vb_context_of(qp->context)->objects, link)
		if (object->class == &membership_class && object->ibv == qp &&
		    memcmp(&((struct membership *)object)->group, gid, sizeof(*gid)) == 0)
			break;
	vb_unlock();
	errno = EINVAL;
	return object;
}

VB_EXPORT int
ibv_attach_mcast(struct ibv_qp *ibv, const union ibv_gid *gid, uint16_t lid)
{
	struct membership *membership;
	int ret;

	VB_FORWARD(ibv->context, ibv_attach_mcast, ibv, gid, lid);
	if (find_membership(ibv, gid) != NULL)
		return 0;
	membership = vb_object_begin(sizeof(*membership), &membership_class, &VB(qp, ibv)->object);
	if (membership == NULL)
		return errno;
	memcpy(&membership->group, gid, sizeof(*gid));
	ret = vb_check(rove_qp_attach(VB(qp, ibv)->rove, &membership->group));
	vb_object_end(&membership->object, ibv, ret);
	return ret;
}

VB_EXPORT int
ibv_detach_mcast(struct ibv_qp *ibv, const union ibv_gid *gid, uint16_t lid)
{
	struct vb_object *membership;

	VB_FORWARD(ibv->context, ibv_detach_mcast, ibv, gid, lid);
	membership = find_membership(ibv, gid);
	return membership != NULL ? vb_object_destroy(membership) :
				    vb_refuse(errno, "the QP is not attached to the group");
}
