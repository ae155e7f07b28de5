/* SPDX-License-Identifier: BSD-3-Clause */
/* The guardian: a process that disconnects for this one after its death, as the kernel would. */
#ifndef RV_VERBS_RDMACM_GUARDIAN_H
#define RV_VERBS_RDMACM_GUARDIAN_H

/* Starts the guardian, unless the open device has one or needs none. Call with the lock held. */
void vb_guardian_start(void);
/* Closes the pipe to the guardian, when the device is closed or in the child of a fork. */
void vb_guardian_release(void);

#endif
