/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Writes rove0's part of sysfs as ordinary files, when a program first looks and when the port
 * has changed. The processes of one user, network namespace and device share them.
 */

#include "preload/sysfs.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "objects/objects.h"
#include "objects/port.h"
#include "rdmacm/device.h"

#define CLASS "/sys/class/infiniband"
#define NODES "/dev/infiniband"
#define PORT "ports/1/"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char root[VB_PATH_SIZE / 2];
static struct vb_port written;

/* What follows a directory's name in a path that leads to it, or else NULL. */
static const char *
below(const char *path, const char *directory)
{
	size_t len = strlen(directory);

	if (strncmp(path, directory, len) != 0 || (path[len] != '\0' && path[len] != '/'))
		return NULL;
	return path + len + strspn(path + len, "/");
}

static void
make_parents(char *path)
{
	for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')) != NULL;) {
		*slash = '\0';
		mkdir(path, S_IRWXU);
		*slash = '/';
	}
}

/* Replaces a file atomically, as another process may be reading it. A NULL format removes it. */
static __attribute__((format(printf, 3, 4))) void
put(const char *name, int index, const char *format, ...)
{
	char path[VB_PATH_SIZE], temporary[VB_PATH_SIZE];
	va_list list;
	int fd;

	snprintf(path, sizeof(path), index >= 0 ? "%s/class/%s/%s/%d" : "%s/class/%s/%s", root,
		 VB_DEVICE_NAME, name, index);
	if (format == NULL) {
		unlink(path);
		return;
	}
	snprintf(temporary, sizeof(temporary), "%s/new-XXXXXX", root);
	fd = mkostemp(temporary, O_CLOEXEC);
	if (fd < 0)
		return;
	va_start(list, format);
	vdprintf(fd, format, list);
	va_end(list);
	close(fd);
	if (rename(temporary, path) != 0 && (make_parents(path), rename(temporary, path) != 0))
		unlink(temporary);
}

static void
link_to(const char *target, const char *directory, const char *name)
{
	char path[VB_PATH_SIZE];

	if (snprintf(path, sizeof(path), "%s/%s/%s", root, directory, name) >= (int)sizeof(path))
		return;
	make_parents(path);
	if (target != NULL && symlink(target, path) != 0 && errno != EEXIST)
		vb_refuse(errno, "cannot make a link in rove0's sysfs");
}

static const char *
hex_groups(const void *bytes, size_t len, char *text)
{
	const uint8_t *byte = bytes;

	for (size_t i = 0; i < len; i += 2)
		sprintf(text + i / 2 * 5, "%02x%02x%s", byte[i], byte[i + 1],
			i + 2 < len ? ":" : "");
	return text;
}

static void
write_port(const struct vb_port *port)
{
	bool up = port->attr.state == IBV_PORT_ACTIVE;
	char text[INET6_ADDRSTRLEN];

	put(PORT "state", -1, "%d: %s\n", port->attr.state, up ? "ACTIVE" : "DOWN");
	put(PORT "phys_state", -1, "%d: %s\n", port->attr.phys_state, up ? "LinkUp" : "Disabled");
	put(PORT "link_layer", -1, "Ethernet\n");
	put(PORT "rate", -1, "%g Gb/sec\n", (port->info.speed_mbps ?: VB_NOMINAL_MBPS) / 1000.0);
	put(PORT "lid", -1, "0x%x\n", port->attr.lid);
	put(PORT "sm_lid", -1, "0x0\n");
	put(PORT "pkeys", 0, "%#x\n", VB_DEFAULT_PKEY);
	for (int i = 0; i < port->attr.gid_tbl_len; i++) {
		bool used = !IN6_IS_ADDR_UNSPECIFIED(&port->gids[i]);

		put(PORT "gids", i, "%s\n", hex_groups(&port->gids[i], sizeof(*port->gids), text));
		put(PORT "gid_attrs/types", i, used ? "RoCE v2\n" : NULL);
		put(PORT "gid_attrs/ndevs", i, used && port->ifindex != 0 ? "%s\n" : NULL,
		    port->netdev);
	}
}

static void
write_device(const struct vb_port *port)
{
	char text[VB_PATH_SIZE];

	put("node_guid", -1, "%s\n", hex_groups(&port->guid, sizeof(port->guid), text));
	put("sys_image_guid", -1, "%s\n", text);
	put("node_type", -1, "1: CA\n");
	put("node_desc", -1, "Rove on %s\n", port->info.name);
	put("fw_ver", -1, "%s\n", rove_version());
	put("device/numa_node", -1, "%d\n", port->info.numa_node);
	snprintf(text, sizeof(text), "/sys/class/net/%s", port->netdev);
	if (port->ifindex != 0)
		link_to(text, "class/" VB_DEVICE_NAME "/device/net", port->netdev);
}

static void
refresh(void)
{
	struct vb_port port;

	if (vb_port_read(1, &port) != 0)
		return;
	pthread_mutex_lock(&lock);
	/* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): both were zeroed whole. */
	if (memcmp(&port, &written, sizeof(port)) != 0) {
		write_device(&port);
		write_port(&port);
		memcpy(&written, &port, sizeof(port));
	}
	pthread_mutex_unlock(&lock);
}

/* A listing of the directory shows the kernel's entries too. */
static void
link_real_entries(const char *real, const char *directory)
{
	DIR *entries = NEXT(opendir)(real);
	const struct dirent *entry;
	char target[VB_PATH_SIZE];

	while (entries != NULL && (entry = readdir(entries)) != NULL) {
		snprintf(target, sizeof(target), "%s/%s", real, entry->d_name);
		link_to(target, directory, entry->d_name);
	}
	if (entries != NULL)
		closedir(entries);
}

/* Uses the shm link's directory and, like that link, requires that only this user can access it. */
static bool
find_root(void)
{
	const char *spec = secure_getenv("ROVE_DEVICE") ?: "", *top = secure_getenv("ROVE_SHM_DIR");
	struct stat status = {0}, network = {0};
	char usual[32], name[sizeof(root)];
	int len;

	snprintf(usual, sizeof(usual), "/dev/shm/rove-%u", geteuid());
	top = top != NULL && top[0] != '\0' ? top : usual;
	stat("/proc/self/ns/net", &network);
	len = snprintf(name, sizeof(name), "%s/sysfs-%ju-%.*s", top, (uintmax_t)network.st_ino,
		       (int)strcspn(spec, ",/"), spec);
	mkdir(top, S_IRWXU);
	if (len >= (int)sizeof(name) || lstat(top, &status) != 0 || !S_ISDIR(status.st_mode) ||
	    status.st_uid != geteuid() || (status.st_mode & (S_IRWXG | S_IRWXO)) != 0) {
		vb_notice(
			"rove0 has no sysfs: set ROVE_SHM_DIR to a short path that only you can use");
		return false;
	}
	mkdir(name, S_IRWXU);
	memcpy(root, name, len + 1);
	link_to(NULL, "class", VB_DEVICE_NAME "/");
	link_to("/dev/null", "nodes", VB_NODE_NAME);
	link_real_entries(CLASS, "class");
	link_real_entries(NODES, "nodes");
	link_to("/dev/null", "nodes", "rdma_cm");
	return true;
}

static const char *
stand_in(const char *path, const char *directory, const char *rest, char buffer[VB_PATH_SIZE])
{
	int saved = errno, cancel_state;
	bool found;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	pthread_mutex_lock(&lock);
	found = root[0] != '\0' || find_root();
	pthread_mutex_unlock(&lock);
	if (found && below(rest, VB_DEVICE_NAME) != NULL)
		refresh();
	pthread_setcancelstate(cancel_state, NULL);
	found = found &&
		snprintf(buffer, VB_PATH_SIZE, "%s/%s/%s", root, directory, rest) < VB_PATH_SIZE;
	errno = saved;
	return found ? buffer : path;
}

const char *
vb_redirect(const char *path, char buffer[VB_PATH_SIZE])
{
	const char *rest;

	if (path == NULL)
		return path;
	if ((rest = below(path, CLASS)) != NULL &&
	    (rest[0] == '\0' || below(rest, VB_DEVICE_NAME) != NULL))
		return stand_in(path, "class", rest, buffer);
	if ((rest = below(path, NODES)) != NULL &&
	    (rest[0] == '\0' || strcmp(rest, VB_NODE_NAME) == 0 || strcmp(path, VB_CM_NODE) == 0))
		return stand_in(path, "nodes", rest, buffer);
	return path;
}
