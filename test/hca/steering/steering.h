/* SPDX-License-Identifier: BSD-3-Clause */
/* Decides where packets go: first by the kernel's root rules, then by the STEs in ICM. */
#ifndef HCA_STEERING_STEERING_H
#define HCA_STEERING_STEERING_H

#include "kernel/context.h"
#include "steering/match.h"

/* The adapter's ICM addresses. A walk ends at any that is below the STEs. */
#define ICM_DROP 0x01000000ULL
#define ICM_ALLOW 0x01000040ULL
#define ICM_UPLINK 0x01000080ULL
#define ICM_OWN_VPORT 0x010000c0ULL
#define ICM_OTHER_VPORT 0x01000100ULL
#define ICM_QPS 0x02000000ULL	   /* One line for each QP number. */
#define ICM_FIRMWARE 0x03000000ULL /* And one for each of its tables and samplers. */
#define ICM_STEERING 0x40000000ULL
#define ICM_MODIFY 0x80000000ULL
#define ICM_PATTERN 0x90000000ULL
/* A header's pointer counts lines from the base. The lowest are the firmware's object numbers. */
#define ICM_ENCAP_SOFTWARE 0xc0000000ULL
#define ICM_ENCAP_BASE (ICM_ENCAP_SOFTWARE - (uint64_t)OBJECT_LIMIT * ICM_LINE)
#define ICM_LINE 64
#define ICM_STEERING_LOG_SIZE 27
#define ICM_MODIFY_LOG_SIZE 20

/* The switch has three ports: the uplink, the adapter's own vport, and that of one VF. */
#define VPORT_OWN 0
#define VPORT_OTHER 1
#define VPORT_UPLINK 0xffff
#define GVMI_OWN 1
#define GVMI_OTHER 2
#define REG_C0_MASK 0xffff0000
#define REG_C0_OWN_VPORT 0x00020000
#define REG_C0_OTHER_VPORT 0x00030000
#define REG_C0_UPLINK 0x00010000

#define MAX_ENCAP_LEN 128
/* A counter's number is that of its object, followed by this many bits of offset. */
#define COUNTER_OFFSET_BITS 8

/* As the uverbs ABI numbers them. */
enum domain {
	DOMAIN_RX,
	DOMAIN_TX,
	DOMAIN_FDB,
	DOMAINS
};

/* Root rules are tried in this order, after the 16 priorities that a program can name. */
enum {
	PRIORITY_MULTICAST = 16,
	PRIORITY_LEFTOVERS
};

struct counters {
	struct object object;
	uint32_t count;
	struct counter {
		uint64_t packets, bytes;
	} each[];
};

/* A header in firmware, or a root rule's way of removing or rewriting one. */
struct reformat {
	struct object object;
	enum {
		REFORMAT_DECAP_L2,
		REFORMAT_ENCAP_L2,
		REFORMAT_DECAP_L3,
		REFORMAT_ENCAP_L3,
		REFORMAT_REWRITE, /* `header` holds the list of actions. */
	} type;
	enum domain domain;
	size_t len;
	uint8_t header[MAX_ENCAP_LEN];
};

/* The addresses of a table's first STEs, or its own address if the firmware keeps it. */
struct flow_table {
	struct object object;
	enum domain domain;
	uint64_t root, root_from_vports;
	const struct flow_entry *entry;
};

/* The entry of a firmware table, which sends every packet to each of these ICM addresses. */
struct flow_entry {
	struct object object;
	struct flow_table *table;
	struct counter *counter;
	uint32_t tag;
	unsigned int count;
	uint64_t addresses[16];
};

struct sampler {
	struct object object;
	uint32_t ratio, seen;
	const struct flow_table *for_samples, *for_all;
};

struct rule {
	struct object object;
	LIST_ENTRY(rule) link;
	enum domain domain;
	unsigned int priority;
	struct match mask, value;
	/* With none of these three, a packet goes where it would have without any rule. */
	bool drops;
	const struct object *qp;
	const struct flow_table *table;
	uint32_t tag;
	struct counter *counter;
	const struct reformat *reformat, *rewrite;
};

struct destinations {
	unsigned int count;
	uint32_t qps[16];
};

/* One packet's way through one domain. */
struct journey {
	struct port *port;
	enum domain domain;
	struct packet *packet;
	struct match fields;
	struct destinations *destinations;
};

enum fate {
	FATE_DEFAULT, /* No rule wanted the packet, or one let it pass. */
	FATE_DROP,
	FATE_QPS,
	FATE_UPLINK,
	FATE_OWN_VPORT,
	FATE_OTHER_VPORT,
};

/* pipeline.c */
void steer_sent(struct port *port, struct packet *packet);
/* Returns false if this process has no rule for the packet. */
bool steer_received(struct port *port, struct packet *packet, struct destinations *destinations);
/* Parses the packet anew, after its headers have changed. */
void journey_reparse(struct journey *journey);
enum fate journey_to_qp(struct journey *journey, uint32_t number);

/* root.c */
/* Installs a rule that object_create() made. Returns 0 or a negative errno. */
int root_add(struct rule *rule);
bool root_has_rules(const struct port *port, enum domain domain);
enum fate root_steer(struct journey *journey);
void root_forget(void);

/* firmware.c */
enum fate firmware_steer(struct journey *journey, uint32_t number);

/* ste.c */
enum fate ste_walk(struct journey *journey, uint64_t address);

/* ste_action.c. Runs the actions in `len` bytes, and returns false if the packet is lost. */
bool ste_run_actions(struct journey *journey, const uint8_t *actions, size_t len);

static inline void
counter_add(struct counter *counter, const struct packet *packet)
{
	counter->packets++;
	counter->bytes += packet->len;
}

#endif
