# SPDX-License-Identifier: BSD-3-Clause
"""Rove and Soft-RoCE run the scenarios of peer/, each as requester and as responder."""

from cases import MIB, each_family, each_mtu, each_role, each_size, lose_one_percent
from harness.dissect import well_formed
from harness.network import address
from peers import ROVE_PEER, SCENARIOS, VERBS_PEER, finish_peers

SEND_AND_WRITE_OPCODES = set(range(12))
ACKNOWLEDGE = 17


def run_peers(lab, role, family, size, mtu, count, options=""):
    """Returns Rove's counters."""
    server = lab.host if role == "server" else lab.guest

    def start(host, program, device):
        to = [] if host is server else ["-c", address(family, server.number)]
        return host.start(program, "-d", device, "-a", address(family, host.number), *to,
                          "-s", size, "-m", mtu, "-n", count, *SCENARIOS)

    ends = [start(lab.host, ROVE_PEER, "eth0" + options),
            start(lab.guest, VERBS_PEER, "rxe0")]
    return finish_peers(*ends)


@each_mtu
@each_size
@each_family
@each_role
def test_every_byte_arrives(lab, role, family, size, mtu):
    run_peers(lab, role, family, size, mtu, count=1 if size == MIB else 6)


@each_role
def test_empty_messages_arrive(lab, role):
    run_peers(lab, role, "ipv4", 0, 1024, count=6)


@each_role
def test_both_ends_recover_from_loss(lab, role, tmp_path):
    capture = tmp_path / "rove.pcapng"
    lose_one_percent(lab)
    counters = run_peers(lab, role, "ipv4", 65537, 1024, count=12, options=f",capture={capture}")
    assert all(lab.network.matches())
    assert counters["tx_sequence_naks"] and counters["rx_sequence_naks"] and counters["retransmits"]
    well_formed(capture)


@each_mtu
@each_family
def test_tshark_accepts_every_opcode_and_pad(lab, family, mtu, tmp_path):
    joined = tmp_path / "all.pcapng"
    for size in (1, 61, 4096, 2 * mtu + 2, 2 * mtu + 3):
        capture = tmp_path / f"{size}.pcapng"
        run_peers(lab, "client", family, size, mtu, count=2, options=f",capture={capture}")
        with joined.open("ab") as file:
            file.write(capture.read_bytes())

    frames = well_formed(joined, "eth.src", "infiniband.bth.opcode", "infiniband.bth.padcnt")
    mac = lab.host.mac("eth0")
    ours = [frame for frame in frames if frame["eth.src"] == mac]
    assert {int(frame["infiniband.bth.opcode"]) for frame in ours} == (
        SEND_AND_WRITE_OPCODES | {ACKNOWLEDGE})
    assert {int(frame["infiniband.bth.padcnt"]) for frame in ours} == {0, 1, 2, 3}
