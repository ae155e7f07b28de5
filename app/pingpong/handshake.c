/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The TCP exchange of ibv_rc_pingpong: the client sends its address, the server answers with its
 * own, and the client says "done". Only if both gave Rove's LID does anything follow.
 */

#include <arpa/inet.h>
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#include <rte_common.h>

#include "pingpong/pingpong.h"

/* The permissive LID, which no port has. RoCE ignores LIDs. */
#define ROVE_LID 0xffff
/* LID, QPN, PSN and GID. It is sent with its NUL. */
#define ADDRESS_FORM "0000:000000:000000:00000000000000000000000000000000"
#define GID_OFFSET (sizeof("0000:000000:000000:") - 1)
#define DONE "done"

static void
format_address(const struct address *address, char text[sizeof(ADDRESS_FORM)])
{
	snprintf(text, sizeof(ADDRESS_FORM), "%04x:%06x:%06x:", address->lid, address->qpn,
		 address->psn);
	for (size_t i = 0; i < sizeof(address->gid); i++)
		sprintf(text + GID_OFFSET + 2 * i, "%02x", address->gid.s6_addr[i]);
}

static bool
parse_address(char text[sizeof(ADDRESS_FORM)], struct address *address)
{
	for (size_t i = 0; i < sizeof(ADDRESS_FORM); i++)
		if (ADDRESS_FORM[i] == '0' ? !isxdigit((unsigned char)text[i]) :
					     text[i] != ADDRESS_FORM[i])
			return false;
	address->lid = strtoul(text, &text, 16);
	address->qpn = strtoul(text + 1, &text, 16);
	address->psn = strtoul(text + 1, &text, 16);
	for (size_t i = 0; i < sizeof(address->gid); i++)
		address->gid.s6_addr[i] =
			strtoul((char[]){text[1 + 2 * i], text[2 + 2 * i], 0}, NULL, 16);
	return true;
}

static int
read_address(struct end *end)
{
	struct address *remote = &end->endpoint.remote;
	char text[sizeof(ADDRESS_FORM)];

	if (channel_read(&end->channel, text, sizeof(text)) != STATUS_OK)
		return STATUS_FAILED;
	if (!parse_address(text, remote))
		return fail(
			"the peer sent no pingpong address: check that it is rove pingpong or ibv_rc_pingpong, and check -p");
	if (IN6_IS_ADDR_UNSPECIFIED(&remote->gid))
		return fail(
			"the peer has no GID: give ibv_rc_pingpong -g with the index of a RoCEv2 GID, which 'ibv_devinfo -v' lists");
	end->peer_is_rove = remote->lid == ROVE_LID;
	return STATUS_OK;
}

static void
choose_gid(struct end *end, const struct in6_addr *peer)
{
	if (end->options->gid_index == ANY_GID)
		endpoint_use_gid(&end->endpoint,
				 rove_device_select_gid(end->endpoint.device, peer));
}

static void
compose_greeting(void *context, const struct in6_addr *server, void *text)
{
	struct end *end = context;

	choose_gid(end, server);
	format_address(&end->endpoint.local, text);
}

static int
handshake_as_client(struct end *end)
{
	char text[sizeof(ADDRESS_FORM)];
	struct greeting greeting = {text, sizeof(text), compose_greeting, end};
	int status;

	if (end->options->host != NULL) {
		status = channel_connect(&end->channel, end->options->host, end->options->port,
					 &greeting);
	} else {
		format_address(&end->endpoint.local, text);
		status = channel_write(&end->channel, text, sizeof(text));
	}
	if (status == STATUS_OK)
		status = read_address(end);
	if (status == STATUS_OK)
		status = channel_write(&end->channel, DONE, sizeof(DONE));
	if (status == STATUS_OK && !end->peer_is_rove)
		status = endpoint_connect(&end->endpoint, &end->attr);
	/*
	 * The server's -g may be of another IP version than its TCP address. compare_settings()
	 * then sends it our new GID.
	 */
	else if (status == STATUS_OK)
		choose_gid(end, &end->endpoint.remote.gid);
	return status;
}

static int
handshake_as_server(struct end *end)
{
	char text[sizeof(ADDRESS_FORM)];
	int status = STATUS_OK;

	if (end->channel.fd < 0)
		status = channel_accept(&end->channel, end->options->port);
	if (status == STATUS_OK)
		status = read_address(end);
	if (status == STATUS_OK)
		choose_gid(end, &end->endpoint.remote.gid);
	/* The upstream client sends as soon as it has our address. */
	if (status == STATUS_OK && !end->peer_is_rove)
		status = endpoint_connect(&end->endpoint, &end->attr);
	format_address(&end->endpoint.local, text);
	if (status == STATUS_OK)
		status = channel_write(&end->channel, text, sizeof(text));
	if (status == STATUS_OK)
		status = channel_read(&end->channel, text, sizeof(DONE));
	return status;
}

static int
compare_settings(struct end *end)
{
	const struct options *options = end->options;
	const struct {
		const char *key, *what;
		char flag;
		json_int_t ours;
	} settings[] = {
		{"size", "sizes", 's', options->size},
		{"mtu", "MTUs", 'm', options->mtu},
		{"iters", "numbers of exchanges", 'n', options->iters},
	};
	char gid[INET6_ADDRSTRLEN];
	bool selective = endpoint_offers_selective(end->endpoint.qp);
	json_t *ours =
		json_pack("{sb sb ss}", "check", options->check, "selective", selective, "gid",
			  inet_ntop(AF_INET6, &end->endpoint.local.gid, gid, sizeof(gid)));
	json_t *theirs;
	int status;

	for (size_t i = 0; i < RTE_DIM(settings); i++)
		json_object_set_new(ours, settings[i].key, json_integer(settings[i].ours));
	status = channel_swap(&end->channel, ours, &theirs);
	if (status != STATUS_OK)
		return status;

	inet_pton(AF_INET6, json_string_value(json_object_get(theirs, "gid")) ?: "",
		  &end->endpoint.remote.gid);
	end->check |= json_is_true(json_object_get(theirs, "check"));
	if (selective && json_is_true(json_object_get(theirs, "selective")))
		end->attr.modes = ROVE_QP_SELECTIVE_RECOVERY;
	for (size_t i = 0; i < RTE_DIM(settings) && status == STATUS_OK; i++) {
		json_int_t value = json_integer_value(json_object_get(theirs, settings[i].key));

		if (value != settings[i].ours)
			status = fail(
				"the %s differ, %lld here and %lld at the peer: give both ends the same -%c",
				settings[i].what, settings[i].ours, value, settings[i].flag);
	}
	json_decref(theirs);
	return status;
}

static void
print_address(const char *label, const struct address *address)
{
	char gid[INET6_ADDRSTRLEN];

	fprintf(report_text(), "  %-15s LID 0x%04x, QPN 0x%06x, PSN 0x%06x, GID %s\n", label,
		address->lid, address->qpn, address->psn,
		inet_ntop(AF_INET6, &address->gid, gid, sizeof(gid)));
}

int
pingpong_handshake(struct end *end)
{
	int status;

	end->endpoint.local.lid = ROVE_LID;
	status = end->client ? handshake_as_client(end) : handshake_as_server(end);
	if (status == STATUS_OK && end->peer_is_rove)
		status = compare_settings(end);
	if (status != STATUS_OK)
		return status;
	if (end->reports) {
		print_address("local address:", &end->endpoint.local);
		print_address("remote address:", &end->endpoint.remote);
	}
	if (!end->peer_is_rove) {
		channel_close(&end->channel);
		return STATUS_OK;
	}
	end->channel.qp = end->endpoint.qp;
	return channel_agree(&end->channel, endpoint_connect(&end->endpoint, &end->attr));
}
