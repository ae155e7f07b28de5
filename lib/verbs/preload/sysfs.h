/* SPDX-License-Identifier: BSD-3-Clause */
/* The files by which programs know an RDMA device: its directory in sysfs, and its node. */
#ifndef RV_VERBS_PRELOAD_SYSFS_H
#define RV_VERBS_PRELOAD_SYSFS_H

#define VB_PATH_SIZE 384

/* Gives `path` itself, unless it is one of rove0's: then the file that stands in for it. */
const char *vb_redirect(const char *path, char buffer[VB_PATH_SIZE]);

#endif
