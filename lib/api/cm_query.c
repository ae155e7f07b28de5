/* SPDX-License-Identifier: BSD-3-Clause */
/* Describes a connection ID, and says why it has failed. */

#include "api/sized.h"
#include "diag/error.h"
#include "worker/cm/manager.h"
#include "worker/control_call.h"

static int explain(const struct rove_cm_id *id);
RV_STUB_1(explain, const struct rove_cm_id *)

static void
write_address(struct sockaddr_storage *to, const struct in6_addr *address, uint16_t port,
	      int ifindex)
{
	struct sockaddr_in ipv4 = {AF_INET, htons(port), {address->s6_addr32[3]}, {0}};
	struct sockaddr_in6 ipv6 = {AF_INET6, htons(port), 0, *address,
				    IN6_IS_ADDR_LINKLOCAL(address) ? ifindex : 0};

	if (rv_is_ipv6(address))
		memcpy(to, &ipv6, sizeof(ipv6));
	else
		memcpy(to, &ipv4, sizeof(ipv4));
}

int
rove_cm_query(const struct rove_cm_id *id, struct rove_cm_info *result)
{
	RV_CONTROL_CALL(rv_manager_of(id)->worker, rove_cm_query, id, result);
	const struct rv_cm_message *ours = &id->base.ours, *theirs = &id->base.theirs;
	const struct rv_host *host = &rv_manager_of(id)->worker->host;
	int ifindex = host->interface.ifindex;
	struct rove_cm_info info = {
		.private_data_len = theirs->private_len,
		.reject_reason = theirs->reason,
		.qp_num = id->base.peer_qpn,
		.qkey = theirs->qkey,
		.ece_vendor_id = theirs->vendor,
		.ece_options = theirs->options,
		.max_rd_atomic = theirs->responder_resources,
		.max_dest_rd_atomic = theirs->initiator_depth,
		.retry_cnt = theirs->retry_count,
		.rnr_retry = theirs->rnr_retry_count,
		.srq = theirs->srq,
		.flow_control = theirs->flow_control,
		.timeout = ours->ack_timeout,
	};

	RTE_BUILD_BUG_ON(sizeof(info.private_data) < sizeof(theirs->private_data));
	memcpy(info.private_data, theirs->private_data, theirs->private_len);
	if (ours->source_port != 0)
		write_address(&info.local, &ours->source, ours->source_port, ifindex);
	if (id->resolved || id->base.passive) {
		write_address(&info.peer, &ours->destination, id->base.peer_port, ifindex);
		rv_manager_av(id, &info.av);
		info.av.hop_limit = id->route.hop.hop_limit;
		if (ours->mtu != 0)
			info.path_mtu = RV_CM_MTU_UNIT << ours->mtu;
		else if (id->route.host != NULL)
			info.path_mtu = rv_route_path_mtu(&id->route);
		else
			info.path_mtu = rv_host_path_mtu(host, id->path.ipv6);
	}
	return rv_sized_write(result, &info, sizeof(info), "rove_cm_info");
}

int
rove_cm_qp_attr(const struct rove_cm_id *id, struct rove_qp_attr *theirs, uint32_t *mask)
{
	RV_CONTROL_CALL(rv_manager_of(id)->worker, rove_cm_qp_attr, id, theirs, mask);
	struct rove_qp_attr attr;
	int ret = RV_READ_ATTR(&attr, theirs, "rove_qp_attr");

	if (ret < 0)
		return ret;
	if (attr.state < ROVE_QPS_INIT || attr.state > ROVE_QPS_RTS)
		return rv_fail(EINVAL,
			       "the connection manager has attributes for INIT, RTR and RTS");
	if (attr.state != ROVE_QPS_INIT && !id->base.datagram && id->base.ours.receiver == 0)
		return rv_fail(EINVAL, "RTR and RTS must wait for the peer's request or response");
	ret = rv_manager_qp_attr(id, &attr);
	if (ret < 0)
		return ret;
	*mask = ret;
	return rv_sized_write(theirs, &attr, sizeof(attr), "rove_qp_attr");
}

static void
explain_rejection(uint32_t reason)
{
	static const char *const words[] = {
		[RV_REJ_NO_RESOURCES] = "it could not set its QP up",
		[RV_REJ_TIMEOUT] = "it gave up waiting for our answer",
		[RV_REJ_UNSUPPORTED] = "it does not support the request",
		[RV_REJ_INVALID_ID] = "it has ended or forgotten the connection",
		[RV_REJ_NO_LISTENER] = "nobody listens there: start the server, or check the port",
		[RV_REJ_INVALID_TRANSPORT] = "it does not support the transport",
		[RV_REJ_STALE] = "it had an old connection to this QP number: try again",
		[RV_REJ_INVALID_GID] = "it sees other addresses than we sent, as behind NAT",
		[RV_REJ_INVALID_MTU] = "it cannot take the path MTU: ask for a smaller one",
		[RV_REJ_CONSUMER] = "its program refused it",
		[RV_REJ_VENDOR_OPTION] = "its program does not support our ECE options",
	};

	if (reason < RTE_DIM(words) && words[reason] != NULL)
		rv_explain("rejected the connection: %s", words[reason]);
	else
		rv_explain("rejected the connection with InfiniBand's reason %u", reason);
}

static void
explain_silence(const struct rove_cm_id *id)
{
	struct rv_link *link = rv_manager_of(id)->worker->link;
	bool remote = id->path.own_slot == RV_SLOTS && link->diagnose != NULL;
	const char *known = remote ? link->diagnose(link, RV_MAD_QPN) : NULL;

	if (rv_route_explain(&id->route))
		rv_explain("cannot be reached: %s", rove_last_error());
	else if (known != NULL && !id->base.extended)
		rv_explain("does not answer: %s", known);
	else if (id->base.extended)
		rv_explain("has our message, but its program does not answer");
	else if (id->base.ours.receiver == 0)
		rv_explain(
			"does not answer: check that it has RoCEv2 or polls Rove, that no firewall drops UDP port 4791, and that there is no NAT between the hosts; 'rove doctor %s' tells which",
			rv_address_text(&id->base.ours.destination));
	else
		rv_explain("has stopped answering: it has ended, or the path to it is down");
}

static void
explain_qp_error(const struct rove_cm_id *id)
{
	const struct rove_qp *qp = rv_worker_find(rv_manager_of(id)->worker, id->base.own_qpn);
	const char *cause = qp != NULL ? rove_qp_error(qp) : NULL;

	rv_explain("is disconnected, since the QP has failed: %s",
		   cause ?: "the cause was lost when the QP was reset or destroyed");
}

/* Fails if the ID has failed, since a control call brings its error text back only on failure. */
static int
explain(const struct rove_cm_id *id)
{
	RV_CONTROL_CALL(rv_manager_of(id)->worker, explain, id);
	int status = id->base.status;

	if (status == 0)
		return 0;
	if (id->base.state == RV_CM_IDLE)
		return rv_fail(
			EIO,
			"%s cannot be reached: it, or its gateway, does not answer ARP or neighbour discovery; check the address, the VLAN and the cable",
			rv_address_text(&id->base.theirs.source));
	if (status == -ETIMEDOUT || status == -EHOSTUNREACH)
		explain_silence(id);
	else if (status == -ECONNABORTED)
		explain_qp_error(id);
	else if (status == -EPIPE)
		rv_explain("has ended without disconnecting: it was killed, or has crashed");
	else if (status == -ESTALE)
		rv_explain(
			"has used one QP number for two connections, as after a restart: connect again");
	else if (status == -ECONNRESET && id->base.theirs.reason == 0)
		rv_explain("disconnected during the handshake");
	else if (status == -ECONNRESET || status == -ECONNREFUSED)
		explain_rejection(id->base.theirs.reason);
	else
		rv_explain(
			"accepted, but the attached QP is gone or could not go from INIT to RTS: %s",
			strerror(-status));
	rv_explain("%s port %u %s", rv_address_text(&id->base.ours.destination), id->base.peer_port,
		   rove_last_error());
	return -EIO;
}

const char *
rove_cm_error(const struct rove_cm_id *id)
{
	return explain(id) < 0 ? rove_last_error() : NULL;
}

const char *
rove_cm_event_type_str(unsigned int type)
{
	static const char *const words[] = {
		[ROVE_CM_EVENT_ADDR_RESOLVED] = "address resolved",
		[ROVE_CM_EVENT_ADDR_ERROR] = "address error",
		[ROVE_CM_EVENT_CONNECT_REQUEST] = "connect request",
		[ROVE_CM_EVENT_CONNECT_RESPONSE] = "connect response",
		[ROVE_CM_EVENT_CONNECT_ERROR] = "connect error",
		[ROVE_CM_EVENT_UNREACHABLE] = "unreachable",
		[ROVE_CM_EVENT_REJECTED] = "rejected",
		[ROVE_CM_EVENT_ESTABLISHED] = "established",
		[ROVE_CM_EVENT_DISCONNECTED] = "disconnected",
		[ROVE_CM_EVENT_TIMEWAIT_EXIT] = "time-wait over",
	};

	return type < RTE_DIM(words) && words[type] != NULL ? words[type] : "unknown event";
}
