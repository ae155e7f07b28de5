/* SPDX-License-Identifier: BSD-3-Clause */
/* The message for a program that never uses rove0. */
#ifndef RV_VERBS_PRELOAD_UNUSED_H
#define RV_VERBS_PRELOAD_UNUSED_H

/* The program has opened rove0, or asked for its GUID. */
void vb_note_use(void);

#endif
