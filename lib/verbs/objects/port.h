/* SPDX-License-Identifier: BSD-3-Clause */
/* rove0's one port, as verbs and sysfs describe it. */
#ifndef RV_VERBS_OBJECTS_PORT_H
#define RV_VERBS_OBJECTS_PORT_H

#include <net/if.h>
#include <stdbool.h>

#include <infiniband/verbs.h>

#include <rove.h>

#define VB_MAX_GIDS 64
#define VB_DEFAULT_PKEY 0xffff
/* For a port that has no speed, such as shm. */
#define VB_NOMINAL_MBPS 100000

struct vb_port {
	struct rove_device_info info;
	struct ibv_port_attr attr;
	__be64 guid;
	struct in6_addr gids[VB_MAX_GIDS]; /* zeros where there is none */
	char netdev[IF_NAMESIZE];	   /* empty for a DPDK port */
	unsigned int ifindex;
};

/* Takes the lock, and returns 0 or an errno. */
int vb_port_read(uint32_t number, struct vb_port *port);
/* These need the lock, and the description lasts while it is held. */
const struct vb_port *vb_port_describe(void);
int vb_av_from_ibv(const struct ibv_ah_attr *from, struct rove_av *to);

void vb_av_to_ibv(const struct rove_av *from, struct ibv_ah_attr *to);
/* Tells the user what is wrong and which GIDs there are, and returns EINVAL. */
int vb_advise_gid(const struct vb_port *port, const char *trouble);

/* lid.c. vb_lid_resolve() sets the two GIDs, and returns false if it cannot tell the peer's. */
uint16_t vb_lid_of(const struct vb_port *port);
bool vb_lid_resolve(const struct vb_port *port, uint16_t lid, struct rove_av *av);
uint32_t vb_lid_mtu(const struct vb_port *port, uint16_t lid);

static inline enum ibv_mtu
vb_mtu_code(uint32_t bytes)
{
	return bytes >= 256 ? IBV_MTU_256 + __builtin_ctz(bytes / 256) : 0;
}
bool vb_is_multicast(const struct in6_addr *gid);

#endif
