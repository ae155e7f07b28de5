# SPDX-License-Identifier: BSD-3-Clause
"""Builds frames from the specifications alone, with any field wrong on request."""

import struct
import zlib
from dataclasses import dataclass
from ipaddress import ip_address

from harness.network import ROCE_PORT

SEND_ONLY, WRITE_ONLY, ACKNOWLEDGE, UD_SEND_ONLY = 0x04, 0x0a, 0x11, 0x64
ICMP, UDP, ICMPV6 = 1, 17, 58
IPV4, ARP, VLAN, IPV6 = 0x0800, 0x0806, 0x8100, 0x86dd
DONT_FRAGMENT, MORE_FRAGMENTS = 0x4000, 0x2000


def checksum(data):
    total = sum(struct.unpack(f"!{(len(data) + 1) // 2}H", data + bytes(len(data) % 2)))
    return struct.pack("!H", -total % 0xffff)


def icrc(packet):
    """The CRC-32 of an IP packet with ones in place of the fields that a router may change."""
    masked = bytearray(packet)
    if packet[0] >> 4 == 4:
        header, variable = 20, [1, 8, 10, 11]
    else:
        header, variable = 40, [1, 2, 3, 7]
        masked[0] |= 0x0f
    for offset in (*variable, header + 6, header + 7, header + 12):
        masked[offset] = 0xff
    return zlib.crc32(b"\xff" * 8 + masked)


@dataclass
class Path:
    source_mac: str
    destination_mac: str
    source: str
    destination: str
    vlan: int = 0

    def __post_init__(self):
        self.ipv6 = ":" in self.source
        self.addresses = ip_address(self.source).packed + ip_address(self.destination).packed
        self.macs = bytes.fromhex((self.destination_mac + self.source_mac).replace(":", ""))

    def ethernet(self, payload, ether_type=None):
        tag = struct.pack("!HH", VLAN, self.vlan) if self.vlan else b""
        ether_type = ether_type or (IPV6 if self.ipv6 else IPV4)
        return self.macs + tag + struct.pack("!H", ether_type) + payload

    def ip(self, protocol, payload, version=None, fragment=DONT_FRAGMENT, hops=64,
           identification=7, traffic_class=0):
        if self.ipv6:
            header = struct.pack("!IHBB", (version or 6) << 28 | traffic_class << 20,
                                 len(payload), protocol, hops)
        else:
            header = struct.pack("!BBHHHBB", (version or 4) << 4 | 5, traffic_class,
                                 20 + len(payload), identification, fragment, hops, protocol)
            header += checksum(header + self.addresses)
        return header + self.addresses + payload

    def icmp(self, kind, body, checksum_error=0, **ip):
        """An ICMP or ICMPv6 frame."""
        message = bytes([kind, 0, 0, checksum_error]) + body
        pseudo = self.addresses + struct.pack("!HH", len(message), ICMPV6) if self.ipv6 else b""
        message = message[:2] + checksum(pseudo + message) + body
        return self.ethernet(self.ip(ICMPV6 if self.ipv6 else ICMP, message, **ip))

    def roce(self, opcode, qpn, psn, body, pad=0, bth_version=0, pkey=0xffff, udp_error=0,
             icrc_error=0, keep=None, **ip):
        """`keep` cuts the BTH and body short. The ICRC is right unless it is asked to be wrong."""
        ack_request = (opcode != ACKNOWLEDGE) << 31
        data = (struct.pack("!BBHII", opcode, pad << 4 | bth_version, pkey, qpn, ack_request | psn)
                + body)[:keep]
        udp = struct.pack("!HHHH", 0xc000, ROCE_PORT, 8 + len(data) + 4 + udp_error, 0)
        packet = self.ip(UDP, udp + data + bytes(4), **ip)[:-4]
        crc = icrc(packet) ^ icrc_error if len(data) >= 12 else 0
        return self.ethernet(packet + struct.pack("<I", crc))

    def opcode_of(self, frame):
        """None unless an untagged frame of this path's family is RoCE."""
        protocol, udp = (frame[20], frame[54:]) if self.ipv6 else (frame[23], frame[34:])
        return udp[8] if protocol == UDP and udp[2:4] == ROCE_PORT.to_bytes(2, "big") else None
