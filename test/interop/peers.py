# SPDX-License-Identifier: BSD-3-Clause
"""The two programs that are built from peer/."""

import re
from collections import Counter

from harness.host import BUILD

ROVE_PEER = BUILD / "test/interop/rove-peer"
VERBS_PEER = "/share/verbs-peer"  # in the guest
SCENARIOS = ["send", "send-imm", "write", "write-imm", "read"]  # at every size
OTHER_RC = ["fetch-add", "compare-swap", "atomic-write", "invalidate", "srq"]
REFUSALS = ["refused-write", "refused-read", "refused-atomic"]
DATAGRAMS = ["ud", "ud-imm", "multicast"]


def finish_peers(rove, verbs, scenarios=SCENARIOS):
    """Checks that both ends passed every scenario, and returns Rove's counters."""
    outputs = rove.finish().out, verbs.finish().out
    for output in outputs:
        assert re.findall(r"^verified (.*)", output, re.M) == scenarios
    counters = Counter({name: int(n) for name, n in re.findall(r"counter (\w+) (\d+)", outputs[0])})
    assert counters["rx_packets"] > 0 and counters["drop_bad_icrc"] == 0
    return counters
