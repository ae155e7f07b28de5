# SPDX-License-Identifier: BSD-3-Clause
"""One host whose next hops are static entries, and a look at the frames that Rove sends to them."""

import ipaddress
import socket
import struct
from collections import namedtuple

from harness.host import BUILD
from harness.network import FAMILIES, ROCE_PORT, address
from harness.process import wait_until

ETH_P_ALL = 3
GATEWAYS = 251, 252
FAR = 5  # the subnet beyond them
VXLAN_PORT = 4789

Frame = namedtuple("Frame", "to mac source hop_limit port")


def mac_of(number):
    return f"02:00:00:00:00:{number:02x}"


def parse(data, udp_port):
    if data[12:14] == b"\x08\x00":
        protocol, hop_limit, source, udp = data[23], data[22], data[26:30], 34
    else:
        protocol, hop_limit, source, udp = data[20], data[21], data[22:38], 54
    if protocol != socket.IPPROTO_UDP or data[udp + 2:udp + 4] != struct.pack("!H", udp_port):
        return None
    return Frame(data[:6].hex(":"), data[6:12].hex(":"), str(ipaddress.ip_address(source)),
                 hop_limit, int.from_bytes(data[udp:udp + 2], "big"))


class Wire:
    def __init__(self, network, family):
        self.network, self.family, self.host = network, family, network.host(1)
        self.peer = address(family, 2, FAR)
        self.subnet = address(family, 0, FAR) + ("/24" if family == "ipv4" else "/64")
        self.host.ip(*(f"neigh add {address(each, number)} lladdr {mac_of(number)} dev eth0"
                       for each in FAMILIES for number in GATEWAYS))
        self.tap = self.host.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
        self.tap.bind(("eth0", ETH_P_ALL))
        self.tap.setblocking(False)
        self.udp_port = ROCE_PORT

    def via(self, number):
        return f"via {address(self.family, number)}"

    def route(self, number, more=""):
        self.host.ip(f"route replace {self.subnet} {self.via(number)} {more}")

    def ip(self, command):
        """For the commands that cannot tell the family from their addresses."""
        return self.host.run("ip", "-" + self.family[-1], "-json", *command.split())

    def send(self, peer=None, gid=-1, traffic_class=0, hop_limit=0, flows=1, spec="eth0"):
        self.sender = self.host.start(BUILD / "test/net/sender", spec, peer or self.peer, gid,
                                      traffic_class, hop_limit, flows)
        return self.sender

    def send_in_tunnel(self):
        """The inner peer is a group, which needs no ARP."""
        self.udp_port = VXLAN_PORT
        return self.send("233.252.0.1", spec=f"eth0,vxlan=42@{self.peer},inner=198.19.0.1/24")

    def read(self):
        frames = []
        while True:
            try:
                frames.append(parse(self.tap.recv(128), self.udp_port))
            except BlockingIOError:
                return [frame for frame in frames if frame]
            except OSError:  # the interface was down
                pass

    def first(self):
        frames = []
        self.sender.wait_for(lambda: frames.extend(self.read()) or frames, "its first frame")
        return frames[0]

    def wait(self, **fields):
        wait_until(lambda: any(frame == frame._replace(**fields) for frame in self.read()),
                   f"a frame with {fields}")
