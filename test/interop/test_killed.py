# SPDX-License-Identifier: BSD-3-Clause
"""Linux is told when a program under rove run is killed, as if that had a kernel of its own."""

import os
import signal

import pytest
from cases import await_guest
from harness.network import address, port_device
from harness.verbs import rove_run, wait_asleep

PORT_NUMBER = 102


@pytest.mark.parametrize("role, family, kind", [
    ("client", "ipv4", "kernel"), ("server", "ipv6", "kernel"), ("client", "ipv6", "port")])
def test_linux_gets_a_disconnect(lab, role, family, kind):
    host, device = lab.host, ["-d", "eth0"]
    if kind == "port":
        host = lab.network.namespace()
        lab.network.plug_port(host, "port0")
        spec, eal = port_device("port0", PORT_NUMBER)
        device = ["-d", spec, "--eal", eal]
    server = address(family, (lab.host if role == "server" else lab.guest).number)
    rping = ["rping", "-v", "-a", server]
    if role == "server":
        rove = wait_asleep(host.start(*rove_run(*device, *rping, "-s")))
        linux = lab.guest.start(*rping, "-c")
    else:
        linux = lab.guest.start(*rping, "-s")
        await_guest(lab, "LISTEN")
        rove = host.start(*rove_run(*device, *rping, "-c"))
    linux.wait_for_output("ping data")
    os.killpg(rove.popen.pid, signal.SIGKILL)
    rove.finish(-signal.SIGKILL)
    linux.wait_for_output("DISCONNECT EVENT")
