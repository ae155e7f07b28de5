/* SPDX-License-Identifier: BSD-3-Clause */
/* The guardian: a process that disconnects for this one after its death, as the kernel would. */
#ifndef RV_VERBS_RDMACM_GUARDIAN_H
#define RV_VERBS_RDMACM_GUARDIAN_H

/* Starts it, unless the open device has one or needs none. It needs the lock. */
void vb_guardian_start(void);
/* Lets it go: the device is closed, or this process is a child that has none. */
void vb_guardian_release(void);

#endif
