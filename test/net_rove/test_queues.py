# SPDX-License-Identifier: BSD-3-Clause
"""Several queues with RSS, the checksum offloads, and receive interrupts."""

import random
import re
import struct

import pytest
from scapy.layers.inet import IP, TCP, UDP, IPOption_NOP
from scapy.layers.inet6 import IPv6, IPv6ExtHdrDestOpt
from scapy.layers.l2 import Dot1Q, Ether

from forwarder import frames, preload
from harness.dissect import read_pcap, write_pcap
from harness.host import BUILD

QUEUES = 4
KEY = "6d5a56da255b0ec24167253d43a38fb0d0ca2bcbae7b30b477cb2da38030f20c6a42b73bbeac01fa"
ETHER = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")


def toeplitz(key, data):
    bits = int.from_bytes(data, "big")
    value = 0
    for at in range(8 * len(data)):
        if bits >> (8 * len(data) - 1 - at) & 1:
            value ^= int(key, 16) >> (4 * len(key) - 32 - at) & 0xFFFFFFFF
    return value


def flow_of(packet, by_udp):
    """The input of the hash, which is empty for a frame of a type that is not hashed."""
    if not (UDP in packet if by_udp else IP in packet or IPv6 in packet):
        return b""
    addresses = bytes(packet[IP])[12:20] if IP in packet else bytes(packet[IPv6])[8:40]
    return addresses + struct.pack(">HH", packet.sport, packet.dport) * by_udp


def ip_frame(number, payload):
    network = [IP(src=f"198.18.{number}.1", dst="198.19.0.2"),
               IPv6(src=f"2001:db8::{number}", dst="2001:db8:1::2"),
               Dot1Q(vlan=5) / IP(src="198.18.0.1", dst=f"198.19.0.{number}",
                                  options=[IPOption_NOP()] * 4),
               IPv6(src="2001:db8::1", dst=f"2001:db8:1::{number}") / IPv6ExtHdrDestOpt()]
    transport = (TCP if number % 3 == 0 else UDP)(sport=20000 + number, dport=9)
    return ETHER / network[number % 4] / transport / payload


def pcap_port(kind, paths):
    return "net_pcap0," + ",".join(f"{kind}_pcap={path}" for path in paths)


@pytest.mark.parametrize("mode, key", [("connected", KEY), ("connected", KEY[::-1]),
                                       ("datagram", KEY)],
                         ids=["default", "own key, table and types", "datagram"])
def test_testpmd_forwards_each_flow_in_order_to_its_queue(local, testpmd, tmp_path, mode, key):
    assert toeplitz(KEY, bytes.fromhex("420995bba18e64500aea06e6")) == 0x51CCC178  # Microsoft's
    sources = [tmp_path / f"sent{i}.pcap" for i in range(QUEUES)]
    sinks = [tmp_path / f"received{i}.pcap" for i in range(QUEUES)]
    sent = [[bytes(ip_frame(20 * i + serial % 20, random.randbytes(50))) for serial in range(100)]
            for i in range(QUEUES)]
    sent[1] += frames(5)
    for source, its_frames in zip(sources, sent):
        write_pcap(source, its_frames)
    options = [f"--rxq={QUEUES}", f"--txq={QUEUES}", "--rxd=256", "--txd=32"]
    by_udp = key != KEY
    receiver = testpmd(local, f"mode={mode}", *options, after=pcap_port("tx", sinks), lcores=2)
    sender = testpmd(local, "peer=127.0.0.1" if mode == "connected" else f"mode={mode}", *options,
                     after=pcap_port("rx", sources), lcores=2)
    table = [i % QUEUES for i in range(128)]
    if by_udp:
        table[:8] = [3] * 8
        receiver(f"port config 0 rss-hash-key ipv4 {key}", "port config all rss udp",
                 "port config 0 rss reta " + ",".join(f"({i},3)" for i in range(8)))
    assert key.upper() in receiver("show port 0 rss-hash key")
    receiver("start")
    sender("start")
    receiver.wait_count("rx_good_packets", sum(map(len, sent)))
    sender.wait_count("tx_good_packets", sum(map(len, sent)))
    assert [sender.count(f"tx_q{i}_packets") for i in range(QUEUES)] == list(map(len, sent))
    assert sender.count("link_connections") >= QUEUES * (mode == "connected")
    sender.quit()
    receiver.quit()

    flows = {frame: flow_of(Ether(frame), by_udp) for source in sent for frame in source}
    queues = {frame: table[toeplitz(key, flow) % 128] if flow else 0
              for frame, flow in flows.items()}
    for queue, sink in enumerate(sinks):
        received = read_pcap(sink)
        assert received
        for source in sent:
            assert ([frame for frame in received if frame in source] ==
                    [frame for frame in source if queues[frame] == queue])


def damaged(packet, ip=True):
    packet = packet.copy()
    packet[UDP if UDP in packet else TCP].chksum = 0x1234
    if ip and IP in packet:
        packet[IP].chksum = 0x4321
    return bytes(packet)


def test_transmit_checksums_are_those_of_scapy(local, testpmd, tmp_path):
    """testpmd's engine knows no IPv6 extension headers. The short frames have padding."""
    packets = [ip_frame(number, random.randbytes(number * 13)) for number in range(100)
               if number % 4 != 3]
    write_pcap(tmp_path / "sent", [damaged(packet).ljust(80, b"p") for packet in packets])
    receiver = testpmd(local, "device=shm", after=pcap_port("tx", [tmp_path / "received"]))
    sender = testpmd(local, "peer=127.0.0.1", after=pcap_port("rx", [tmp_path / "sent"]))
    receiver("start")
    sender("port stop 0", *(f"csum set {name} hw 0" for name in ("ip", "udp", "tcp")),
           "csum mac-swap off 0", "port start 0", "set fwd csum retry", "start")
    receiver.wait_count("rx_good_packets", len(packets))
    receiver.quit()
    assert read_pcap(tmp_path / "received") == [bytes(each).ljust(80, b"p") for each in packets]


def test_received_frames_say_whether_their_checksums_are_right(local, testpmd, tmp_path):
    cases = []
    for packet in (ip_frame(number, random.randbytes(number)) for number in range(8)):
        good, bad = ("GOOD", "BAD") if IP in packet else ("UNKNOWN", "UNKNOWN")
        cases += [(bytes(packet) + b"padding", "GOOD", good), (damaged(packet), "BAD", bad),
                  (damaged(packet, ip=False), "BAD", good)]
    unsummed = ETHER / IP(src="198.18.0.1", dst="198.19.0.2") / UDP(chksum=0)
    cases += [(bytes(unsummed), "UNKNOWN", "GOOD"), (frames(2)[1], "UNKNOWN", "UNKNOWN"),
              (bytes(ip_frame(4, bytes(9)))[:-1], "BAD", "GOOD")]
    write_pcap(tmp_path / "sent", [frame for frame, _, _ in cases])
    receiver = testpmd(local, "device=shm", "--enable-rx-cksum")
    sender = testpmd(local, "peer=127.0.0.1", after=pcap_port("rx", [tmp_path / "sent"]))
    # No command is typed while the frames are printed, since the two would mix.
    receiver("set fwd rxonly", "set verbose 1", "start")
    sender("start")
    receiver.read_until(rf"(?:RX_IP_CKSUM_\w+ (?:(?!RX_IP_CKSUM_).)*){{{len(cases)}}}")
    assert [re.findall(rf"RX_{layer}_CKSUM_(\w+)", receiver.transcript)
            for layer in ("L4", "IP")] == [[case[i] for case in cases] for i in (1, 2)]


@pytest.mark.parametrize("program", ["interrupts", "lcores", "released_peer"])
def test_a_program_with_the_driver_preloaded(local, program):
    local.run("env", f"LD_PRELOAD={preload()}", "ASAN_OPTIONS=detect_leaks=0",
              BUILD / "test/net_rove" / program)
