# SPDX-License-Identifier: BSD-3-Clause
"""The combinations that both programs are tested in."""

import pytest
from harness.network import FAMILIES

MIB = 1 << 20

each_role = pytest.mark.parametrize("role", ["client", "server"])  # Rove's
each_family = pytest.mark.parametrize("family", FAMILIES)
each_mtu = pytest.mark.parametrize("mtu", [1024, 4096])
# Each size with every pair of a role, a family and an MTU: half of all combinations.
each_case = pytest.mark.parametrize("role,family,size,mtu", [
    (role, family, size, [1024, 4096][(r + f + s) % 2])
    for r, role in enumerate(["client", "server"]) for f, family in enumerate(FAMILIES)
    for s, size in enumerate([1, 61, 4096, MIB])])


def lose_one_percent(lab, condition=""):
    """In the switch, and counted for each direction."""
    lab.network.filter(*(f"{port} guest udp dport 4791 {condition} numgen random mod 100 == 0 "
                         "counter drop" for port in ("iifname", "oifname")))


def await_guest(lab, state):
    lab.guest.run("sh", "-c", f"until rdma res show cm_id | grep -q ' {state} '; do :; done")
