# SPDX-License-Identifier: BSD-3-Clause
"""Rove and Soft-RoCE run the scenarios of peer/, each as requester and as responder."""

import pytest
from cases import MIB, each_case, each_family, each_mtu, each_role, lose_one_percent
from harness.dissect import well_formed
from harness.network import address
from peers import DATAGRAMS, OTHER_RC, REFUSALS, ROVE_PEER, SCENARIOS, VERBS_PEER, finish_peers

READ_REQUEST, ACKNOWLEDGE, ATOMIC_WRITE = 12, 17, 29
# All but FLUSH, whose headers Soft-RoCE counts twice in the ICRC.
RC_OPCODES = {*range(21), 22, 23, ATOMIC_WRITE}
UD_OPCODES = {100, 101}
OPCODE = "udp dport 4791 @th,64,8"  # for nftables


def run_peers(lab, role, family, size, mtu, count, options="", scenarios=SCENARIOS):
    """Returns Rove's counters."""
    server = lab.host if role == "server" else lab.guest

    def start(host, program, device):
        to = [] if host is server else ["-c", address(family, server.number)]
        return host.start(program, "-d", device, "-a", address(family, host.number), *to,
                          "-s", size, "-m", mtu, "-n", count, *scenarios)

    ends = [start(lab.host, ROVE_PEER, "udp:eth0" + options),
            start(lab.guest, VERBS_PEER, "rxe0")]
    return finish_peers(*ends, scenarios)


@each_case
def test_every_byte_arrives(lab, role, family, size, mtu):
    run_peers(lab, role, family, size, mtu, count=1 if size == MIB else 6)


@each_role
def test_empty_messages_arrive(lab, role):
    run_peers(lab, role, "ipv4", 0, 1024, count=6)


@each_family
@each_role
def test_both_ends_recover_from_loss(lab, role, family, tmp_path):
    capture = tmp_path / "rove.pcapng"
    lose_one_percent(lab)
    counters = run_peers(lab, role, family, 65537, 1024, count=12, options=f",capture={capture}")
    assert all(lab.network.matches())
    assert counters["tx_sequence_naks"] and counters["rx_sequence_naks"] and counters["retransmits"]
    well_formed(capture)


@each_family
def test_soft_roce_accepts_each_segment_of_a_bundle(lab, family):
    counters = run_peers(lab, "client", family, 65537, 1024, count=2, options=",gso=on")
    # Each message that Rove sends or is asked for has 65 packets, and few may need a second try.
    assert counters["tx_bundles"] >= 10 and counters["rx_sequence_naks"] < 5


@each_family
@each_role
def test_every_other_operation_works(lab, role, family):
    # The first scenario runs again last, to show that the QP works after the refusals.
    scenarios = OTHER_RC + DATAGRAMS + REFUSALS + OTHER_RC[:1]
    size, mtu = (61, 1024) if role == "client" else (4096, 4096)
    run_peers(lab, role, family, size, mtu, count=9, scenarios=scenarios)


@pytest.mark.parametrize("size", [61, 2500])
@pytest.mark.parametrize("port", ["iifname", "oifname"], ids=["from_guest", "to_guest"])
def test_a_packet_of_each_opcode_is_lost(lab, port, size):
    """The first of each, but an ACK now and then: only its first would be lost otherwise."""
    only, parts = {4, 5, 10, 11, 23}, {0, 1, 2, 3, 6, 7, 8, 9, 13, 14, 15, 22}
    opcodes = RC_OPCODES - (parts if size == 61 else only | {16})
    # Soft-RoCE resends an ATOMIC WRITE to address 0.
    opcodes -= {ATOMIC_WRITE} if port == "iifname" else set()
    lab.network.filter(*(f"{port} guest {OPCODE} {opcode} numgen inc mod "
                         f"{20 if opcode == ACKNOWLEDGE else 10000} == 0 counter drop"
                         for opcode in sorted(opcodes)))
    # Receives from the shared queue come first, so that they meet the lost SENDs.
    scenarios = ["srq", *SCENARIOS, *OTHER_RC]
    run_peers(lab, "client", "ipv4", size, 1024, count=9, scenarios=scenarios)
    assert all(lab.network.matches())


def test_a_refused_request_is_lost_first(lab):
    """A lost refusal is never sent again, by either stack: the request then runs out of retries."""
    lab.network.filter(*(f"{port} guest {OPCODE} {opcode} numgen inc mod 10000 == 0 counter drop"
                         for port in ("iifname", "oifname") for opcode in (10, READ_REQUEST, 20)))
    run_peers(lab, "client", "ipv4", 61, 1024, count=2, scenarios=REFUSALS)
    assert all(lab.network.matches())


def test_a_long_read_goes_in_segments(lab, tmp_path):
    capture = tmp_path / "rove.pcapng"
    run_peers(lab, "client", "ipv4", 130 * 1024 + 1, 1024, 1, f",capture={capture}", ["read"])
    frames = well_formed(capture, "eth.src", "infiniband.reth.dmalen")
    mac = lab.host.mac("eth0")
    lengths = {int(frame.get("infiniband.reth.dmalen", 0)) for frame in frames
               if frame["eth.src"] == mac}
    assert lengths >= {65536, 2049} and max(lengths) == 65536


@each_mtu
@each_family
def test_tshark_accepts_every_opcode_and_pad(lab, family, mtu, tmp_path):
    joined = tmp_path / "all.pcapng"
    for size in (1, 61, 4096, 2 * mtu + 2, 2 * mtu + 3):
        capture = tmp_path / f"{size}.pcapng"
        more = {61: OTHER_RC + DATAGRAMS + REFUSALS, 2 * mtu + 2: ["invalidate"]}.get(size, [])
        run_peers(lab, "client", family, size, mtu, 2, f",capture={capture}", SCENARIOS + more)
        with joined.open("ab") as file:
            file.write(capture.read_bytes())

    frames = well_formed(joined, "eth.src", "infiniband.bth.opcode", "infiniband.bth.padcnt")
    mac = lab.host.mac("eth0")
    ours = [frame for frame in frames if frame["eth.src"] == mac]
    assert {int(frame["infiniband.bth.opcode"]) for frame in ours} == RC_OPCODES | UD_OPCODES
    assert {int(frame["infiniband.bth.padcnt"]) for frame in ours} == {0, 1, 2, 3}
