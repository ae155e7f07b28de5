/* SPDX-License-Identifier: BSD-3-Clause */
/* rove doctor: each check reads the machine, and gives findings with their remedies. */
#ifndef RV_APP_DOCTOR_DOCTOR_H
#define RV_APP_DOCTOR_DOCTOR_H

#include <stdint.h>

#include <rove.h>

#include "cli/report.h"
#include "peer/endpoint.h"

#define MIB (UINT64_C(1) << 20)
#define TEXT_SIZE 768

enum verdict {
	FINE,
	WARNING, /* Rove runs, but more slowly or without some feature */
	PROBLEM, /* the chosen device cannot work */
};

/* The device being checked: the one that the user chose, or each of the machine's. */
struct subject {
	const char *spec; /* NULL for the machine in general */
	struct rove_device_info info;
	const char *interface; /* the kernel interface, or NULL */
	const char *adapter;   /* the verbs device of mlx5dv:IBDEV, or NULL */
	char pci_address[32];  /* or empty */
	bool chosen;
	bool tunnel; /* the spec has vxlan= */
};

/* `check` is a key for scripts. */
__attribute__((format(printf, 3, 4))) void finding(const char *check, enum verdict verdict,
						   const char *format, ...);
/* Reports the shell command that fixes the last finding. Does nothing after a FINE finding. */
__attribute__((format(printf, 1, 2))) void remedy(const char *format, ...);

/* Returns the rest of a file's first line that starts with `key`, or an empty string. */
__attribute__((format(printf, 4, 5))) const char *
read_text(char *text, size_t size, const char *key, const char *path_format, ...);
#define READ_TEXT(...) read_text((char[TEXT_SIZE]){0}, TEXT_SIZE, __VA_ARGS__)

bool has_capability(unsigned int capability);

void check_memory(const struct subject *subject);
void check_host(const struct subject *subject);
void check_rdma_core(const struct subject *subject);
void check_port(const struct subject *subject);
/* Really opens the device, and returns whether that worked. The endpoint must then be closed. */
bool check_opening(const struct subject *subject, const char *eal_args, struct endpoint *endpoint);
/* Returns an exit status, which is a failure only if the test could not be made. */
int check_path(const struct subject *subject, struct endpoint *endpoint,
	       const struct in6_addr *peer);

/* Grows the hugepage pool of one NUMA node, or of every node with -1, and mounts hugetlbfs. */
int reserve_hugepages(uint64_t bytes, int node);

#endif
