# SPDX-License-Identifier: BSD-3-Clause
"""A malformed or misdirected frame is dropped and counted, and the connection goes on."""

import struct
from ipaddress import ip_address

import pytest
from ends import each_family, each_kind
from frames import ACKNOWLEDGE, ARP, MORE_FRAGMENTS, UD_SEND_ONLY, WRITE_ONLY
from harness.network import address
from scripted import MESSAGE, ScriptedClient

ECHO_REQUEST, NEIGHBOUR_SOLICITATION = {"ipv4": 8, "ipv6": 128}, 135
# These depend on what else the hosts send, and when.
UNRELATED = ("drop_not_roce", "drop_stale_response")


def drops(counters):
    return {name: count for name, count in counters.items()
            if name.startswith("drop_") and count and name not in UNRELATED}


def bad_roce(client, kind, family):
    """Frames by the counter that each must raise. Taken for good, any would fail the run."""
    def bad(**changes):
        return client.message(**{"body": bytes([1]) * len(MESSAGE)} | changes)

    frames = {
        "drop_truncated": [bad(keep=8), bad(body=b"", pad=3),
                           bad(opcode=WRITE_ONLY, body=bytes(12)),
                           bad(opcode=ACKNOWLEDGE, body=b"")],
        "drop_bad_length": [bad(body=bytes(63)), bad(opcode=ACKNOWLEDGE, body=bytes(8))],
        "drop_bad_icrc": [bad(icrc_error=1), bad(icrc_error=1 << 31)],
        "drop_bad_opcode": [bad(opcode=0x1f), bad(opcode=0xff), bad(opcode=UD_SEND_ONLY)],
        "drop_bad_bth": [bad(bth_version=1), bad(pkey=0x8001)],
        "drop_unknown_qp": [bad(qpn=client.theirs.qpn ^ 1)],
        "drop_wrong_address": [bad(path={"source": address(family, 3)})],
    }
    # A kernel drops these before they reach a socket.
    for name, group in {
            "drop_truncated": [bad()[:-1], bad()[:-40]], "drop_bad_ip": [bad(version=5)],
            "drop_bad_length": [bad(udp_error=4)],
            "drop_wrong_address": [bad(path={"destination": address(family, 3)})]}.items():
        frames.setdefault(name if kind == "port" else None, []).extend(group)
    # It cuts a datagram to its UDP length, and net_af_packet has it reassemble fragments too.
    frames["drop_bad_length" if kind == "port" else "drop_bad_icrc"].append(bad(udp_error=-4))
    frames.setdefault(None, []).extend([bad(fragment=MORE_FRAGMENTS)] * (family == "ipv4"))
    return frames


@each_family
@each_kind
def test_bad_roce_is_counted_by_its_reason(network, kind, family):
    client = ScriptedClient(network, kind, family)
    frames = bad_roce(client, kind, family)
    client.send(*(frame for group in frames.values() for frame in group))
    assert drops(client.finish()) == {name: len(group) for name, group in frames.items() if name}


@pytest.mark.parametrize("kind, expected", [("port", {"drop_wrong_vlan": 1}), ("kernel", {})])
def test_another_vlan_is_not_heard(network, kind, expected):
    client = ScriptedClient(network, kind, "ipv4")
    client.send(client.message(path={"vlan": 5}, body=bytes([1]) * len(MESSAGE)))
    assert drops(client.finish()) == expected


@each_family
@each_kind
def test_a_frame_cut_anywhere_is_harmless(network, kind, family):
    client = ScriptedClient(network, kind, family)
    frame = client.message(body=bytes([1]) * len(MESSAGE))
    client.send(*(frame[:length] for length in range(14, len(frame))))
    assert drops(client.finish()).keys() == ({"drop_truncated"} if kind == "port" else set())


def test_bad_arp_is_counted(network):
    client = ScriptedClient(network, "port", "ipv4")
    path = client.path

    def arp(hardware=1, protocol=0x0800, lengths=(6, 4), operation=1, mac=path.macs[6:]):
        return path.ethernet(struct.pack("!HHBBH", hardware, protocol, *lengths, operation) +
                             mac + path.addresses[:4] + bytes(6) + path.addresses[4:], ARP)

    frames = [arp()[:-1], arp(hardware=6), arp(protocol=0x86dd), arp(lengths=(8, 4)),
              arp(lengths=(6, 16)), arp(operation=3), arp(mac=b"\xff" * 6)]
    client.send(arp(), *frames)
    assert drops(client.finish()) == {"drop_bad_neighbour": len(frames)}


def test_bad_neighbour_discovery_is_counted(network):
    client = ScriptedClient(network, "port", "ipv6")
    path = client.path

    def solicit(option=b"\x01\x01" + path.macs[6:], hops=255, **changes):
        body = bytes(4) + ip_address(path.destination).packed + option
        return path.icmp(NEIGHBOUR_SOLICITATION, body, hops=hops, **changes)

    frames = [solicit()[:-1], solicit(hops=254), solicit(checksum_error=1),
              solicit(option=b"\x01\x00" + bytes(6)), solicit(option=b"\x01\x02" + bytes(6)),
              solicit(option=b"\x01"), solicit(option=b"\x01\x01" + b"\xff" * 6)]
    client.send(solicit(), *frames)
    assert drops(client.finish()) == {"drop_bad_neighbour": len(frames)}


@each_family
def test_a_bad_ping_is_not_answered(network, family):
    client = ScriptedClient(network, "port", family)

    def ping(body=bytes(12), **changes):
        return client.path.icmp(ECHO_REQUEST[family], body, **changes)

    client.send(ping(), ping()[:-1], ping(checksum_error=1), ping(body=b""), ping(version=5),
                ping(body=bytes(3000)))
    assert client.finish()["echo_packets"] == 1


def test_checking_finds_one_wrong_byte(network):
    client = ScriptedClient(network, "kernel", "ipv4")
    client.send(client.message(body=MESSAGE[:-1] + b"\x7a"))
    assert client.server_error() == "message 1 is wrong: byte 63 is 0x7a, and should be 0x7b"
