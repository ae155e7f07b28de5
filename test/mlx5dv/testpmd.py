# SPDX-License-Identifier: BSD-3-Clause
"""Drives dpdk-testpmd through its prompt, on the model or on the ports that on-hardware names."""

import os
import pty
import re
import select
import struct
import subprocess
import time
import uuid
from pathlib import Path

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("ROVE_BUILD", HERE.parents[1] / "build")).resolve()
NO_FORK_SUPPORT = BUILD / "test/mlx5dv/libno_fork_support.so"
ON_MODEL = "MLX5DV_SENDER" not in os.environ
ADAPTERS = (os.environ.get("MLX5DV_SENDER", "mlx5_0"), os.environ.get("MLX5DV_RECEIVER", "mlx5_1"))
SENDER, RECEIVER = 0, 1
TIMEOUT_S = 120
PROMPT = "testpmd> "
# The model's cable waits for a slow receiver. A real one does not, so its rings take all frames.
MEGABYTES, MBUFS, RX_RING = (256, 8192, 128) if ON_MODEL else (512, 81920, 16384)


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def write_pcap(path, frames):
    records = (struct.pack("<4I", 0, 0, len(frame), len(frame)) + frame for frame in frames)
    path.write_bytes(struct.pack("<IHH4I", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 1) + b"".join(records))


def read_pcap(path):
    data, at, frames = path.read_bytes(), 24, []
    while at < len(data):
        (length,) = struct.unpack_from("<I", data, at + 8)
        frames.append(data[at + 16:at + 16 + length])
        at += 16 + length
    return frames


class Cable:
    """Two adapters, which any number of programs share."""

    def __init__(self):
        self.name = uuid.uuid4().hex
        self.profile = "roce-off"
        self.programs = []

    def launcher(self):
        if ON_MODEL:
            return [HERE.parent / "hca/run", "--profile", self.profile, "--share", self.name]
        library = Path(os.environ["ROVE_BUILD"], "drivers/net/mlx5dv/librte_net_mlx5dv.so")
        return ["env", f"LD_PRELOAD={os.environ.get('LD_PRELOAD', '')} {library}"]

    def counter(self, adapter, name):
        command = [*self.launcher(), "hca-model", "get", ADAPTERS[adapter], name]
        return int(subprocess.check_output(command, timeout=TIMEOUT_S).split()[-1])

    def start(self, adapter, *options, queues=1, pcap=None):
        """The adapter becomes port 0, and a net_pcap device with these arguments port 1."""
        devargs = ["net_mlx5dv0", f"ibdev={ADAPTERS[adapter]}", os.environ.get("MLX5DV_DEVARGS")]
        if self.profile == "roce-on":
            devargs.append("allow_roce=1")
        cpus = ",".join(map(str, sorted(os.sched_getaffinity(0))[:8]))
        command = [*self.launcher(), "dpdk-testpmd", "--no-huge", f"-m{MEGABYTES}", "--no-pci"]
        command += ["--no-shconf", "--no-telemetry", f"--lcores=(0,1)@({cpus})"]
        command += ["--vdev", ",".join(filter(None, devargs))]
        command += ["--vdev", f"net_pcap0,{pcap}"] if pcap else []
        command += ["--", "-i", "--no-mlockall", "--no-flush-rx", f"--total-num-mbufs={MBUFS}"]
        command += [f"--rxq={queues}", f"--txq={queues}", f"--rxd={RX_RING}", "--txd=64", *options]
        self.programs.append(Testpmd(command))
        return self.programs[-1]

    def close(self):
        for program in self.programs:
            program.kill()


class Testpmd:
    __test__ = False

    def __init__(self, command):
        # On a pipe, testpmd would keep its output in a buffer.
        self.terminal, other_end = pty.openpty()
        self.process = subprocess.Popen(command, stdin=other_end, stdout=other_end,
                                        stderr=other_end)
        os.close(other_end)
        self.has_prompted = False

    def read_until(self, pattern):
        """With no pattern, reads until the program ends."""
        text, deadline = "", time.monotonic() + TIMEOUT_S
        while not (pattern and re.search(pattern, text, re.S)):
            left = deadline - time.monotonic()
            assert left > 0 and select.select([self.terminal], [], [], left)[0], text
            try:
                text += os.read(self.terminal, 65536).decode(errors="replace")
            except OSError:
                assert not pattern, text
                break
        return text

    def read_available(self):
        text = ""
        while select.select([self.terminal], [], [], 0)[0]:
            text += os.read(self.terminal, 65536).decode(errors="replace")
        return text

    def ask(self, command):
        """Returns what the command printed, even if it failed."""
        if not self.has_prompted:
            print(self.read_until(PROMPT))
            self.has_prompted = True
        os.write(self.terminal, command.encode() + b"\n")
        return self.read_until("\n.*" + PROMPT)

    def __call__(self, *commands):
        """Runs each command, and returns what the last one printed."""
        for command in commands:
            text = self.ask(command)
            assert not re.search("Bad arguments|Command not found|Fail|Caught PMD", text), text
        return text

    def xstats(self, port=0):
        pairs = re.findall(r"^(\w+): (\d+)", self(f"show port xstats {port}"), re.M)
        return {name: int(value) for name, value in pairs}

    def mac(self):
        found = re.search("MAC address: ([0-9A-F:]+)", self("show port info 0"))
        return bytes.fromhex(found[1].replace(":", ""))

    def wait_for_link(self):
        wait_until(lambda: "Link status: up" in self("show port info 0"))

    def quit(self):
        """On the model, a leaked object or any other violation shows in the exit status."""
        os.write(self.terminal, b"quit\n")
        text = self.read_until(None)
        assert self.process.wait(TIMEOUT_S) == 0, text

    def kill(self):
        # The model's launcher passes this signal on, and cleans up.
        self.process.terminate()
        try:
            self.process.wait(10)
        except subprocess.TimeoutExpired:
            self.process.kill()
        os.close(self.terminal)
