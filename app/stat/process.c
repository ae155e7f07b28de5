/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds the user's DPDK processes, and reads their Rove devices through telemetry. */

#include <ctype.h>
#include <glob.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <rte_common.h>

#include "stat/stat.h"

#define REPLY_SIZE 65536
#define TIMEOUT_SECONDS 3
#define PAGE 512
#define MAX_PATHS 64LL
#define MAX_PAGES 1024

/* A device's name is the user's text, and need not be the UTF-8 that JSON requires. */
static json_t *
receive(int fd)
{
	static char reply[REPLY_SIZE];
	ssize_t len = recv(fd, reply, sizeof(reply), 0);
	json_t *parsed = len > 0 ? json_loadb(reply, len, 0, NULL) : NULL;

	if (parsed != NULL || len <= 0)
		return parsed;
	for (ssize_t i = 0; i < len; i++)
		if (!isascii(reply[i]))
			reply[i] = '?';
	return json_loadb(reply, len, 0, NULL);
}

/*
 * Returns NULL on failure. A timeout shuts the socket down, so that a late reply cannot be taken
 * for the reply to the next command.
 */
static __attribute__((format(printf, 2, 3))) json_t *
ask(struct process *process, const char *format, ...)
{
	json_t *reply = NULL, *answer;
	char command[64];
	va_list args;

	va_start(args, format);
	vsnprintf(command, sizeof(command), format, args);
	va_end(args);
	if (send(process->fd, command, strlen(command), MSG_NOSIGNAL) > 0)
		reply = receive(process->fd);
	if (reply == NULL)
		shutdown(process->fd, SHUT_RDWR);
	command[strcspn(command, ",")] = '\0';
	answer = json_object_get(reply, command);
	answer = json_is_null(answer) ? NULL : json_incref(answer);
	json_decref(reply);
	return answer;
}

/* `kind` is "qp" or "cm_id". An object that is destroyed meanwhile is left out. */
static json_t *
read_objects(struct process *process, long long id, const char *kind, size_t most)
{
	json_t *objects = json_array();
	size_t count = PAGE;
	long long last = 0;

	for (int page = 0; page < MAX_PAGES && count == PAGE && json_array_size(objects) < most;
	     page++) {
		json_t *numbers = ask(process, "/rove/%ss,%lld,%lld", kind, id, last);

		count = json_array_size(numbers);
		for (size_t i = 0; i < count && json_array_size(objects) < most; i++) {
			last = json_integer_value(json_array_get(numbers, i));
			json_array_append_new(objects,
					      ask(process, "/rove/%s,%lld,%lld", kind, id, last));
		}
		json_decref(numbers);
	}
	return objects;
}

/* Adds the paths of a QP that has several, each with its share of the QP's packets. */
static void
add_paths(struct process *process, long long id, json_t *qp)
{
	long long count = RTE_MIN(number_at(qp, "path_count"), MAX_PATHS), packets = 0;
	json_t *paths, *path;
	size_t i;

	if (count <= 1)
		return;
	paths = json_array();
	for (long long index = 0; index < count; index++)
		json_array_append_new(paths, ask(process, "/rove/path,%lld,%lld,%lld", id,
						 number_at(qp, "qpn"), index));
	json_array_foreach(paths, i, path)
		packets += number_at(path, "tx_packets");
	json_array_foreach(paths, i, path)
		json_object_set_new(
			path, "share",
			json_real((double)number_at(path, "tx_packets") / RTE_MAX(packets, 1LL)));
	json_object_set_new(qp, "paths", paths);
}

/* Counts an object under `key` of its peer, if it has one. `peers` is keyed by address. */
static void
count_for_peer(json_t *peers, const json_t *object, const char *key)
{
	const char *address = text_at(object, "peer");
	json_t *peer;

	if (address[0] == '\0')
		return;
	if (json_object_get(peers, address) == NULL)
		json_object_set_new(
			peers, address,
			json_pack("{sssisi}", "address", address, "connections", 0, "qps", 0));
	peer = json_object_get(peers, address);
	json_object_set_new(peer, key, json_integer(number_at(peer, key) + 1));
}

/* The peers are left out unless all the objects could be read. */
static void
add_objects(struct process *process, json_t *device, size_t most)
{
	json_t *qps = read_objects(process, number_at(device, "id"), "qp", most);
	json_t *ids = read_objects(process, number_at(device, "id"), "cm_id", most);
	json_t *listeners = json_array(), *connections = json_array(), *list = json_array();
	json_t *peers = json_object(), *each;
	const char *address;
	size_t i;

	json_array_foreach(qps, i, each) {
		add_paths(process, number_at(device, "id"), each);
		count_for_peer(peers, each, "qps");
	}
	json_array_foreach(ids, i, each) {
		json_array_append(json_object_get(each, "peer") != NULL ? connections : listeners,
				  each);
		count_for_peer(peers, each, "connections");
	}
	if (json_array_size(qps) < most && json_array_size(ids) < most)
		json_object_foreach(peers, address, each)
			json_array_append(list, each);
	json_object_update_new(device, json_pack("{sosososo}", "qps", qps, "listeners", listeners,
						 "connections", connections, "peers", list));
	json_decref(peers);
	json_decref(ids);
}

json_t *
process_devices(struct process *process, size_t most)
{
	json_t *ids = ask(process, "/rove/list"), *devices = ids != NULL ? json_array() : NULL;

	for (size_t i = 0; i < json_array_size(ids); i++) {
		long long id = json_integer_value(json_array_get(ids, i));
		/* Read the counters first, so the state is no older than the events they count. */
		json_t *counters = ask(process, "/rove/counters,%lld", id);
		json_t *device = ask(process, "/rove/info,%lld", id);

		if (json_object_set_new(device, "counters", counters) < 0) {
			json_decref(device);
			continue;
		}
		json_object_set_new(device, "id", json_integer(id));
		if (most > 0)
			add_objects(process, device, most);
		json_array_append_new(devices, device);
	}
	json_decref(ids);
	return devices;
}

/* The PID comes from SO_PEERCRED, which translates it into our PID namespace. */
static bool
attach(struct process *process, const char *path, int pid)
{
	struct timeval timeout = {TIMEOUT_SECONDS, 0};
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	socklen_t len = sizeof(struct ucred);
	struct ucred peer;
	json_t *greeting;

	snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
	setsockopt(process->fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
	setsockopt(process->fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout));
	if (connect(process->fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    getsockopt(process->fd, SOL_SOCKET, SO_PEERCRED, &peer, &len) < 0)
		return false;
	/* DPDK leaks one of its ten client slots if a client leaves before the greeting. */
	greeting = receive(process->fd);
	process->pid = peer.pid;
	if (greeting == NULL && (pid == 0 || pid == peer.pid))
		report_note("process %d does not answer: is it stopped?", peer.pid);
	json_decref(greeting);
	return greeting != NULL && (pid == 0 || pid == peer.pid);
}

static bool
try_socket(const char *path, int pid, bool (*visit)(struct process *, void *), void *context)
{
	struct process process = {.fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0)};
	const char *end = strrchr(path, '/'), *start = memrchr(path, '/', end - path);

	if (process.fd < 0)
		return false;
	snprintf(process.prefix, sizeof(process.prefix), "%.*s", (int)(end - start - 1), start + 1);
	if (attach(&process, path, pid) && visit(&process, context))
		return true;
	close(process.fd);
	return false;
}

static bool
try_prefix(const char *prefix, int pid, bool (*visit)(struct process *, void *), void *context)
{
	const char *usual = getuid() == 0 ? "/var/run" : getenv("XDG_RUNTIME_DIR");
	const char *top = getenv("RUNTIME_DIRECTORY");
	char parent[PATH_MAX / 2], pattern[PATH_MAX];
	struct stat status;
	bool kept = false;
	glob_t found;

	if (top == NULL)
		top = usual ?: "/tmp";
	/* Where the EAL's usual place is another user's, Rove has made one of its own. */
	snprintf(parent, sizeof(parent), "%s/dpdk", top);
	if (lstat(parent, &status) < 0 ? access(top, W_OK) < 0 : status.st_uid != geteuid())
		snprintf(parent, sizeof(parent), "/tmp/rove-%u/dpdk", geteuid());
	snprintf(pattern, sizeof(pattern), "%s/%s/dpdk_telemetry.v2*", parent, prefix);
	if (glob(pattern, 0, NULL, &found) != 0)
		return false;
	for (size_t i = 0; i < found.gl_pathc && !kept; i++)
		kept = try_socket(found.gl_pathv[i], pid, visit, context);
	globfree(&found);
	return kept;
}

bool
process_find(int pid, bool (*visit)(struct process *process, void *context), void *context)
{
	char prefix[32];

	/*
	 * Try the prefix of an EAL that Rove started first, so as not to disturb other processes.
	 */
	snprintf(prefix, sizeof(prefix), "rove-%d", pid);
	return (pid != 0 && try_prefix(prefix, pid, visit, context)) ||
	       try_prefix("*", pid, visit, context);
}
