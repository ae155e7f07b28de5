# SPDX-License-Identifier: BSD-3-Clause
"""testpmd's transmit offloads on the model, judged by tshark and by DPDK's own mlx5 driver."""

import ipaddress
import random
import re
import struct

import pytest

from cable import Cable
from harness.dissect import decode, read_pcap, write_pcap
from harness.testpmd import command_line, wait_until

MSS = 1000
PAYLOAD = random.Random(0).randbytes(8500)
SEGMENTS = [PAYLOAD[at:at + MSS] for at in range(0, len(PAYLOAD), MSS)]
FIN, PSH, ACK, CWR = 0x01, 0x08, 0x10, 0x80
TCP = struct.pack("!HHIIBBHHH", 1000, 2000, 1, 1, 0x50, FIN | PSH | ACK | CWR, 100, 1, 0) + PAYLOAD


def ip(version, protocol, payload):
    """Returns the EtherType too. The checksum is wrong."""
    if version == 4:
        header = struct.pack("!HBBHHHBBH", 0x0800, 0x45, 0, 20 + len(payload), 7, 0, 64,
                             protocol, 1)
        ends = "198.18.0.1", "198.18.0.2"
    else:
        header = struct.pack("!HIHBB", 0x86DD, 6 << 28, len(payload), protocol, 64)
        ends = "2001:db8::1", "2001:db8::2"
    return header + b"".join(ipaddress.ip_address(end).packed for end in ends) + payload


def ethernet(typed_packet):
    return bytes.fromhex("020000000001020000000002") + typed_packet


def udp(port, payload):
    return struct.pack("!4H", 50000, port, 8 + len(payload), 0) + payload


def tunnels(inner):
    """As the protocol of the outer IP header, and its payload."""
    return [(17, udp(4789, struct.pack("!II", 1 << 27, 5 << 8) + ethernet(inner))),
            (17, udp(6081, struct.pack("!BBHIHBBI", 2, 0, 0x6558, 5 << 8, 0xFFFF, 1, 1, 0)
                     + ethernet(inner))),
            (47, struct.pack("!H", 0x2000) + inner[:2] + struct.pack("!I", 5) + inner[2:])]


PLAIN = [ip(version, 6, TCP) for version in (4, 6)]
FRAMES = [ethernet(packet) for packet in PLAIN] + [
    ethernet(ip(outer, *tunnel))
    for inner in PLAIN for tunnel in tunnels(inner) for outer in (4, 6)]
# Only the software parser finds the inner headers of these.
IP_IN_IP = [ethernet(ip(outer, 4, PLAIN[0][2:])) for outer in (4, 6)]
TSO = ["csum set ip hw 0", "csum set tcp hw 0", "csum set outer-ip hw 0", "csum parse-tunnel on 0",
       "csum mac-swap off 0", f"tso set {MSS} 0", f"tunnel_tso set {MSS} 0",
       "port config 0 tx_offload multi_segs on", "set fwd csum"]


def transmit(directory, devargs, frames, commands, expected):
    """Has testpmd forward frames from a file. Returns the cable's capture, and the xstats."""
    cable, capture = Cable(), directory / f"{devargs}.pcap"
    write_pcap(directory / "in.pcap", frames)
    eal = [f"-ac6:00.0,{devargs}", f"--vdev=net_pcap0,rx_pcap={directory}/in.pcap"]
    testpmd = cable.launch("--set", "devx=0", "--capture", capture, *command_line(
        128, 4096, eal, ["-i", "--tx-offloads=0", "--disable-device-start"]))
    try:
        testpmd("port config 0 tx_offload mbuf_fast_free off", *commands, "port start all", "start")
        wait_until(lambda: testpmd.xstats()["tx_phy_packets"] >= expected)
        testpmd("stop")
        xstats = testpmd.xstats()
        testpmd.quit()
    finally:
        testpmd.kill()
    return capture, xstats


def assert_segmented(capture, sends):
    rows = decode(capture, "ip.checksum.status", "_ws.malformed", "tcp.checksum.status", "tcp.seq",
                  "tcp.flags", "tcp.len")
    assert all(re.fullmatch("(1,?)*", row[0]) for row in rows)
    flags = [ACK | CWR] + [ACK] * (len(SEGMENTS) - 2) + [ACK | PSH | FIN]
    assert [row[1:] for row in rows] == sends * [
        ["", "1", str(1 + n * MSS), f"{flags[n]:#06x}", str(len(segment))]
        for n, segment in enumerate(SEGMENTS)]
    assert all(map(bytes.endswith, read_pcap(capture), SEGMENTS * sends))


def test_both_drivers_segment_alike_and_tshark_agrees(tmp_path):
    count = len(FRAMES) * len(SEGMENTS)
    ours, our_xstats = transmit(tmp_path, "driver=mlx5dv", FRAMES, TSO, count)
    theirs, their_xstats = transmit(tmp_path, "dv_flow_en=0", FRAMES, TSO, count)
    assert_segmented(ours, len(FRAMES))
    assert read_pcap(ours) == read_pcap(theirs)
    for name in ["tx_good_packets", "tx_good_bytes", "tx_unicast_packets", "tx_unicast_bytes",
                 "tx_phy_packets", "tx_phy_bytes"]:
        assert our_xstats[name] == their_xstats[name] > 0


def test_the_software_parser_segments_other_tunnels(tmp_path):
    capture, _ = transmit(tmp_path, "driver=mlx5dv", IP_IN_IP, TSO, len(IP_IN_IP) * len(SEGMENTS))
    assert_segmented(capture, len(IP_IN_IP))


@pytest.mark.parametrize("devargs", ["driver=mlx5dv", "dv_flow_en=0"])
def test_tshark_finds_the_inserted_tag(tmp_path, devargs):
    frames = [ethernet(ip(4, 17, udp(9, bytes(length)))) for length in (18, 200, 1400)]
    capture, _ = transmit(tmp_path, devargs, frames, ["tx_vlan set 0 77", "set fwd mac"], 3)
    assert decode(capture, "vlan.id", "vlan.etype") == [["77", "0x0800"]] * 3
    assert [frame[16:] for frame in read_pcap(capture)] == [frame[12:] for frame in frames]
