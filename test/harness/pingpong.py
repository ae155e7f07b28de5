# SPDX-License-Identifier: BSD-3-Clause
"""Reads what rove pingpong says, and plays the TCP part of ibv_rc_pingpong by hand."""

import ipaddress
import random
import re
import socket
from collections import namedtuple
from contextlib import suppress

from .process import TIMEOUT

DEFAULT_PORT = 18515
FOR_EVER = 2**32 - 1  # exchanges
NOTE = "rove pingpong: running without hugepages"

Address = namedtuple("Address", "qpn psn gid")

# Below the ports that the kernel hands to clients.
unused_ports = iter(random.sample(range(20000, 32000), 2000))


def free_port():
    for port in unused_ports:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port


def complaint(process, status=1):
    """Waits for a run to fail, checks that it says why in one line, and returns that."""
    result = process.finish(status)
    lines = [line for line in result.err.splitlines() if not line.endswith(NOTE.split(":")[1])]
    assert len(lines) == 1 and re.match(r"rove \w+: ", lines[0]), result.err
    return lines[0]


def verified(process, iters=1000):
    """Waits for a run with --json and -c to end well, and returns its JSON."""
    report = process.finish().json
    assert (report["iters"], report["checked"]) == (iters, True)
    return report


def wait_for_exchanges(ends):
    """An end with -e goes to sleep about once for each message."""
    def sleeps(end):
        return int(end.status_field("voluntary_ctxt_switches"))

    for end, before in [(end, sleeps(end)) for end in ends]:
        end.wait_for(lambda: sleeps(end) > before + 50, "more exchanges")


def as_gid(text):
    return ipaddress.IPv6Address(text if ":" in text else f"::ffff:{text}")


def format_address(address):
    return f"0000:{address.qpn:06x}:{address.psn:06x}:{address.gid.packed.hex()}\0".encode()


def greet(connection, ours):
    """The upstream client's whole exchange. Returns the server's address."""
    connection.settimeout(TIMEOUT)
    greeting = format_address(ours)
    connection.sendall(greeting)
    _, qpn, psn, gid = connection.recv(len(greeting), socket.MSG_WAITALL)[:-1].decode().split(":")
    connection.sendall(b"done\0")
    return Address(int(qpn, 16), int(psn, 16), ipaddress.IPv6Address(bytes.fromhex(gid)))
