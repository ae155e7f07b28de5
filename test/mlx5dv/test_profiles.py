# SPDX-License-Identifier: BSD-3-Clause
"""testpmd forwards between the two adapters of each profile of the model."""

import subprocess

import pytest

from harness.model import RUN
from harness.testpmd import command_line, wait_until

BURST = 32
MACS = "02:00:00:00:c6:00", "02:00:00:00:c6:01"


def profiles():
    """The launcher lists them when it is given a wrong one."""
    refusal = subprocess.run([RUN, "--profile", "?", "true"], text=True, capture_output=True)
    return refusal.stderr.split("there are:")[1].split()


def start(cable, queues, *options, devargs=""):
    devices = [f"--vdev=net_mlx5dv{port},ibdev=mlx5_{port}{devargs}" for port in (0, 1)]
    return cable.launch(*command_line(128, 16384, ["--no-pci", *devices], [
        "-i", f"--rxq={queues}", f"--txq={queues}", "--rxd=128", "--txd=128", "--rss-udp",
        "--txonly-multi-flow", "--forward-mode=mac", f"--eth-peer=0,{MACS[1]}",
        f"--eth-peer=1,{MACS[0]}", *options]))


def has_forwarded(testpmd, port, queues):
    """Each queue starts with one burst. More than that can only have come round the cable."""
    stats = testpmd.xstats(port)
    return all(stats[f"rx_q{q}_packets"] > 0 and stats[f"tx_q{q}_packets"] > BURST
               for q in range(queues))


@pytest.mark.parametrize("profile", profiles())
def test_testpmd_forwards_with_1_2_3_and_16_queues(cable, profile):
    cable.profile = profile
    testpmd = start(cable, 2)
    for queues in 2, 1, 3, 16:
        if queues != 2:
            testpmd("port stop all", f"port config all rxq {queues}",
                    f"port config all txq {queues}", "port start all", "clear port xstats all")
        assert "Link status: up" in testpmd("show port info 0")
        testpmd("start tx_first")
        for port in 0, 1:
            wait_until(lambda: has_forwarded(testpmd, port, queues))
        testpmd("stop")
        for port in 0, 1:
            stats = testpmd.xstats(port)
            assert stats["rx_errors"] == stats["tx_errors"] == 0
    testpmd.quit()


def test_a_bonded_ports_interface_is_the_bond(cable):
    cable.profile = "bond"
    testpmd = start(cable, 1)
    testpmd.wait_for_link()
    subprocess.run([*cable.launcher(), "hca-model", "set", "mlx5_1", "cap_net_admin=0"], check=True)
    assert "cannot set the state of hcabond1" in testpmd.ask("set link-down port 1")
    testpmd.quit()


@pytest.mark.parametrize("multi_packet", [0, 1])
def test_testpmd_forwards_from_a_pool_outside_the_heap(cable, multi_packet):
    testpmd = start(cable, 2, "--mp-alloc=anon", devargs=f",rx_multi_packet={multi_packet}")
    testpmd("start tx_first")
    assert testpmd.xstats()["tx_unregistered_memory_errors"] == 0
    wait_until(lambda: has_forwarded(testpmd, 0, 2))
    testpmd("stop")
    testpmd.quit()
