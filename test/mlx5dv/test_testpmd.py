# SPDX-License-Identifier: BSD-3-Clause
"""The distribution's dpdk-testpmd on net_mlx5dv: one process for each end of the cable."""

import random
import re
import struct
import subprocess

import pytest

from cable import ON_MODEL, RECEIVER, SENDER
from harness.dissect import decode, read_pcap, write_pcap
from harness.model import rdma_core_version
from harness.testpmd import wait_until

HAS_ENCAP_ICM = rdma_core_version() >= 50
FRAMES_PER_QUEUE = 1000
DESTINATION, SOURCE = bytes.fromhex("020000000001"), bytes.fromhex("020000000002")
# Port 1 would refuse scatter, so the MTU is set once the adapter's port alone has that.
JUMBO = ["port stop all", "port config 0 rx_offload scatter on", "port config mtu 0 9000",
         "port config 0 tx_offload multi_segs on", "port start all"]
RETRY = "set burst tx delay 100 retry 1000000"


def checksum(data):
    total = sum(struct.unpack(f"!{(len(data) + 1) // 2}H", data + b"\0" * (len(data) % 2)))
    return struct.pack("!H", 0xFFFF - total % 0xFFFF)


def udp_frame(length, number, with_checksums=True):
    """Each number is a flow of its own, with its own payload."""
    addresses = bytes([198, 18, 0, 1, 198, 18, 0, 2 + number % 250])
    ip = struct.pack("!BBHIBB", 0x45, 0, length - 14, 0, 64, 17)
    udp = struct.pack("!3H", 10000 + number, 9, length - 34)
    payload = random.Random(number).randbytes(length - 42)
    sums = b"\xde\xad", b"\xbe\xef"
    if with_checksums:
        pseudo_header = addresses + struct.pack("!2H", 17, length - 34)
        sums = checksum(ip + addresses), checksum(pseudo_header + udp + payload)
    return DESTINATION + SOURCE + b"\x08\x00" + ip + sums[0] + addresses + udp + sums[1] + payload


def mixed_frames(count, with_checksums=True):
    """Runs of short frames, which take the fast formats, between lengths of up to 9000."""
    lengths = random.Random(0)
    return [udp_frame(60 if n % 64 < 32 else 9000 if n % 64 == 63 else lengths.randint(60, 9000),
                      n, with_checksums) for n in range(count)]


def start_source(cable, directory, frames, queues=1):
    for q in range(queues):
        write_pcap(directory / f"in{q}.pcap", frames[q::queues])
    files = ",".join(f"rx_pcap={directory}/in{q}.pcap" for q in range(queues))
    return cable.start(SENDER, queues=queues, pcap=files)


def start_sink(cable, directory, queues=1):
    files = ",".join(f"tx_pcap={directory}/out{q}.pcap" for q in range(queues))
    return cable.start(RECEIVER, "--rss-udp", queues=queues, pcap=files)


def captured(directory, queues=1):
    return [read_pcap(directory / f"out{q}.pcap") for q in range(queues)]


def forward(sender, receiver, count, lossless=True):
    """Returns the statistics of both, once they have ended."""
    receiver("start")
    sender.wait_for_link()
    sender("start")
    wait_until(lambda: sender.xstats()["tx_good_packets"] >= count)
    sender("stop")
    sent = sender.xstats()
    wait_until(lambda: sum(map(receiver.xstats().get, ["rx_good_packets", "rx_missed_errors"]))
               >= sent["tx_good_packets"])
    receiver("stop")
    received = receiver.xstats()
    sender.quit()
    receiver.quit()
    assert received["rx_good_packets"] + received["rx_missed_errors"] == sent["tx_good_packets"]
    assert received["rx_missed_errors"] == 0 or not lossless
    assert sent["tx_errors"] == received["rx_errors"] == 0
    return sent, received


@pytest.mark.parametrize("queues", [1, 4])
@pytest.mark.parametrize("mode", ["io", "mac", "csum"])
def test_forwarding_keeps_every_byte(cable, tmp_path, mode, queues):
    count = FRAMES_PER_QUEUE * queues
    expected = mixed_frames(count)
    sender = start_source(cable, tmp_path, mixed_frames(count, mode != "csum"), queues)
    receiver = start_sink(cable, tmp_path, queues)
    if mode == "csum":
        sender("port stop all", "csum set ip hw 0", "csum set udp hw 0", "csum mac-swap off 0")
    sender(*JUMBO, f"set fwd {mode} retry", RETRY, "set eth-peer 0 02:00:00:00:00:77")
    receiver(*JUMBO, "set fwd io")
    if mode == "mac":
        addresses = bytes.fromhex("020000000077") + sender.mac()
        expected = [addresses + frame[12:] for frame in expected]
    sent, received = forward(sender, receiver, count)
    by_queue = captured(tmp_path, queues)
    assert sent["tx_good_bytes"] == received["rx_good_bytes"] == sum(map(len, expected))
    assert all(len(frames) > FRAMES_PER_QUEUE / 2 for frames in by_queue)
    assert sorted(sum(by_queue, [])) == sorted(expected)
    assert queues > 1 or by_queue == [expected]


@pytest.mark.parametrize("queues", [1, 4])
@pytest.mark.parametrize("segments", [[60], [1800] * 5], ids=["60", "9000"])
def test_txonly_frames_arrive_whole(cable, tmp_path, queues, segments):
    sender = cable.start(SENDER, "--txonly-multi-flow", "--tx-ip=198.18.0.1,198.18.0.2",
                         queues=queues)
    receiver = start_sink(cable, tmp_path, queues)
    sender(*JUMBO, "set fwd txonly", "set txpkts " + ",".join(map(str, segments)))
    receiver(*JUMBO, "set fwd io")
    length, source = sum(segments), sender.mac()
    _, received = forward(sender, receiver, FRAMES_PER_QUEUE * queues, lossless=ON_MODEL)
    frames = sum(captured(tmp_path, queues), [])
    assert len(frames) == received["rx_good_packets"]
    # testpmd writes only the headers, and varies the source address or port.
    assert {(len(f), f[6:18], f[30:34], f[36:40]) for f in frames} == {
        (length, source + struct.pack("!3H", 0x800, 0x4500, length - 14), bytes([198, 18, 0, 2]),
         struct.pack("!2H", 9, length - 34))}


@pytest.mark.parametrize("queues", [1, 4])
def test_rxonly_counts_every_frame(cable, tmp_path, queues):
    frames = mixed_frames(FRAMES_PER_QUEUE * queues)
    sender = start_source(cable, tmp_path, frames, queues)
    receiver = cable.start(RECEIVER, "--rss-udp", queues=queues)
    sender(*JUMBO, "set fwd io retry", RETRY)
    receiver(*JUMBO, "set fwd rxonly")
    _, received = forward(sender, receiver, len(frames))
    assert received["rx_good_bytes"] == sum(map(len, frames))
    assert all(received[f"rx_q{q}_packets"] > FRAMES_PER_QUEUE / 2 for q in range(queues))


def test_the_default_setup_takes_the_fast_paths(cable, tmp_path):
    frames = [udp_frame(60 + n // 32 * 23, n) for n in range(2000)]
    sender, receiver = start_source(cable, tmp_path, frames), start_sink(cable, tmp_path)
    sender("set fwd io retry", RETRY)
    assert "Multi-packet" in sender("show txq info 0 0")
    assert "Vector + CQE compression" in receiver("show rxq info 0 0")
    forward(sender, receiver, len(frames))
    assert captured(tmp_path) == [frames]


def test_a_hundred_restarts_leak_nothing(cable):
    def holdings():
        heap = re.findall(r"alloc: ([\d.]+)", testpmd("dump_socket_mem"))
        mbufs = re.findall(r"(?:total_cache|common_pool)_count=(\d+)", testpmd("dump_mempool"))
        assert heap and mbufs
        return heap, sum(map(int, mbufs)), ON_MODEL and cable.counter(SENDER, "objects")

    testpmd = cable.start(SENDER, "--disable-link-check", queues=4)
    testpmd("set fwd rxonly", "start tx_first", "stop", "port stop all")
    before = holdings()
    for _ in range(100):
        testpmd("port start all", "start tx_first", "stop", "port stop all")
    assert holdings() == before
    assert testpmd.xstats()["tx_good_packets"] > 0
    testpmd.quit()


@pytest.mark.skipif(not ON_MODEL, reason="only the model can be told to change its speed")
def test_a_change_of_speed_is_reported(cable):
    testpmd = cable.start(SENDER)
    assert "100 Gbps" in testpmd("show port info 0")
    subprocess.run([*cable.launcher(), "hca-model", "set", "mlx5_0", "speed=25000"], check=True)
    testpmd.read_until("link state change event")
    assert "25 Gbps" in testpmd("show port info 0")
    testpmd.quit()


VXLAN = ("set vxlan ip-version ipv4 vni 42 udp-src 50000 udp-dst 4789 ip-src 198.18.1.1"
         " ip-dst 198.18.1.2 eth-src 02:00:00:00:01:01 eth-dst 02:00:00:00:01:02")
RAW = ("set raw_encap 0 eth dst is 02:00:00:00:01:02 / ipv6 src is 2001:db8::1 dst is 2001:db8::2"
       " proto is 17 hop is 64 / udp src is 50000 dst is 4789 / vxlan vni is 43 / end_set")
FRAMES = [udp_frame(60 + 13 * n, n) for n in range(100)]


@pytest.mark.parametrize("memory", ["anon", "xmem"])
def test_a_pool_outside_the_heap_serves_across_a_restart(cable, tmp_path, memory):
    sender = start_source(cable, tmp_path, FRAMES)
    receiver = cable.start(RECEIVER, f"--mp-alloc={memory}", pcap=f"tx_pcap={tmp_path}/out0.pcap")
    sender("set fwd io retry", RETRY)
    receiver("port stop 0", "port start 0")
    forward(sender, receiver, len(FRAMES))
    assert captured(tmp_path) == [FRAMES]


def tunnel(cable, directory, egress, ingress=()):
    """Returns the sender's statistics. An older libmlx5 steers in software only over RoCE."""
    if ON_MODEL and not HAS_ENCAP_ICM:
        cable.profile = "roce-on"
    elif not HAS_ENCAP_ICM:
        pytest.skip("with the adapter's RoCE off, this libmlx5 may have no software steering")
    sender, receiver = start_source(cable, directory, FRAMES), start_sink(cable, directory)
    sender("set fwd io retry", RETRY, *egress)
    receiver("set fwd io", *ingress)
    return forward(sender, receiver, len(FRAMES))[0]


def test_tshark_decodes_vxlan_encap(cable, tmp_path):
    sent = tunnel(cable, tmp_path,
                  [VXLAN, "flow create 0 egress pattern ipv4 / end actions vxlan_encap / end"])
    assert sent["encap_icm_headers"] + sent["encap_firmware_headers"] == 1
    assert sent["encap_icm_headers"] == HAS_ENCAP_ICM or not ON_MODEL
    assert [frame[50:] for frame in captured(tmp_path)[0]] == FRAMES
    fields = "vxlan.vni", "ip.src", "ip.checksum.status", "udp.length"
    assert decode(tmp_path / "out0.pcap", *fields) == [
        ["42", "198.18.1.1,198.18.0.1", "1,1", f"{len(f) + 16},{len(f) - 34}"] for f in FRAMES]


def test_tshark_decodes_raw_encap(cable, tmp_path):
    tunnel(cable, tmp_path,
           [RAW, "flow create 0 egress pattern eth / end actions raw_encap index 0 / end"])
    assert [frame[70:] for frame in captured(tmp_path)[0]] == FRAMES
    assert decode(tmp_path / "out0.pcap", "vxlan.vni", "ipv6.dst", "ipv6.plen", "ip.src") == [
        ["43", "2001:db8::2", str(len(f) + 16), "198.18.0.1"] for f in FRAMES]


def test_vxlan_decap_undoes_vxlan_encap(cable, tmp_path):
    sent = tunnel(cable, tmp_path,
                  [VXLAN, "flow create 0 egress pattern eth / end actions vxlan_encap / end"],
                  ["flow create 0 ingress pattern eth / ipv4 / udp / vxlan vni is 42 / end"
                   " actions vxlan_decap / queue index 0 / end"])
    assert sent["encap_icm_headers"] + sent["encap_firmware_headers"] == 1
    assert captured(tmp_path) == [FRAMES]
