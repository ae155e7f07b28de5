/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Measures a bare link, and prints the result as JSON.
 *
 * Usage: bare echo|stream SPEC PAYLOAD FRAMES [mbuf] [crc]
 * SPEC is a device that can be opened twice, or memif:SOCKET.
 */

#include "bare.h"

#include <stdlib.h>

#include "support/link.h"

struct settings settings;

static struct rove_device *
open_end(const char *spec, int index)
{
	struct rove_device_attr attr = {sizeof(attr), spec, .lcores = 2};
	char port[64], eal[1024];
	struct rove_device *device;

	if (strncmp(spec, "memif:", 6) == 0) {
		snprintf(port, sizeof(port), "port:net_memif%d,ip=198.18.0.1/24", index);
		snprintf(
			eal, sizeof(eal),
			"--vdev net_memif0,role=server,socket-abstract=no,socket=%s --vdev net_memif1,role=client,socket-abstract=no,socket=%s",
			spec + 6, spec + 6);
		attr.spec = port;
		attr.eal_args = eal;
	}
	if (rove_device_open(&attr, &device) < 0)
		rte_exit(1, "%s\n", rove_last_error());
	return device;
}

int
main(int argc, char **argv)
{
	static struct end ends[2];
	struct rove_device *devices[2];
	lcore_function_t *run;

	if (argc < 5 || strtoul(argv[3], NULL, 10) > RV_MAX_MTU)
		rte_exit(2, "usage: bare echo|stream SPEC PAYLOAD FRAMES [mbuf] [crc]\n");
	run = strcmp(argv[1], "echo") == 0 ? bare_echo : bare_stream;
	settings.payload_len = strtoul(argv[3], NULL, 10);
	settings.frame_len = HEADERS + settings.payload_len + RV_ICRC_LEN;
	settings.count = strtoul(argv[4], NULL, 10);
	for (int i = 5; i < argc; i++) {
		settings.by_mbuf |= strcmp(argv[i], "mbuf") == 0;
		settings.crc |= strcmp(argv[i], "crc") == 0;
	}
	for (int i = 0; i < 2; i++) {
		devices[i] = open_end(argv[2], i);
		ends[i].link = worker_of(devices[i])->link;
		ends[!i].peer_qpn = ends[i].link->slot << RV_SLOT_SHIFT;
	}
	ends[0].result = json_object();
	rte_eal_remote_launch(run, &ends[1], 1);
	run(&ends[0]);
	rte_eal_wait_lcore(1);

	json_dumpf(ends[0].result, stdout, 0);
	json_decref(ends[0].result);
	return rove_device_close(devices[1]) < 0 || rove_device_close(devices[0]) < 0;
}
