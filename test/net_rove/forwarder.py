# SPDX-License-Identifier: BSD-3-Clause
"""Debian's testpmd with a net_rove port, and frames to send through it."""

import random
import re
import subprocess

from harness.host import BUILD
from harness.process import wait_until
from harness.testpmd import PROMPT, Testpmd, command_line

DRIVER = BUILD / "drivers/net/rove/librte_net_rove.so"
EXPERIMENTAL = 0x88B5
MBUFS = 4096
# Another thread prints the events, at any moment and in pieces.
TORN_PROMPT = r"(?:\s|Port \d+: [\w ]+ event)*".join(PROMPT)


def preload():
    """AddressSanitizer's runtime has to come first."""
    libraries = subprocess.check_output(["ldd", DRIVER], text=True)
    return " ".join([*re.findall(r"=> (\S*libasan\S*)", libraries), str(DRIVER)])


def command(arguments, *options, before=None, after=None, lcores=1, on_model=False):
    """The model's launcher preloads the driver itself."""
    devices = filter(None, [before, f"net_rove0,{arguments}", after])
    environment = [] if on_model else [f"LD_PRELOAD={preload()}", "ASAN_OPTIONS=detect_leaks=0"]
    return ["env", *environment, *command_line(
        192, MBUFS, ["--no-pci", *(f"--vdev={each}" for each in devices)],
        ["--disable-link-check", "--mbcache=0", f"--nb-cores={lcores}", *options], 1 + lcores)]


def frame(to, source, size=64):
    return bytes.fromhex(f"{to}{source}{EXPERIMENTAL:04x}") + random.randbytes(size - 14)


def frames(count, longest=1514):
    sizes = [14, longest, *(random.randint(14, longest) for _ in range(count - 2))]
    return [frame("020000000002", "020000000001", size) for size in sizes]


class Forwarder(Testpmd):
    """It forwards between net_rove and the device `after` it, and retries where a port is full."""

    def __init__(self, host, arguments, *options, **devices):
        environment = [f"{name}={value}" for name, value in host.env.items()
                       if re.match("ROVE_|TMPDIR|XDG_RUNTIME_DIR", name)]
        super().__init__(["env", *environment, *host.prefix,
                          *command(arguments, "-i", *options, **devices)])
        self.port = int("before" in devices)
        self.has_partner = "after" in devices
        self.transcript = ""
        self("set burst tx delay 100 retry 600000", "set fwd io retry")

    def read_until(self, pattern):
        text = super().read_until(pattern and pattern.replace(PROMPT, TORN_PROMPT))
        self.transcript += text
        return text

    def wait_event(self, name, count=1):
        wait_until(lambda: self("") and self.transcript.count(f": {name} event") >= count, name)

    def info(self):
        return self(f"show port info {self.port}")

    def wait_link(self, state="up"):
        wait_until(lambda: f"Link status: {state}" in self.info(), f"the link to be {state}")

    def count(self, name):
        return self.xstats(self.port)[name]

    def wait_count(self, name, least):
        wait_until(lambda: self.count(name) >= least, f"{name} to reach {least}")

    def quit(self):
        """Each mbuf must be back in the pool once net_rove has stopped. A TAP keeps some longer."""
        self("stop", "port stop all", *[f"port close {self.port + 1}"] * self.has_partner)
        assert f"common_pool_count={MBUFS}" in self("dump_mempool").split("<mb_pool_0>")[1][:900]
        super().quit()
