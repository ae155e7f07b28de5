# SPDX-License-Identifier: BSD-3-Clause
"""Runs interface_workers.c on an interface, bare and in a tunnel."""

import pytest
from harness.host import BUILD
from harness.network import address


@pytest.mark.parametrize("options", ["", f",vxlan=42@{address('ipv4', 2)}"], ids=["bare", "tunnel"])
def test_the_workers_of_one_device_reach_each_other(network, options):
    host, _ = network.host(1), network.host(2)
    host.run("env", f"ROVE_DEVICE=eth0{options}", BUILD / "test/embed/interface_workers")
