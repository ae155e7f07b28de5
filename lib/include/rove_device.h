/* SPDX-License-Identifier: BSD-3-Clause */
/** Devices and the poll loop. Include <rove.h>. */
#include <rove.h>

#ifndef ROVE_DEVICE_H
#define ROVE_DEVICE_H

struct rove_device;
struct rove_guest_attr;

enum rove_device_flags {
	/**
	 * Stamp completions with the adapter's clock, if the port has one: each gets the time at
	 * which the packet that caused it arrived. A poll then receives only one packet.
	 */
	ROVE_DEVICE_ADAPTER_CLOCK = 1 << 0,
	/**
	 * Neither start nor use the EAL, and so have no hugepages and no telemetry. "shm" and
	 * kernel interfaces can do without it; any other device is refused with -ENOTSUP.
	 */
	ROVE_DEVICE_NO_EAL = 1 << 1,
	/**
	 * With ROVE_DEVICE_NO_EAL: start a thread that serves telemetry in the EAL's place, so that
	 * `rove stat` sees the process. It sleeps unless it is asked, and lasts until the process
	 * ends.
	 */
	ROVE_DEVICE_OWN_TELEMETRY = 1 << 2,
	/**
	 * Start a thread that revokes registered pages when they are unmapped by a call that
	 * bypasses glibc, as those of Go's package syscall do. It sleeps otherwise, and lasts until
	 * the process ends. Where the system forbids userfaultfd, the flag protects only shared
	 * memory, and starts no thread.
	 */
	ROVE_DEVICE_WATCH_UNMAPPING = 1 << 3,
};

struct rove_device_attr {
	size_t size;
	/** Such as "shm" or "eth0,loss=0.01". NULL means $ROVE_DEVICE, or else "shm". */
	const char *spec;
	/** Arguments that add to or override Rove's choice, if this call starts the EAL. */
	const char *eal_args;
	/**
	 * Lcores to start, each pinned to a CPU, if this call starts the EAL. With 0 the calling
	 * thread is the only lcore, and keeps its CPU affinity.
	 */
	uint32_t lcores;
	uint32_t flags; /**< A set of enum rove_device_flags. */
	/** For the spec "guest", and for no other. See <rove_guest.h>. */
	const struct rove_guest_attr *guest;
	/** Up to ROVE_MAX_WORKERS. 0 means one worker, which one thread at a time may use. */
	uint32_t workers;
	uint32_t reserved;
};

/**
 * Opens a device, and first starts the EAL if the program has not. `attr` may be NULL.
 * Opening "loop" twice gives its two ends, and a third time begins another pair.
 *
 * Threads: any.
 * @return 0; -EINVAL for a wrong spec; -ENODEV if there is no such interface or port.
 */
int rove_device_open(const struct rove_device_attr *attr, struct rove_device **device);

/**
 * Gives a device that can only be queried: it has attributes, GIDs and events, which follow the
 * port while it is polled, but can have no objects. This neither starts the EAL nor takes the
 * port, and needs no privilege. The port may be down, or have no address. Close it as any other.
 *
 * Its `clock_hz` and `hugepages` are 0. Of a "port:", only what the spec says is known.
 *
 * Threads: any.
 * @param spec As in struct rove_device_attr.
 * @return As rove_device_open().
 */
int rove_device_inspect(const char *spec, struct rove_device **device);

struct rove_device_name {
	char spec[80];
};

/**
 * Copies up to `max` names of this machine's devices, and returns how many there are. It does not
 * start the EAL, and so lists no "port:".
 *
 * Threads: any.
 */
int rove_device_list(struct rove_device_name *names, unsigned int max);

/**
 * Names the device for an address: "shm" for 127.0.0.1 and ::1, else the kernel interface that has
 * the address or leads to it. rove_device_select_gid() then gives the GID.
 *
 * Threads: any.
 * @return 0; -ENETUNREACH without a route.
 */
int rove_device_find(const struct in6_addr *peer, struct rove_device_name *name);

/**
 * Closes a device.
 *
 * Threads: any.
 * @return 0; -EBUSY while it has protection domains, completion queues, connection IDs or device
 * memory. Any other error means that the capture file is incomplete; the device is still closed.
 */
int rove_device_close(struct rove_device *device);

/** DOWN and ACTIVE have the values of verbs. */
enum rove_port_state {
	ROVE_PORT_UNKNOWN = 0,
	ROVE_PORT_DOWN = 1,
	ROVE_PORT_ACTIVE = 4,
	ROVE_PORT_REMOVED = 16,
};

/** One word for an enum rove_port_state. Threads: any. */
const char *rove_port_state_str(unsigned int state);

struct rove_device_info {
	size_t size;
	const char *name;  /**< The spec without its options. Lives as long as the device. */
	const char *icrc;  /**< The ICRC code chosen for this CPU. */
	uint64_t clock_hz; /**< The rate of completion timestamps. */
	uint32_t max_path_mtu;
	uint32_t gid_count; /**< One more than the highest index in use. */
	int32_t numa_node;  /**< -1 if the port has none. */
	uint32_t hugepages; /**< 1 if memory comes from hugepages. */
	uint32_t max_qp;
	uint32_t max_mr;
	uint32_t max_qp_wr;
	uint32_t max_sge;
	uint32_t max_inline_data;
	uint32_t max_cqe;
	uint64_t max_msg_size;
	uint32_t max_qp_rd_atom;
	uint32_t max_mw;
	uint32_t max_ah;
	uint32_t max_mcast_grp;
	uint32_t max_mcast_qp_attach;
	uint32_t max_dm_size; /**< Bytes of device memory; 0 if the port has none. */
	uint32_t max_gid;     /**< The most that `gid_count` can become. */
	uint8_t node_guid[8]; /**< The MAC address as a modified EUI-64. */
	uint8_t mac[6];
	uint16_t vlan;	     /**< 0 if frames are not tagged by Rove. */
	uint32_t mtu;	     /**< Ethernet's. */
	uint32_t port_state; /**< enum rove_port_state */
	uint32_t speed_mbps; /**< The effective speed; 0 if the port is down or has none. */
	uint32_t lanes;	     /**< An adapter's own, or else those usual at that speed. */
	char driver[32];     /**< Empty if there is none, as is `firmware`. */
	char firmware[60];
};

/** Fills as much of `info` as its `size` says. Threads: control. */
int rove_device_query(const struct rove_device *device, struct rove_device_info *info);

/**
 * Gives one of the device's addresses. A GID is an IPv6 address, or an IPv4-mapped one. It keeps
 * its index for as long as the interface has it.
 *
 * Threads: control.
 * @return 0; -EINVAL from `gid_count` on; -ENODATA if the address at this index has gone.
 */
int rove_device_gid(const struct rove_device *device, uint32_t index, struct in6_addr *gid);

/**
 * The index of the GID that best suits `peer`. It is of the other family if none suits.
 * Threads: control.
 */
uint32_t rove_device_select_gid(const struct rove_device *device, const struct in6_addr *peer);

/**
 * Gives a further address to a port whose addresses come from ip=, and announces it to the
 * neighbours. `prefix_len` counts as in ip=: up to 32 for IPv4. This and
 * rove_device_delete_gid() raise ROVE_EVENT_GID_CHANGE.
 *
 * Threads: control.
 * @return The lowest free index, which it now has; -EEXIST; -ENOSPC beyond max_gid; -EPERM if the
 * addresses are the kernel's, or fixed.
 */
int rove_device_add_gid(struct rove_device *device, const struct in6_addr *gid,
			uint32_t prefix_len);

/**
 * Stops answering for an address. QPs and address handles that have it go on sending from it.
 * Threads: control.
 */
int rove_device_delete_gid(struct rove_device *device, uint32_t index);

struct rove_counter {
	const char *name;
	uint64_t value;
};

/**
 * Copies up to `max` counters, and returns how many the device has. Look them up by name.
 * Threads: control.
 */
unsigned int rove_device_counters(const struct rove_device *device, struct rove_counter *counters,
				  unsigned int max);

/**
 * Runs one poll iteration: receive a burst, execute, complete, fire timers, transmit.
 * It never blocks.
 *
 * Threads: worker.
 * @return 0 if the iteration was idle; else about the number of packets received and sent.
 */
unsigned int rove_poll(struct rove_device *device);

/**
 * Does only the transmitting of a poll iteration. That sends the requests of rove_queue_send(), and
 * the acknowledgements that ROVE_QP_REPLY_FIRST has held back.
 *
 * Threads: worker.
 */
void rove_flush(struct rove_device *device);

/**
 * A descriptor to sleep on between polls. After rove_device_arm() it becomes readable when the
 * device needs rove_poll(). It belongs to the device: poll it, but neither read nor close it.
 *
 * Threads: control.
 */
int rove_device_fd(struct rove_device *device);

/**
 * Prepares to sleep on rove_device_fd(). Call it before each sleep, after the last post.
 * It polls once, so that nothing that arrived meanwhile is missed.
 *
 * Threads: worker.
 * @return 0 if the caller may sleep; 1 if that poll did work, so look for completions first.
 */
int rove_device_arm(struct rove_device *device);

#endif
