/* SPDX-License-Identifier: BSD-3-Clause */
/* rove doctor: each check reads the machine, and gives findings with their remedies. */
#ifndef RV_APP_DOCTOR_DOCTOR_H
#define RV_APP_DOCTOR_DOCTOR_H

#include <stdint.h>

#include <rove.h>

#include "cli/report.h"

#define MIB (UINT64_C(1) << 20)
#define TEXT_SIZE 512

enum verdict {
	FINE,
	WARNING, /* Rove runs, but more slowly or without some feature */
	PROBLEM, /* the chosen device cannot work */
};

/* The device that the user has chosen, or one of the machine's. */
struct patient {
	const char *spec; /* NULL for the machine in general */
	struct rove_device_info info;
	const char *interface; /* the kernel's, or NULL */
	const char *adapter;   /* or NULL */
	char pci_address[32];  /* or empty */
	bool chosen;
};

/* `check` is a key for scripts. */
__attribute__((format(printf, 3, 4))) void finding(const char *check, enum verdict verdict,
						   const char *format, ...);
/* The shell command that mends the last finding, unless that was fine. */
__attribute__((format(printf, 1, 2))) void remedy(const char *format, ...);

/* The first line of a file that starts with `key`, without both; or empty. */
__attribute__((format(printf, 4, 5))) const char *
read_text(char *text, size_t size, const char *key, const char *path_format, ...);
#define READ_TEXT(...) read_text((char[TEXT_SIZE]){0}, TEXT_SIZE, __VA_ARGS__)

bool has_capability(unsigned int capability);

void check_memory(const struct patient *patient);
void check_host(const struct patient *patient);
void check_rdma_core(const struct patient *patient);
void check_port(const struct patient *patient);

/* Raises the pool of one NUMA node, or with -1 of each, and mounts hugetlbfs. */
int reserve_hugepages(uint64_t bytes, int node);

#endif
