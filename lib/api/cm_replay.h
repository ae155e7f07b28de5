/* SPDX-License-Identifier: BSD-3-Clause */
/* Keeps a restarted program from competing for a device with the replay of its old journal. */
#ifndef RV_API_CM_REPLAY_H
#define RV_API_CM_REPLAY_H

/* Waits, for a limited time, while a replay needs the device. `spec` may be NULL. */
void rv_replay_wait(const char *spec);

#endif
