# SPDX-License-Identifier: BSD-3-Clause
"""Which driver gets a PCI device, when DPDK's own mlx5 driver is loaded too."""

import re
import subprocess
from pathlib import Path

import pytest

from harness.host import BUILD
from harness.model import RUN
from harness.testpmd import TIMEOUT_S, command_line

OURS, DPDKS = "net_mlx5dv", "mlx5_pci"


def run_testpmd(*eal, commands=(), wrapper=()):
    command = [*wrapper, RUN, *command_line(64, 2048, eal, ["-i", "--disable-device-start"])]
    script = "".join(f"{each}\n" for each in [*commands, "show port summary all", "quit"])
    return subprocess.run(command, input=script, text=True, errors="replace", timeout=TIMEOUT_S,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT)


def drivers(result):
    """By PCI function."""
    assert result.returncode == 0, result.stdout
    return dict(re.findall(r"^\d+ +\S+ +(?:0000:)?c6:00\.(\d) +(\S+)", result.stdout, re.M))


@pytest.mark.parametrize("eal, expected", [
    (["-ac6:00.0", "-ac6:00.1,dv_flow_en=0"], {"0": OURS, "1": DPDKS}),
    (["-ac6:00.0,driver=mlx5", "-ac6:00.1,tx_inline=64"], {"0": DPDKS, "1": OURS}),
    (["-ac6:00.1,driver=mlx5dv"], {"1": OURS}),
])
def test_the_arguments_choose_the_driver(eal, expected):
    assert drivers(run_testpmd(*eal)) == expected


def test_an_adapter_that_was_not_named_is_left_alone():
    assert drivers(run_testpmd()) == {"0": DPDKS, "1": DPDKS}


def test_a_port_can_be_detached_and_attached_again():
    result = run_testpmd("-ac6:00.0", commands=[
        "port attach 0000:c6:00.1", "port attach 0000:c6:00.1", "port start all", "port stop all",
        "port detach 0", "port close 1", "port attach 0000:c6:00.0"])
    assert re.findall(r"taking (\S+ \S+);", result.stdout) == [
        "0000:c6:00.0 (mlx5_0)", "0000:c6:00.1 (mlx5_1)", "0000:c6:00.0 (mlx5_0)"]
    assert drivers(result) == {"0": OURS}


def test_a_closed_port_can_be_attached_again_by_this_driver_alone():
    result = run_testpmd("-a0000:c6:00.0", "-a0000:c6:00.1", commands=[
        "port close all", "port attach 0000:c6:00.0", "port attach 0000:c6:00.1,driver=mlx5"])
    assert drivers(result) == {"0": OURS}
    assert "0000:c6:00.1 still belongs to this driver" in result.stdout


def test_bad_arguments_are_named():
    result = run_testpmd("-ac6:00.0,ibdev=mlx5_1", "-ac6:00.1,rx_vector=0,dv_flow_en=0")
    assert "mlx5_1 is not at 0000:c6:00.0" in result.stdout
    assert 'unknown argument "dv_flow_en"' in result.stdout
    assert "taking" not in result.stdout


def test_an_installed_copy_takes_only_what_asks_for_it(tmp_path):
    maps = subprocess.check_output(["ldd", "/usr/bin/dpdk-testpmd"], text=True)
    plugins = Path(re.search(r"=> (\S+/pmds-[^/]+)/", maps)[1])
    (tmp_path / "librte_net_mlx5dv.so").symlink_to(
        (BUILD / "drivers/net/mlx5dv/librte_net_mlx5dv.so").resolve())
    tmp_path.chmod(0o755)
    script = f'mount -t overlay -o lowerdir={tmp_path}:{plugins} none {plugins} && exec "$@"'
    result = run_testpmd("-ac6:00.0", "-ac6:00.1,driver=mlx5dv",
                         wrapper=["unshare", "--mount", "sh", "-c", script, "sh"])
    assert drivers(result) == {"0": DPDKS, "1": OURS}
