/* SPDX-License-Identifier: BSD-3-Clause */
/* Turns what the API says of a device into JSON. */

#include <arpa/inet.h>

#include "stat/stat.h"

static json_t *
describe_gids(const struct rove_device *device, uint32_t count)
{
	json_t *gids = json_array();

	for (uint32_t i = 0; i < count; i++) {
		char text[INET6_ADDRSTRLEN] = "";
		struct in6_addr gid;

		if (rove_device_gid(device, i, &gid) == 0 && IN6_IS_ADDR_V4MAPPED(&gid))
			inet_ntop(AF_INET, &gid.s6_addr32[3], text, sizeof(text));
		else if (rove_device_gid(device, i, &gid) == 0)
			inet_ntop(AF_INET6, &gid, text, sizeof(text));
		json_array_append_new(gids, json_string(text));
	}
	return gids;
}

#define PUT_TEXT(object, member) json_object_set_new(object, #member, report_string(info->member))
#define PUT_NUMBER(object, member) json_object_set_new(object, #member, json_integer(info->member))

static json_t *
describe_limits(const struct rove_device_info *info)
{
	json_t *limits = json_object();

	PUT_NUMBER(limits, max_qp);
	PUT_NUMBER(limits, max_qp_wr);
	PUT_NUMBER(limits, max_sge);
	PUT_NUMBER(limits, max_inline_data);
	PUT_NUMBER(limits, max_msg_size);
	PUT_NUMBER(limits, max_qp_rd_atom);
	PUT_NUMBER(limits, max_cqe);
	PUT_NUMBER(limits, max_mr);
	PUT_NUMBER(limits, max_mw);
	PUT_NUMBER(limits, max_ah);
	PUT_NUMBER(limits, max_gid);
	PUT_NUMBER(limits, max_mcast_grp);
	PUT_NUMBER(limits, max_mcast_qp_attach);
	return limits;
}

json_t *
describe_device(const struct rove_device *device)
{
	struct rove_device_info *info = &(struct rove_device_info){.size = sizeof(*info)};
	const uint8_t *guid = info->node_guid, *mac = info->mac;
	json_t *object = json_object();

	rove_device_query(device, info);
	PUT_TEXT(object, name);
	PUT_TEXT(object, driver);
	PUT_TEXT(object, firmware);
	json_object_set_new(object, "node_guid",
			    json_sprintf("%02x%02x:%02x%02x:%02x%02x:%02x%02x", guid[0], guid[1],
					 guid[2], guid[3], guid[4], guid[5], guid[6], guid[7]));
	json_object_set_new(object, "mac",
			    json_sprintf("%02x:%02x:%02x:%02x:%02x:%02x", mac[0], mac[1], mac[2],
					 mac[3], mac[4], mac[5]));
	json_object_set_new(object, "port_state",
			    json_string(rove_port_state_str(info->port_state)));
	PUT_NUMBER(object, speed_mbps);
	PUT_NUMBER(object, lanes);
	PUT_NUMBER(object, mtu);
	PUT_NUMBER(object, max_path_mtu);
	PUT_NUMBER(object, vlan);
	PUT_NUMBER(object, numa_node);
	json_object_set_new(object, "gids", describe_gids(device, info->gid_count));
	PUT_TEXT(object, icrc);
	json_object_set_new(object, "limits", describe_limits(info));
	return object;
}
