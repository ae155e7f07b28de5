# SPDX-License-Identifier: BSD-3-Clause
"""A pingpong client whose every frame the test chooses."""

import socket
from dataclasses import replace

from ends import make_end
from frames import ACKNOWLEDGE, IPV4, IPV6, SEND_ONLY, Path
from harness.network import ROCE_PORT, address
from harness.pingpong import DEFAULT_PORT, Address, as_gid, greet

QPN, PSN = 0x11, 0x123456
# What ibv_rc_pingpong sends first.
MESSAGE = b"\x7b" * 64
ACK_WITHOUT_CREDITS = b"\x1f\x00\x00\x01"
MAX_FRAMES = 1000


class ScriptedClient:
    """Starts a server for one checked exchange, and connects to it as ibv_rc_pingpong would."""

    def __init__(self, network, kind, family):
        end, host = make_end(network, kind, 1), network.host(2)
        self.host = host
        # As a real peer does, it keeps its kernel from refusing the port.
        host.socket(socket.AF_INET6, socket.SOCK_DGRAM).bind(("::", ROCE_PORT))
        self.path = Path(host.mac("eth0"), end.host.mac(end.interface), address(family, 2),
                         end.address(family))
        self.server = end.pingpong("--json", "-c", "-n", 1, "-u", 14,
                                   "-s", len(MESSAGE)).wait_listening()
        self.wire = host.socket(socket.AF_PACKET, socket.SOCK_RAW)
        self.wire.bind(("eth0", IPV6 if self.path.ipv6 else IPV4))

        connection = host.socket()
        connection.connect((address("ipv4", 1), DEFAULT_PORT))
        self.theirs = greet(connection, Address(QPN, PSN, as_gid(self.path.source)))

    def message(self, path=(), **changes):
        """The frame that the server waits for, but for the changes."""
        fields = {"opcode": SEND_ONLY, "qpn": self.theirs.qpn, "psn": PSN, "body": MESSAGE}
        return replace(self.path, **dict(path)).roce(**fields | changes)

    def send(self, *frames):
        for frame in frames:
            self.wire.send(frame)

    def await_reply(self):
        for _ in range(MAX_FRAMES):
            frame = self.wire.recv(9000)
            if self.path.opcode_of(frame) == SEND_ONLY:
                return
        raise AssertionError("the server did not reply")

    def finish(self):
        """Runs the exchange, and returns the server's counters."""
        self.send(self.message())
        self.await_reply()
        self.send(self.message(opcode=ACKNOWLEDGE, psn=self.theirs.psn, body=ACK_WITHOUT_CREDITS))
        return self.server.finish().counters

    def server_error(self):
        return self.server.finish(1).json["error"]
