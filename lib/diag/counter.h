/* SPDX-License-Identifier: BSD-3-Clause */
/* The names of everything that a device counts. doc/counters.md says what each means. */
#ifndef RV_DIAG_COUNTER_H
#define RV_DIAG_COUNTER_H

#define RV_COUNTERS(X)                                          \
	X(RX_PACKETS, "rx_packets")                             \
	X(TX_PACKETS, "tx_packets")                             \
	X(RX_BUNDLES, "rx_bundles")                             \
	X(TX_BUNDLES, "tx_bundles")                             \
	X(TX_ZERO_COPY_PACKETS, "tx_zero_copy_packets")         \
	X(TX_ADAPTER_ENCAP_PACKETS, "tx_adapter_encap_packets") \
	X(RX_ADAPTER_DECAP_PACKETS, "rx_adapter_decap_packets") \
	X(ENCAP_ICM_HEADERS, "encap_icm_headers")               \
	X(ENCAP_FIRMWARE_HEADERS, "encap_firmware_headers")     \
	X(TX_QUEUE_RESETS, "tx_queue_resets")                   \
	X(TX_BLOCKED, "tx_blocked")                             \
	X(RX_ZERO_COPY_PACKETS, "rx_zero_copy_packets")         \
	X(CONTROL_CALLS, "control_calls")                       \
	X(NO_MBUFS, "no_mbufs")                                 \
	X(RELAYED_PACKETS, "relayed_packets")                   \
	X(RETRANSMITS, "retransmits")                           \
	X(TIMEOUTS, "timeouts")                                 \
	X(PROBES, "probes")                                     \
	X(READ_RETRIES, "recalls")                              \
	X(RX_EARLY, "rx_early")                                 \
	X(RX_SACKS, "rx_reports")                               \
	X(TX_SACKS, "tx_reports")                               \
	X(RX_ECN_MARKED, "rx_ecn_marked")                       \
	X(RX_CNPS, "rx_cnps")                                   \
	X(TX_CNPS, "tx_cnps")                                   \
	X(RATE_CUTS, "rate_cuts")                               \
	X(WINDOW_CUTS, "window_cuts")                           \
	X(SPRAY_PROBES, "spray_probes")                         \
	X(PATH_FAILURES, "path_failures")                       \
	X(RAIL_DOWNS, "rail_downs")                             \
	X(RAIL_UPS, "rail_ups")                                 \
	X(RX_SEQUENCE_NAKS, "rx_sequence_naks")                 \
	X(TX_SEQUENCE_NAKS, "tx_sequence_naks")                 \
	X(RX_RNR_NAKS, "rx_rnr_naks")                           \
	X(TX_RNR_NAKS, "tx_rnr_naks")                           \
	X(QP_ERRORS, "qp_errors")                               \
	X(NEIGHBOUR_PACKETS, "neighbour_packets")               \
	X(ECHO_PACKETS, "echo_packets")                         \
	X(PATH_PROBE_PACKETS, "path_probe_packets")             \
	X(MEMBERSHIP_PACKETS, "membership_packets")             \
	X(NEIGHBOUR_SOLICITATIONS, "neighbour_questions")       \
	X(NEIGHBOUR_MOVES, "neighbour_moves")                   \
	X(NEIGHBOUR_EXPIRIES, "neighbour_expiries")             \
	X(PORT_DOWNS, "port_downs")                             \
	X(PORT_UPS, "port_ups")                                 \
	X(GID_CHANGES, "gid_changes")                           \
	X(SPEED_CHANGES, "speed_changes")                       \
	X(CM_FOREIGN_PACKETS, "cm_foreign_packets")             \
	X(CM_REFUSED, "cm_refused_packets")                     \
	X(CM_RESENDS, "cm_resends")                             \
	X(CM_TIMEOUTS, "cm_timeouts")                           \
	X(CM_LIVENESS_PACKETS, "cm_liveness_packets")           \
	X(CM_PEERS_LOST, "cm_peers_lost")                       \
	X(DROP_BAD_MAD, "drop_bad_mad")                         \
	X(DROP_CM_BACKLOG, "drop_cm_backlog")                   \
	X(DROP_CM_DUPLICATE, "drop_cm_duplicate")               \
	X(DROP_CM_UNEXPECTED, "drop_cm_unexpected")             \
	X(DROP_NOT_ROCE, "drop_not_roce")                       \
	X(DROP_NOT_TUNNEL, "drop_not_tunnel")                   \
	X(DROP_TRUNCATED, "drop_truncated")                     \
	X(DROP_BAD_IP, "drop_bad_ip")                           \
	X(DROP_BAD_LENGTH, "drop_bad_length")                   \
	X(DROP_BAD_OPCODE, "drop_bad_opcode")                   \
	X(DROP_BAD_BTH, "drop_bad_bth")                         \
	X(DROP_BAD_ICRC, "drop_bad_icrc")                       \
	X(DROP_BAD_NEIGHBOUR, "drop_bad_neighbour")             \
	X(DROP_WRONG_VLAN, "drop_wrong_vlan")                   \
	X(DROP_UNKNOWN_QP, "drop_unknown_qp")                   \
	X(DROP_QP_STATE, "drop_qp_state")                       \
	X(DROP_WRONG_ADDRESS, "drop_wrong_address")             \
	X(DROP_DUPLICATE, "drop_duplicate")                     \
	X(DROP_OUT_OF_ORDER, "drop_out_of_order")               \
	X(DROP_NOT_AGREED, "drop_not_agreed")                   \
	X(DROP_STALE_RESPONSE, "drop_stale_response")           \
	X(DROP_WRONG_QKEY, "drop_wrong_qkey")                   \
	X(DROP_REFUSED, "drop_refused")                         \
	X(DROP_NO_RECEIVE, "drop_no_receive")                   \
	X(DROP_UNKNOWN_GROUP, "drop_unknown_group")             \
	X(DROP_UNRESOLVED, "drop_unresolved")                   \
	X(DROP_RX_OVERFLOW, "drop_rx_overflow")                 \
	X(DROP_INBOX_FULL, "drop_inbox_full")                   \
	X(DROP_TX_ERROR, "drop_tx_error")                       \
	X(DROP_NO_PEER, "drop_no_peer")                         \
	X(FAULT_LOST, "fault_lost")                             \
	X(FAULT_REORDERED, "fault_reordered")                   \
	X(FAULT_DUPLICATED, "fault_duplicated")                 \
	X(FAULT_CORRUPTED, "fault_corrupted")

#define RV_COUNTER_ENUM(id, name) RV_##id,

enum rv_counter {
	RV_COUNTERS(RV_COUNTER_ENUM) RV_COUNTER_COUNT
};

#endif
