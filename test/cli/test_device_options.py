# SPDX-License-Identifier: BSD-3-Clause
"""The options that capture frames, and those that mistreat them."""

import re

import pytest
from harness.dissect import dissect, well_formed
from harness.pingpong import complaint, verified

# Long messages, so that a later packet shows most losses and few wait for the timer.
LONG_MESSAGES = ["--json", "-c", "-s", "64k", "-m", 256, "-n", 10]
SEND_ONLY, ACKNOWLEDGE = "4", "17"
INBOUND, OUTBOUND = 1, 2


def test_a_capture_holds_every_frame_with_its_direction(pair, tmp_path):
    capture = tmp_path / "client.pcapng"
    server, client = pair("--json", "-s", 61, "-n", 20,
                          client=["-d", f"shm,selective=off,capture={capture}"])
    server.finish()
    counters = client.finish().counters
    frames = well_formed(capture, "frame.packet_flags_direction", "infiniband.bth.opcode",
                         "infiniband.bth.psn", "frame.time_epoch")
    for direction, counter in ((INBOUND, "rx_packets"), (OUTBOUND, "tx_packets")):
        ours = [frame for frame in frames
                if int(frame["frame.packet_flags_direction"], 0) == direction]
        # A last ACK may leave when the QP is destroyed, after the counters were read.
        assert len(ours) - counters[counter] in (0, 1)
        assert len({frame["infiniband.bth.psn"] for frame in ours
                    if frame["infiniband.bth.opcode"] == SEND_ONLY}) == 20
    assert {frame["infiniband.bth.opcode"] for frame in frames} == {SEND_ONLY, ACKNOWLEDGE}
    times = [float(frame["frame.time_epoch"]) for frame in frames]
    assert times[0] == pytest.approx(capture.stat().st_mtime, abs=3600)


def test_a_capture_needs_a_place(local, tmp_path):
    line = complaint(local.pingpong("-d", f"loop,capture={tmp_path}/no/file"))
    assert re.search("cannot create the capture file .*No such file", line)


def test_a_full_disk_fails_the_run(local):
    line = complaint(local.pingpong("-d", "loop,capture=/dev/full", "-n", 50))
    assert "the capture file is incomplete: No space left" in line


def test_two_ends_cannot_share_a_capture(pair, tmp_path):
    _, client = pair("-d", f"shm,capture={tmp_path}/file")
    assert re.search("another device is capturing.*choose another file", complaint(client))


@pytest.mark.parametrize("option, done, seen", [("loss", "fault_lost", "drop_out_of_order"),
                                                ("reorder", "fault_reordered", "tx_sequence_naks"),
                                                ("dup", "fault_duplicated", "drop_duplicate"),
                                                ("corrupt", "fault_corrupted", "drop_bad_icrc")])
def test_a_fault_reaches_the_peer_and_is_overcome(pair, option, done, seen):
    ends = pair(*LONG_MESSAGES, client=["-d", f"shm,selective=off,{option}=0.01"])
    server, client = (verified(end, 10)["counters"] for end in ends)
    assert 0.004 < client[done] / client["tx_packets"] < 0.025
    assert server[seen] > 0
    assert [name for name in client if name.startswith("fault_") and client[name]] == [done]


def test_all_faults_at_once_are_overcome_and_shown(local):
    process = local.pingpong(*LONG_MESSAGES, "-d", "loop,loss=1%,reorder=1%,dup=1%,corrupt=1%")
    verified(process, 10)
    assert re.search(r"^Counters: .*retransmits \d+.*fault_lost \d+", process.read("stderr"), re.M)


def test_a_seed_repeats_its_faults(local, tmp_path):
    def duplicated(seed):
        """Which of the first packets were sent twice. No ACK can come between those."""
        capture = tmp_path / "capture"
        local.pingpong("-d", f"loop,probe=off,dup=0.5,seed={seed},capture={capture}",
                       "-n", 1, "-m", 256, "-s", "8k").finish()
        psns = [frame["infiniband.bth.psn"]
                for frame in dissect(capture, "infiniband.bth.psn", "infiniband.bth.opcode")
                if frame["infiniband.bth.opcode"] != ACKNOWLEDGE][:32]
        return [one == other for one, other in zip(psns, psns[1:])]

    assert duplicated(1) == duplicated(1) != duplicated(2)


def test_total_loss_is_explained(pair):
    for end in pair("-u", 14, client=["-d", "shm,loss=1"]):
        assert "retry exceeded: no packet at all came from" in complaint(end)
