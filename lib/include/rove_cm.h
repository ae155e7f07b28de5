/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * The connection manager: connects QPs by IP address and port, as rdma_cm does. Include <rove.h>.
 *
 * No call blocks. rove_poll() moves the messages, and rove_cm_poll() tells what came of them.
 *
 *     server: create, bind, listen; on CONNECT_REQUEST: attach, post receives, accept
 *     client: create, resolve, attach, post receives, connect
 *     both:   ESTABLISHED ... disconnect, DISCONNECTED, destroy
 */
#include <rove.h>

#ifndef ROVE_CM_H
#define ROVE_CM_H

/** A listener, or one end of one connection. To connect again, create another. */
struct rove_cm_id;
/** Keeps the events of some IDs apart from the device's, as a library needs for its own IDs. */
struct rove_cm_queue;

/** The values are those of rdma_cm. Each space has its own ports, apart from the kernel's. */
enum rove_cm_port_space {
	ROVE_CM_PS_TCP = 0x106,
	ROVE_CM_PS_UDP = 0x111,
	ROVE_CM_PS_IB = 0x13f,
};

struct rove_cm_id_attr {
	size_t size;
	/**
	 * With ROVE_QPT_UD, connecting only looks up the QP number and Q_Key behind a port. In XRC,
	 * the client is ROVE_QPT_XRC_SEND and the listener ROVE_QPT_XRC_RECV.
	 */
	uint32_t qp_type;
	uint32_t port_space; /**< By default TCP for RC, UDP for UD, and else IB. */
	void *context;	     /**< Comes back in events. A request starts with its listener's. */
	/** If set, takes the events of the ID, and those of a listener's requests. */
	struct rove_cm_queue *queue;
};

/** `attr` may be NULL. @return 0; -ENOSPC beyond 262,144 IDs on the device. Threads: control. */
int rove_cm_create(struct rove_device *device, const struct rove_cm_id_attr *attr,
		   struct rove_cm_id **id);

/**
 * Frees an ID in any state, with its events, and a listener with the requests not yet reported.
 * The peer is rejected or disconnected by later polls. An attached QP stays the program's.
 *
 * Threads: control.
 */
int rove_cm_destroy(struct rove_cm_id *id);

/** Threads: control. */
void rove_cm_set_context(struct rove_cm_id *id, void *context);

enum rove_cm_flags {
	/** IDs that all have this may bind one address and port, until one of them would listen. */
	ROVE_CM_REUSEADDR = 1 << 0,
	/** An IPv6 address leaves IPv4 to other IDs, and :: matches only IPv6. */
	ROVE_CM_AFONLY = 1 << 1,
	/** An IPv4 address counts for IPv6 too, and 0.0.0.0 matches both. */
	ROVE_CM_DUAL_STACK = 1 << 2,
	/**
	 * For programs written to Linux's rdma_cm, where that differs from this header:
	 * - A port that a wildcard has or wants gives -EADDRNOTAVAIL, and so does a lack of ports.
	 * - A request for a listener's port but another address or transport is rejected with 28.
	 * - The server's READ depths hold at both ends, even above the client's offer.
	 * - Any `qp_num` is taken, and an end may reject after it has connected or accepted.
	 * - An MRA from the peer adds up to 17 minutes to the timeout, and not 69 seconds.
	 * - Ending an ID that has accepted, and is not yet established, rejects the client.
	 * - A peer's disconnect is answered once the program disconnects too, or after 8.6 seconds.
	 * - Destroying the ID of an XRC target that is not attached does not disconnect the peer.
	 * - TIMEWAIT_EXIT comes one ACK timeout after the end, and not 8.6 seconds.
	 */
	ROVE_CM_LINUX = 1 << 3,
};

/**
 * Replaces the ID's set of enum rove_cm_flags, which starts empty. A request has its listener's.
 *
 * Threads: control.
 * @return 0; -EINVAL if the ID listens.
 */
int rove_cm_set_flags(struct rove_cm_id *id, uint32_t flags);

/**
 * Takes a port, or any free one for port 0. The address is one of the device's, 0.0.0.0 for all
 * of IPv4, or :: for all. Each address and port has one owner among the processes that share the
 * device.
 *
 * Threads: control.
 * @return 0; -EADDRINUSE; -EADDRNOTAVAIL if the device lacks the address.
 */
int rove_cm_bind(struct rove_cm_id *id, const struct sockaddr *address);

/**
 * Takes requests, on any free port if the ID is not bound. While `backlog` of them (0 means
 * 1,024) are neither accepted nor rejected, more are dropped, and their senders try again.
 *
 * Threads: control.
 */
int rove_cm_listen(struct rove_cm_id *id, uint32_t backlog);

/**
 * Names the peer, and finds the route and our own address. Later polls find the MAC address.
 *
 * Threads: control.
 * @return 0; -ENETUNREACH without a route.
 */
int rove_cm_resolve(struct rove_cm_id *id, const struct sockaddr *peer);

/**
 * Asks to be told when the resolved peer's MAC address, or its gateway's, is known: ADDR_RESOLVED,
 * or ADDR_ERROR after `timeout_ms`. The ID can then resolve again. Connecting need not wait for it.
 *
 * Threads: control.
 */
int rove_cm_resolve_mac(struct rove_cm_id *id, uint32_t timeout_ms);

/**
 * Lets the connection manager move a QP that is in RESET or INIT: now to INIT, so that receives
 * can be posted, then to RTS, and to ERR when the connection ends. A UD QP goes to RTS at once.
 * The QP and the ID may be destroyed in either order.
 *
 * Threads: control.
 */
int rove_cm_attach(struct rove_cm_id *id, struct rove_qp *qp);

/** The Q_Key that rdma_cm gives to UD QPs. */
#define ROVE_CM_QKEY 0x01234567u

/** What one end asks for. The members marked "client" mean nothing to rove_cm_accept(). */
struct rove_cm_param {
	size_t size;
	/** Up to 56 bytes to connect and 196 to accept; for UD, 180 and 136. */
	const void *private_data;
	uint32_t private_data_len;
	uint32_t qp_num;     /**< Of a QP that the program moves itself, if none is attached. */
	uint32_t timeout_ms; /**< How long each message is repeated. 0 means 15 seconds. */
	uint32_t path_mtu;   /**< Client. 0 means the route's. Only a Rove server lowers it. */
	/**
	 * For Enhanced Connection Establishment: 24 and 32 bits that the peer can query. If both
	 * are 0 and a QP is attached, Rove uses them to agree on ROVE_QP_SELECTIVE_RECOVERY.
	 */
	uint32_t ece_vendor_id;
	uint32_t ece_options;
	/** Which of the next five are given, as a set of enum rove_qp_attr_mask. */
	uint32_t mask;
	uint8_t max_rd_atomic;	    /**< The initiator depth. Else 16, or the client's offer. */
	uint8_t max_dest_rd_atomic; /**< The responder resources. The same default. */
	uint8_t timeout;	    /**< Of both QPs, or in an accept of its own. Else 16. */
	uint8_t retry_cnt;	    /**< Client; of both QPs. Else 7. */
	uint8_t rnr_retry;	    /**< Of the peer's QP. Else 7. */
	uint8_t traffic_class;	    /**< Client; of both directions. */
	uint8_t sl;		    /**< Client; of both directions. */
	uint8_t srq;		    /**< 1 tells the peer that `qp_num` has a shared queue. */
	/** Client, for RC. For this long, go on asking a peer that has no listener yet. */
	uint16_t listener_wait_ms;
	uint16_t reserved;
	uint32_t flow_label;   /**< Client; of both directions. It has 20 bits. */
	uint32_t flow_control; /**< 0 or 1, which the peer can query. Rove does not act on it. */
};

/**
 * Asks the resolved peer for a connection. `param` may be NULL. The outcome is ESTABLISHED, or
 * CONNECT_RESPONSE if no QP is attached; or else REJECTED, UNREACHABLE or CONNECT_ERROR.
 *
 * Threads: control.
 */
int rove_cm_connect(struct rove_cm_id *id, const struct rove_cm_param *param);

/**
 * Accepts a request. An attached QP can send at once. The outcome is ESTABLISHED, REJECTED or
 * UNREACHABLE; for UD there is none.
 *
 * Threads: control.
 * @return 0; -ECONNRESET if the client has given up meanwhile.
 */
int rove_cm_accept(struct rove_cm_id *id, const struct rove_cm_param *param);

/**
 * Rejects a request or a response, with up to 148 bytes (136 for UD). No event follows.
 * Threads: control.
 */
int rove_cm_reject(struct rove_cm_id *id, const void *private_data, uint32_t private_data_len);

/** The same with reason 35, for ECE options that the program does not support. Threads: control. */
int rove_cm_reject_ece(struct rove_cm_id *id, const void *private_data, uint32_t private_data_len);

/**
 * Fills `attr` and `mask` for rove_qp_modify(), for a QP that the program moves itself.
 * `attr->state` says where to: INIT at any time; RTR and RTS after a request or a response.
 *
 * Threads: control.
 */
int rove_cm_qp_attr(const struct rove_cm_id *id, struct rove_qp_attr *attr, uint32_t *mask);

/**
 * Says that a QP which the program moves itself is ready: on the client after CONNECT_RESPONSE,
 * or on the server if data has overtaken the client's last message. ESTABLISHED follows.
 *
 * Threads: control.
 * @return 0; -EISCONN if it is established already.
 */
int rove_cm_establish(struct rove_cm_id *id);

/**
 * Ends a connection or a handshake, and flushes the attached QP. DISCONNECTED follows, unless it
 * has ended already. An end that is told of the peer's disconnect need not call this.
 *
 * Threads: control.
 */
int rove_cm_disconnect(struct rove_cm_id *id);

/**
 * Watches an RC connection, whatever stack its peer runs, from now or from when it is established.
 * After `interval_ms` without a packet, Rove sends keepalives, which any responder acknowledges
 * and no program sees. 0 turns that off. The QP must be attached, or belong to the ID's worker.
 *
 * Each failure of a watched connection is then one DISCONNECTED event, which rove_cm_error()
 * explains. Its status is -ETIMEDOUT once the peer has been silent for two to four intervals, and
 * -ECONNABORTED if the QP has failed. So the program may ignore completions with errors.
 *
 * Threads: control.
 * @return 0; -EINVAL unless the ID is of type RC or XRC_SEND.
 */
int rove_cm_set_keepalive(struct rove_cm_id *id, uint32_t interval_ms);

/** The values are those of rdma_cm. */
enum rove_cm_event_type {
	ROVE_CM_EVENT_ADDR_RESOLVED = 0, /**< These two come only after rove_cm_resolve_mac(). */
	ROVE_CM_EVENT_ADDR_ERROR = 1,
	ROVE_CM_EVENT_CONNECT_REQUEST = 4, /**< Its ID is new, and the program must destroy it. */
	ROVE_CM_EVENT_CONNECT_RESPONSE = 5,
	ROVE_CM_EVENT_CONNECT_ERROR = 6, /**< The attached QP could not be moved. */
	ROVE_CM_EVENT_UNREACHABLE = 7,
	ROVE_CM_EVENT_REJECTED = 8,
	ROVE_CM_EVENT_ESTABLISHED = 9,
	ROVE_CM_EVENT_DISCONNECTED = 10,
	ROVE_CM_EVENT_TIMEWAIT_EXIT = 15, /**< No packet of the connection is under way any more. */
};

/** Says what has happened to which ID. rove_cm_query() gives the details. */
struct rove_cm_event {
	uint32_t type;	/**< enum rove_cm_event_type */
	int32_t status; /**< 0, or a negative errno that rove_cm_error() explains. */
	struct rove_cm_id *id;
	struct rove_cm_id *listener; /**< Of a CONNECT_REQUEST. */
	void *context;
};

/**
 * Takes the next event, and returns 1, or 0 if there is none. Events are never lost.
 * Threads: control.
 */
int rove_cm_poll(struct rove_device *device, struct rove_cm_event *event);

/**
 * A descriptor that is readable while there are events. It belongs to the device. Events are
 * made by rove_poll(), so the thread that runs the device sleeps on rove_device_fd().
 *
 * Threads: control.
 */
int rove_cm_fd(struct rove_device *device);

/** Creates a queue for the IDs of one worker to name in their attributes. Threads: any. */
int rove_cm_queue_create(struct rove_device *device, struct rove_cm_queue **queue);

/** @return 0; -EBUSY while the program has an ID that uses it. Threads: control. */
int rove_cm_queue_destroy(struct rove_cm_queue *queue);

/** As rove_cm_poll(), for the IDs of a queue. Threads: worker. */
int rove_cm_queue_poll(struct rove_cm_queue *queue, struct rove_cm_event *event);

struct rove_cm_info {
	size_t size;
	struct sockaddr_storage local, peer; /**< AF_UNSPEC while unknown. */
	struct rove_av av;		     /**< The path to the peer. */
	/**
	 * From the peer's request, response or rejection. `private_data_len` is the most that the
	 * message holds, and what the peer did not fill is zero.
	 */
	uint8_t private_data[200];
	uint32_t private_data_len;
	uint32_t reject_reason; /**< InfiniBand's code: 8 for no listener, 28 for a program's. */
	uint32_t path_mtu;
	/* The rest is what the peer has sent. */
	uint32_t qp_num;
	uint32_t qkey;
	uint32_t ece_vendor_id;
	uint32_t ece_options;
	uint8_t max_rd_atomic;	    /**< As seen from here: the peer's responder resources. */
	uint8_t max_dest_rd_atomic; /**< As seen from here: the peer's initiator depth. */
	uint8_t retry_cnt;
	uint8_t rnr_retry;
	uint8_t srq;
	uint8_t reserved[7];
	uint32_t flow_control;
	uint32_t timeout; /**< The ACK timeout that the request names, or that our accept does. */
};

/** Fills as much of `info` as its `size` says. Threads: control. */
int rove_cm_query(const struct rove_cm_id *id, struct rove_cm_info *info);

/**
 * One line on why the ID has failed, or NULL. It is also the text of rove_last_error().
 * Threads: control.
 */
const char *rove_cm_error(const struct rove_cm_id *id);

/**
 * Keeps a journal of the device's connections in the file `fd`, such as a memfd, so that another
 * process can end them if this one is killed. Rove peers notice a death by themselves, but Linux
 * and adapters wait to be told. Call it before the first connection. `fd` may be closed afterwards.
 *
 * Threads: control.
 * @return 0; -ENOTSUP on shm, loop, a guest, or a device with workers.
 */
int rove_cm_journal_start(struct rove_device *device, int fd);

/**
 * Disconnects or rejects all that the journal of a dead process holds, which takes half a second.
 * For a DPDK port or a tunnel it opens the device that `attr` names. Meanwhile rove_device_open()
 * of that device waits, in any process of the network namespace. `attr` may be NULL.
 *
 * Threads: any.
 * @return The number of connections; -EINVAL if the file is no journal.
 */
int rove_cm_journal_replay(int fd, const struct rove_device_attr *attr);

/** A few words for an enum rove_cm_event_type. Threads: any. */
const char *rove_cm_event_type_str(unsigned int type);

#endif
