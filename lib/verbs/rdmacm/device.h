/* SPDX-License-Identifier: BSD-3-Clause */
/* What the rest of the library sees of rdma_cm: a device node, and events to deliver. */
#ifndef RV_VERBS_RDMACM_DEVICE_H
#define RV_VERBS_RDMACM_DEVICE_H

#include <stdbool.h>
#include <sys/types.h>

#define VB_CM_NODE "/dev/infiniband/rdma_cm"

/* It takes no lock, since every write() in the process asks. */
bool vb_cm_is_channel(int fd);

/* These return as open(), write() and close() do. */
int vb_cm_open(int flags);
ssize_t vb_cm_write(int fd, const void *command, size_t len);
int vb_cm_close(int fd);

/* The rest need the lock. */
void vb_cm_deliver(void);
/* The descriptor that is readable when the kernel has something to deliver, or -1. */
int vb_cm_kernel_fd(void);
/* rove0 has gone: reports that on each ID that was tied to it. */
void vb_cm_remove_device(void);
/* Tells the peers, as the kernel does when a process ends. */
void vb_cm_disconnect_all(void);
/* For the child of a fork. */
void vb_cm_forget(void);

#endif
