# SPDX-License-Identifier: BSD-3-Clause
"""DPDK's own tools as secondary processes. Needs hugepages, and a mount namespace of its own."""

import os
import re
import signal
import subprocess

import pytest

from cable import Cable
from harness.testpmd import CPUS, TIMEOUT_S, wait_until

# ASan occupies the EAL's usual address, and a random one may be taken in a secondary process.
BASE_ADDRESS = 1 << 45
DEVICES = {
    "pci": ["-ac6:00.0", "-ac6:00.1"],
    "vdev": ["--no-pci", "--vdev=net_mlx5dv0,ibdev=mlx5_0", "--vdev=net_mlx5dv1,ibdev=mlx5_1"],
}


@pytest.fixture
def cable(tmp_path, monkeypatch):
    monkeypatch.setenv("RUNTIME_DIRECTORY", str(tmp_path))
    (tmp_path / "huge").mkdir()
    subprocess.run(["mount", "-t", "hugetlbfs", "-o", "pagesize=2M", "none", tmp_path / "huge"],
                   check=True)
    cable = Cable()
    yield cable
    cable.close()
    subprocess.run(["umount", "--lazy", tmp_path / "huge"], check=True)


def start_primary(cable, directory, bus):
    primary = cable.launch("dpdk-testpmd", f"--huge-dir={directory}/huge",
                           f"--base-virtaddr={BASE_ADDRESS:#x}", "--no-telemetry",
                           f"--lcores=(0,1)@({CPUS})", *DEVICES[bus], "--", "-i",
                           "--no-mlockall", "--total-num-mbufs=2048", "--rxd=128", "--txd=64")
    primary("set fwd rxonly", "set burst 8")
    return primary


def send_one_burst(primary):
    before = primary.xstats(1)["rx_good_packets"]
    primary("start tx_first")
    wait_until(lambda: primary.xstats(1)["rx_good_packets"] == before + 8)
    primary("stop")


@pytest.mark.parametrize("bus", DEVICES)
def test_proc_info_shows_the_ports_and_leaves_them_running(cable, tmp_path, bus):
    def proc_info(*options):
        eal = ["--no-pci"] if bus == "vdev" else []
        return subprocess.check_output([*cable.launcher(), "dpdk-proc-info", *eal, "--", *options],
                                       text=True, timeout=TIMEOUT_S)

    primary = start_primary(cable, tmp_path, bus)
    send_one_burst(primary)
    shown = proc_info("--xstats", "--show-port", "--firmware-version", "-p", "2")
    xstats = {name: int(value) for name, value in re.findall(r"^(\w+): (\d+)$", shown, re.M)}
    assert xstats == primary.xstats(1)
    assert xstats["rx_good_bytes"] == 8 * 64
    for text in ["driver net_mlx5dv", "Link up at 100 Gbps", "02:00:00:00:C6:01", "22.39.1002",
                 "burst mode : Vector"]:
        assert text in shown
    proc_info("--xstats-reset")
    assert primary.xstats(1)["rx_good_packets"] == 0
    send_one_burst(primary)
    primary.quit()


def test_dumpcap_captures_and_changes_no_filter(cable, tmp_path):
    def frames():
        send_one_burst(primary)
        return dumpcap.poll() is not None

    primary = start_primary(cable, tmp_path, "pci")
    capture = tmp_path / "capture.pcapng"
    # Both processes have to number the mempool drivers alike, and testpmd is linked with one.
    libraries = subprocess.check_output(["ldd", "/usr/bin/dpdk-testpmd"], text=True)
    preload = " ".join(re.findall(r"\S+/librte_mempool_\S+", libraries))
    dumpcap = subprocess.Popen([*cable.launcher(), "sh", "-c",
                                'LD_PRELOAD="$LD_PRELOAD $0" exec "$@"', preload, "dpdk-dumpcap",
                                "-i", "0000:c6:00.1", "-c16", "-N64", "-w", capture])
    try:
        wait_until(frames)
    finally:
        dumpcap.send_signal(signal.SIGTERM)
    assert dumpcap.returncode == 0
    sources = subprocess.check_output(["tshark", "-n", "-r", capture, "-Yudp", "-Tfields",
                                       "-eeth.src"], text=True).split()
    assert len(sources) >= 16 and set(sources) == {"02:00:00:00:c6:00", "02:00:00:00:c6:01"}
    assert "Promiscuous mode: enabled" in primary("show port info 1")
    primary.quit()


def test_a_secondary_cannot_forward_or_change_the_port(cable, tmp_path):
    primary = start_primary(cable, tmp_path, "pci")
    secondary = cable.launch("dpdk-testpmd", "--proc-type=secondary", "--no-telemetry",
                             f"--lcores=(2,3)@({CPUS})", "--", "-i", "--no-mlockall",
                             "--total-num-mbufs=2048", "--no-flush-rx")
    assert "not supported" in secondary.ask("mac_addr add 0 02:00:00:00:00:01")
    # The forwarding lcore's message may land in the middle of the prompt.
    os.write(secondary.terminal, b"start\n")
    secondary.read_until("a secondary process cannot receive or transmit")
    secondary.quit()
    send_one_burst(primary)
    primary.quit()
