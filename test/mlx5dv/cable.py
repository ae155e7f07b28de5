# SPDX-License-Identifier: BSD-3-Clause
"""Starts testpmd on the modelled adapters, or on the ports that on-hardware names."""

import os
import subprocess
import uuid

from harness.host import BUILD
from harness.model import RUN
from harness.testpmd import TIMEOUT_S, Testpmd, command_line

NO_FORK_SUPPORT = BUILD / "test/mlx5dv/libno_fork_support.so"
ON_MODEL = "MLX5DV_SENDER" not in os.environ
ADAPTERS = (os.environ.get("MLX5DV_SENDER", "mlx5_0"), os.environ.get("MLX5DV_RECEIVER", "mlx5_1"))
SENDER, RECEIVER = 0, 1
# The model's cable waits for a slow receiver. A real one does not, so its rings take all frames.
MEGABYTES, MBUFS, RX_RING = (256, 8192, 128) if ON_MODEL else (512, 81920, 16384)


class Cable:
    """Two adapters, which any number of programs share."""

    def __init__(self):
        self.name = uuid.uuid4().hex
        self.profile = "roce-off"
        self.programs = []

    def launcher(self):
        if ON_MODEL:
            return [RUN, "--profile", self.profile, "--share", self.name]
        library = BUILD / "drivers/net/mlx5dv/librte_net_mlx5dv.so"
        return ["env", f"LD_PRELOAD={os.environ.get('LD_PRELOAD', '')} {library}"]

    def counter(self, adapter, name):
        command = [*self.launcher(), "hca-model", "get", ADAPTERS[adapter], name]
        return int(subprocess.check_output(command, timeout=TIMEOUT_S).split()[-1])

    def start(self, adapter, *options, queues=1, pcap=None):
        """The adapter becomes port 0, and a net_pcap device with these arguments port 1."""
        devargs = ["net_mlx5dv0", f"ibdev={ADAPTERS[adapter]}", os.environ.get("MLX5DV_DEVARGS")]
        if self.profile == "roce-on":
            devargs.append("allow_roce=1")
        eal = ["--no-pci", "--vdev", ",".join(filter(None, devargs))]
        eal += ["--vdev", f"net_pcap0,{pcap}"] if pcap else []
        return self.launch(*command_line(MEGABYTES, MBUFS, eal, [
            "-i", f"--rxq={queues}", f"--txq={queues}", f"--rxd={RX_RING}", "--txd=64", *options]))

    def launch(self, *command):
        self.programs.append(Testpmd([*self.launcher(), *command]))
        return self.programs[-1]

    def close(self):
        for program in self.programs:
            program.kill()
