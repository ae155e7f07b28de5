# SPDX-License-Identifier: BSD-3-Clause
"""The commands agree on selective recovery by themselves, and the options turn each mode off."""

import pytest
from harness.dissect import well_formed
from harness.host import ROVE
from harness.pingpong import verified

LONG_MESSAGES = ["--json", "-c", "-s", "64k", "-m", 256, "-n", 10]
REPORT = "192"


def test_pingpong_resends_only_what_is_lost(pair, tmp_path):
    capture = tmp_path / "capture"
    ends = pair(*LONG_MESSAGES, client=["-d", f"shm,loss=2%,capture={capture}"])
    server, client = (verified(end, 10)["counters"] for end in ends)
    assert 0 < client["retransmits"] <= client["fault_lost"]
    assert server["rx_early"] > 0 and server["tx_sequence_naks"] == 0
    assert REPORT in {frame["infiniband.bth.opcode"]
                      for frame in well_formed(capture, "infiniband.bth.opcode")}


def test_one_end_can_refuse_selective_recovery(pair):
    ends = pair(*LONG_MESSAGES, client=["-d", "shm,loss=2%,selective=off"])
    server, client = (verified(end, 10)["counters"] for end in ends)
    assert server["tx_sequence_naks"] > 0
    assert server["tx_reports"] == client["drop_not_agreed"] == 0


@pytest.mark.parametrize("how", [[], ["-R"]], ids=["socket", "manager"])
def test_perf_reads_again_only_the_lost_responses(local, how):
    counters = local.start(ROVE, "perf", "read-bw", *how, "-d", "loop,loss=1%", "-s", "64k",
                           "-n", 300, "--verify", "--json").finish().counters
    assert counters["recalls"] > 0 and counters["rx_sequence_naks"] == 0


def test_early_requests_stay_intact_in_the_ports_mbufs(local):
    counters = local.start(ROVE, "perf", "send-bw", "-d", "loop,loss=2%", "-s", "64k", "-m", 4096,
                           "-n", 1000, "--verify", "--json").finish().counters
    assert counters["rx_reports"] > 0 and counters["rx_sequence_naks"] == 0


@pytest.mark.parametrize("option, probes", [("probe=on", True), ("probe=off", False)])
def test_a_lost_tail_is_probed_for(local, option, probes):
    process = local.pingpong("-d", f"loop,loss=5%,{option}", "--json", "-c", "-s", 64, "-n", 60)
    assert (verified(process, 60)["counters"]["probes"] > 0) == probes
