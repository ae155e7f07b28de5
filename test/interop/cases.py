# SPDX-License-Identifier: BSD-3-Clause
"""The combinations that both programs are tested in."""

import pytest
from harness.network import FAMILIES

MIB = 1 << 20

each_role = pytest.mark.parametrize("role", ["client", "server"])  # Rove's
each_family = pytest.mark.parametrize("family", FAMILIES)
each_size = pytest.mark.parametrize("size", [1, 61, 4096, MIB])
each_mtu = pytest.mark.parametrize("mtu", [1024, 4096])


def lose_one_percent(lab, condition=""):
    """In the switch, and counted for each direction."""
    lab.network.filter(*(f"{port} guest udp dport 4791 {condition} numgen random mod 100 == 0 "
                         "counter drop" for port in ("iifname", "oifname")))
