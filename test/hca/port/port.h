/* SPDX-License-Identifier: BSD-3-Clause */
/* The state of each adapter that all processes of a run share: settings, counters and frames. */
#ifndef HCA_PORT_PORT_H
#define HCA_PORT_PORT_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define PORT_COUNT 2
#define PORT_DIRECTORY_VARIABLE "HCA_MODEL_DIR"
#define PORT_IBDEV_PREFIX "mlx5_"
#define PORT_NETDEV_PREFIX "hca"
#define PORT_BOND_PREFIX "hcabond"
#define PORT_MAX_MTU 9978
#define PORT_MAX_FRAME 10240
#define PORT_CLOCK_KHZ 156250
#define PORT_PCI_VENDOR 0x15b3
#define PORT_PCI_CONNECTX_6DX 0x101d
#define PORT_PCI_ADDRESS "0000:c6:00.%d"
#define PORT_BOARD "MT_0000000359"
#define PORT_FIRMWARE_MAJOR 22
#define PORT_FIRMWARE_MINOR 39
#define PORT_FIRMWARE_PATCH 1002

#define NS_PER_MS 1000000ULL
#define NS_PER_S 1000000000ULL

enum port_value {
	SET_LINK,
	SET_UP,
	SET_SPEED,
	SET_MTU,
	SET_REMOVED,
	SET_TX_ERROR,
	SET_RX_ERROR,
	SET_FAIL_CREATE,
	SET_HOLD,
	SET_INSTANT_STEERING,
	SET_STRICT,
	SET_LEAK_CHECK,
	SET_RX_WAIT_MS,
	SET_DOORBELL_WAIT_MS,
	SET_CAP_NET_RAW,
	SET_CAP_NET_ADMIN,
	SET_CAP_SYS_RAWIO,
	SET_ROCE,
	SET_SWITCHDEV,
	SET_DEVX,
	SET_MIN_INLINE,
	SET_EMPW,
	SET_CQE_COMPRESSION,
	SET_BLUEFLAME,
	SET_TSO,
	SET_SW_PARSER,
	SET_STRIDING_RQ,
	SET_RX_PAUSE,
	SET_TX_PAUSE,
	SET_DEVICE_MEMORY,
	SET_ENCAP_ICM_LOG_SIZE,
	SET_MAX_FW_REFORMATS,
	SET_PCI_DEVICE,
	SET_SW_STEERING,
	SET_STEERING_FORMAT,
	SET_LOG_MAX_RQT_SIZE,
	SET_INFINIBAND,
	SET_VIRTUAL_FUNCTION,
	SET_BONDED,
	SET_ESWITCH_ENCAP,
	SET_ESWITCH_METADATA,
	SET_OLD_KERNEL,

	/* How much exists now. */
	COUNT_OBJECTS,
	COUNT_RULES,
	COUNT_ENCAP_ICM_BYTES,
	COUNT_FW_REFORMATS,

	/* How often something has happened. */
	COUNT_VIOLATIONS,
	COUNT_COMMANDS,
	COUNT_MR_REGISTRATIONS,
	COUNT_MR_RELAXED,
	COUNT_TX_DOORBELLS,
	COUNT_TX_BLUEFLAME,
	COUNT_TX_WQES,
	COUNT_TX_EMPW_WQES,
	COUNT_TX_INLINE_PACKETS,
	COUNT_TX_CQES,
	COUNT_TX_PACKETS,
	COUNT_TX_BYTES,
	COUNT_TX_DROPPED,
	COUNT_RX_WIRE_PACKETS,
	COUNT_RX_WIRE_BYTES,
	COUNT_RX_PACKETS,
	COUNT_RX_BYTES,
	COUNT_RX_COMPRESSED,
	COUNT_RX_OUT_OF_BUFFER,
	COUNT_RX_QUEUE_DOWN,
	COUNT_RX_OVERSIZE,
	COUNT_RX_TO_KERNEL,
	COUNT_RX_ROCE,
	COUNT_TX_TSO_WQES,
	COUNT_RX_FILLERS,
	COUNT_RX_CRC_ERRORS,
	COUNT_RX_UNICAST_PACKETS,
	COUNT_RX_UNICAST_BYTES,
	COUNT_RX_MULTICAST_PACKETS,
	COUNT_RX_MULTICAST_BYTES,
	COUNT_RX_BROADCAST_PACKETS,
	COUNT_RX_BROADCAST_BYTES,
	COUNT_TX_UNICAST_PACKETS,
	COUNT_TX_UNICAST_BYTES,
	COUNT_TX_MULTICAST_PACKETS,
	COUNT_TX_MULTICAST_BYTES,
	COUNT_TX_BROADCAST_PACKETS,
	COUNT_TX_BROADCAST_BYTES,
	COUNT_CQ_EVENTS,
	COUNT_ERROR_CQES,
	COUNT_TO_OTHER_VPORT,
	COUNT_STEERING_DROPS,
	COUNT_STEERING_SYNCS,
	COUNT_STES_WALKED,
	COUNT_ICM_WRITES,
	COUNT_ENCAP_ICM_ALLOCATIONS,
	COUNT_ENCAP_FROM_ICM,
	COUNT_ENCAP_FROM_FW,
	COUNT_DECAPS,
	PORT_VALUES
};

#define RING_SLOTS 512
#define RING_READERS 16

/* Where a frame entered the adapter. */
enum origin {
	FROM_CABLE,
	FROM_OTHER_VPORT,
	FROM_OWN_VPORT,
	FROM_SWITCH, /* The switch has already passed it to the adapter's own vport. */
};

struct ring_slot {
	uint32_t len;
	enum origin origin;
	atomic_int readers_left;
	atomic_bool taken;
	uint8_t frame[PORT_MAX_FRAME];
};

/* Every reader sees every frame, since each process steers with its own rules. */
struct ring {
	_Atomic uint64_t written;
	struct {
		_Atomic pid_t pid;
		_Atomic uint64_t read;
	} readers[RING_READERS];
	struct ring_slot slots[RING_SLOTS];
};

struct port {
	int index;
	bool on_tap;
	_Atomic uint64_t values[PORT_VALUES];
	/* A link starts up, so it is down while this is odd. Counting loses no short flap. */
	atomic_uint link_changes;
	struct ring inbox;
	struct ring to_tap;
};

struct world {
	pthread_mutex_t lock;
	atomic_uint activity;
	atomic_uint sleepers;
	atomic_bool failed;
	bool capturing;
	char last_violation[256];
	struct port ports[PORT_COUNT];
};

/* Makes the state in the run's directory. Returns 0 or a negative errno. */
int world_create(void);
struct world *world_get(void);
void world_lock(void);
void world_unlock(void);
/* Writes the path of a file in the run's directory into a buffer of PATH_MAX bytes. */
void world_path(char *path, const char *format, ...) __attribute__((format(printf, 2, 3)));
uint64_t world_now_ns(void);
/* Sleeps unless world_wake() was called since `activity` was read. */
void world_sleep(unsigned int activity, uint64_t ns);
void world_wake(void);

struct port *port_get(int index);
/* The index in a name such as "mlx5_1", or -1. */
int port_index_in(const char *name, const char *prefix);
const char *port_value_name(enum port_value value);
/* An unknown name ends the process. */
enum port_value port_value_by_name(const char *name);
void port_set(struct port *port, enum port_value value, uint64_t to);
void port_mac(const struct port *port, uint8_t *mac);
uint64_t port_guid(const struct port *port);
/* The character device that stands in for the adapter's. libibverbs tells them apart by number. */
const char *port_node(const struct port *port);
/* Brings the counter files in sysfs up to date. */
void port_publish_counters(const struct port *port);

/* Reports a broken rule. Returns only if the port is not strict. */
void violation(struct port *port, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Ends the process for a fault of the model or of its caller. */
_Noreturn void model_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

static inline uint64_t
port_read(const struct port *port, enum port_value value)
{
	return port->values[value];
}

static inline void
port_add(struct port *port, enum port_value value, int64_t n)
{
	atomic_fetch_add(&port->values[value], n);
}

/* Consumes a setting that acts once. */
static inline uint64_t
port_take(struct port *port, enum port_value value)
{
	return port->values[value] ? atomic_exchange(&port->values[value], 0) : 0;
}

/*
 * In switchdev mode the verbs device has a port for each vport of the switch: the function's own,
 * which has no representor, the VF's, and last the uplink. Otherwise it has one.
 */
enum {
	VERBS_PORT_OF_VF = 2,
	VERBS_PORT_OF_UPLINK
};

static inline unsigned int
port_uplink(const struct port *port)
{
	return port_read(port, SET_SWITCHDEV) ? VERBS_PORT_OF_UPLINK : 1;
}

static inline bool
port_has_number(const struct port *port, uint64_t number)
{
	return number >= 1 && number <= port_uplink(port);
}

/* The kernel gives a device of representors no RoCE, whatever the adapter could do. */
static inline bool
port_does_roce(const struct port *port)
{
	return port_read(port, SET_ROCE) && !port_read(port, SET_SWITCHDEV);
}

static inline bool
port_link_is_up(const struct port *port)
{
	return port->link_changes % 2 == 0;
}

static inline uint64_t
port_clock_at(uint64_t ns)
{
	return (unsigned __int128)ns * PORT_CLOCK_KHZ / NS_PER_MS;
}

#endif
