# SPDX-License-Identifier: BSD-3-Clause
"""The link of UDP sockets: what it puts on the wire, what it accepts, and what it explains."""

import fcntl
import os
import select
import socket
import struct
import threading

import pytest
from ends import add_router, each_family, exchange, make_end, start_pair
from frames import icrc
from harness.dissect import well_formed
from harness.host import AS_NOBODY, BUILD, ROVE
from harness.network import DOMAINS, ROCE_PORT, prefix
from harness.pingpong import complaint
from scapy.contrib.roce import BTH
from scapy.layers.l2 import Ether
from scripted import MESSAGE, ScriptedClient
from wire import ETH_P_ALL

QUICK = ["-u", 14]
SO_RCVBUFFORCE = 33
TUNSETIFF, IFF_TUN, IFF_NO_PI = 0x400454ca, 0x1, 0x1000


@pytest.fixture
def ends(network):
    network.mtu = 1500
    return make_end(network, "kernel", 1), make_end(network, "kernel", 2)


def perf(ends, family, *flags, rove=(ROVE,), device="udp:eth0"):
    """Runs with every byte checked, and returns the counters of the server and the client."""
    command = [*rove, "perf", *flags, "-d", device, "--json", "--verify"]
    server = ends[0].host.start(*command).wait_listening()
    client = ends[1].host.start(*command, ends[0].address(family))
    reports = [process.finish().json for process in (client, server)][::-1]
    for report in reports:
        assert report["checked"] and report["counters"]["drop_bad_icrc"] == 0
    return [report["counters"] for report in reports]


def lacking(what):
    return ["env", f"LD_PRELOAD={BUILD}/test/net/libold_kernel.so", f"LACKS={what}",
            "ASAN_OPTIONS=verify_asan_link_order=0", ROVE]


def send_single_frames(end):
    """As an adapter without segmentation offload would."""
    end.host.run("ethtool", "-K", "eth0", "tx-udp-segmentation", "off", "tso", "off", "tx", "off")


@pytest.mark.parametrize("family, flags", [
    ("ipv4", "write-bw -s 65533"), ("ipv6", "write-bw -R"), ("ipv4", "read-bw -R"),
    ("ipv6", "send-bw -s 61")])
def test_an_ordinary_user_sends_bundles(ends, public_rove, family, flags):
    both = perf(ends, family, *flags.split(), "-n", 500, rove=[*AS_NOBODY, public_rove])
    assert sum(counters["tx_bundles"] for counters in both) >= 5


def segments(ends, family, *runs):
    """The frames that the client sends in those runs of rove perf, and where their UDP starts."""
    send_single_frames(ends[1])
    tap = ends[0].host.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
    tap.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 64 << 20)
    tap.bind(("eth0", ETH_P_ALL))
    for flags in runs:
        perf(ends, family, *flags.split(), device="eth0,gso=on")

    tap.setblocking(False)
    udp = 34 if family == "ipv4" else 54
    frames = []
    while select.select([tap], [], [], 0)[0]:
        frame, (_, _, kind, _, _) = tap.recvfrom(65536)
        if kind == socket.PACKET_HOST and frame[udp + 2:udp + 4] == ROCE_PORT.to_bytes(2, "big"):
            frames.append(frame)
    for frame in frames:
        assert frame[-4:] == icrc(frame[14:-4]).to_bytes(4, "little")
    return frames, udp


@each_family
def test_short_packets_of_several_qps_share_a_source_port(ends, family):
    frames, udp = segments(ends, family, "write-bw -s 64 -q 40 -n 100 -b")
    qps_by_port = {}
    for frame in frames:
        qps_by_port.setdefault(frame[udp:udp + 2], set()).add(frame[udp + 13:udp + 16])
    # Two QPs may have one port by chance.
    assert max(map(len, qps_by_port.values())) > 2


@each_family
def test_each_segment_is_standard_on_the_wire(ends, family):
    """There are more QPs than sockets, so some leave from another port than they were built for."""
    frames, udp = segments(ends, family, "write-bw -s 9001 -q 80 -n 1", "write-bw -s 70k -n 2")
    assert len(frames) >= 80 * 9 + 2 * 70 and max(map(len, frames)) <= 1514
    assert 60 <= len({frame[udp:udp + 2] for frame in frames}) <= 65
    if family == "ipv4":  # scapy has no ICRC for IPv6
        by_identification = {frame[18:20]: frame for frame in frames}
        assert len(by_identification) >= 30
        for frame in by_identification.values():
            packet = Ether(frame)
            packet[BTH].icrc = None
            assert packet.flags == "DF" and bytes(packet) == frame


@each_family
def test_packets_that_receive_offload_has_joined_are_taken_apart(network, ends, family):
    send_single_frames(ends[1])
    ends[0].host.run("ethtool", "-K", "eth0", "gro", "on")
    ends[0].host.run("sh", "-c", "echo 50000 >/sys/class/net/eth0/gro_flush_timeout")
    for far in ends[0].host.ip("link show eth0"):
        port = next(link for link in network.switch.ip("link show")
                    if link["ifindex"] == far["link_index"])
        network.switch.run("ethtool", "-K", port["ifname"], "tso", "off")
    server, _ = perf(ends, family, "write-bw", "-s", 50001, "-n", 100)
    assert 0 < server["rx_bundles"] < server["rx_packets"] / 2


def test_a_peer_that_takes_raw_frames_gets_no_bundle(network):
    ends = make_end(network, "port", 1), make_end(network, "kernel", 2)
    assert exchange(*ends, "ipv4", "-s", "8k")[1]["counters"]["tx_bundles"] == 0


@pytest.mark.parametrize("what", ["offloads", "segmentation", "ipv6"])
def test_a_kernel_that_lacks_something_works(ends, what):
    server, client = perf(ends, "ipv4", "write-bw", "-n", 50, "-t", 2, rove=lacking(what))
    assert (client["tx_bundles"] > 0) == (what == "ipv6") and client["drop_tx_error"] == 0


def test_many_senders_share_a_small_socket_buffer(ends):
    server, client = perf(ends, "ipv4", "write-bw", "-q", 16, "-n", 100, rove=lacking("memory"))
    assert client["qp_errors"] == 0 and server["rx_packets"] >= 16 * 100 * 64


@each_family
def test_faults_are_recovered_from(ends, family):
    """Any one bit that the kernel does not rewrite may be flipped."""
    options = ",corrupt=2%,loss=1%,reorder=1%,dup=1%"
    server, client = exchange(*ends, family, "-s", "16k", client_options=options)
    assert client["counters"]["tx_bundles"] > 0
    assert 0 < server["counters"]["drop_bad_icrc"] <= client["counters"]["fault_corrupted"] * 2


@each_family
def test_the_ip_header_survives_both_sockets(ends, family, tmp_path):
    capture = tmp_path / "capture"
    server = ends[0].host.start(ROVE, "cmpost", "-d", f"eth0,capture={capture}").wait_for_output(
        "Listening")
    ends[1].host.start(BUILD / "test/net/sender", "eth0", ends[0].address(family), -1, 0x6a, 9, 1)
    server.wait_for(lambda: capture.exists() and capture.stat().st_size > 8192, "some frames")
    fields = {"ipv4": {"ip.dsfield": "0x6a", "ip.ttl": "9"},
              "ipv6": {"ipv6.tclass": "0x0000006a", "ipv6.hlim": "9", "ipv6.flow": "0x000001"}}
    ip = family.replace("ipv4", "ip")
    expected = fields[family] | {"udp.srcport": str(0x8001), f"{ip}.src": ends[1].address(family),
                                 f"{ip}.dst": ends[0].address(family)}
    whole = tmp_path / "whole"
    ends[0].host.run("editcap", "-r", capture, whole, "1-40", status=None)
    assert all(expected.items() <= frame.items() for frame in well_formed(whole, *expected))


@each_family
def test_stray_datagrams_are_counted(network, family):
    client = ScriptedClient(network, "kernel", family)
    sender = client.host.socket(DOMAINS[family], socket.SOCK_DGRAM)
    strays = {"drop_truncated": [b"", b"x", bytes(12), bytes(15)],
              "drop_bad_length": [bytes(17), bytes(8000), bytes(60000)],
              "drop_bad_icrc": [bytes(16), bytes(4096), client.message()[-80:]]}
    for stray in sum(strays.values(), []):
        sender.sendto(stray, (client.path.destination, ROCE_PORT))
    counters = client.finish()
    assert {name: counters[name] for name in strays} == {
        name: len(each) for name, each in strays.items()}


def test_no_flipped_bit_passes_for_another_identification(network):
    client = ScriptedClient(network, "kernel", "ipv4")
    frame = client.message(body=bytes([1]) * len(MESSAGE), identification=0xbeef)
    congestion_byte = 42 + 4  # which the ICRC leaves out
    damaged = [frame[:at] + bytes([frame[at] ^ 1 << at % 8]) + frame[at + 1:]
               for at in range(42, len(frame)) if at != congestion_byte]
    client.send(*damaged)
    assert client.finish()["drop_bad_icrc"] == len(damaged)


def firewall(host, hook, rule, kind="filter"):
    host.run("nft", f"table inet wall {{ chain c {{ type {kind} hook {hook} priority 0; "
             f"udp dport {ROCE_PORT} {rule}; }}; }}")


@each_family
@pytest.mark.parametrize("end, hook, rule, words", [
    (0, "input", "drop", "no firewall drops UDP port 4791"),
    (0, "input", "reject with icmpx admin-prohibited", "a firewall at SERVER rejects"),
    (1, "output", "drop", "this host's firewall drops what we send to SERVER")],
    ids=["drop", "reject", "output"])
def test_a_firewall_is_obeyed_and_named(ends, family, end, hook, rule, words):
    firewall(ends[end].host, hook, rule)
    _, client = start_pair(*ends, family, *QUICK)
    assert words.replace("SERVER", ends[0].address(family)) in complaint(client)


def test_the_connection_manager_names_a_closed_port(ends):
    client = ends[1].host.start(ROVE, "cmpost", "-d", "eth0", "-w", 1, ends[0].address("ipv4"))
    assert "UDP port 4791 of 198.18.0.1 is closed" in complaint(client)


@pytest.fixture
def routed(network):
    ends = make_end(network, "kernel", 1), make_end(network, "kernel", 2, subnet=1)
    return ends, add_router(network, *ends)


@each_family
def test_a_small_mtu_on_the_path_is_named_and_does_not_outlast_its_cause(routed, family):
    ends, router = routed
    router.ip("link set eth0 mtu 1500")
    _, client = start_pair(*ends, family, "-m", 4096, *QUICK, client_options=",probe=off")
    assert "path MTU 4096 does not fit the route" in complaint(client)
    router.ip("link set eth0 mtu 9000")
    assert "mtu 1500" in ends[1].host.run("ip", "route", "get", ends[0].address(family)).out
    exchange(*ends, family, "-m", 4096)


def test_nat_is_named(routed):
    ends, router = routed
    firewall(router, "postrouting", "masquerade", "nat")
    server, client = start_pair(*ends, "ipv4", *QUICK)
    assert "NAT" in complaint(client) and "NAT" in complaint(server)


def test_a_tun_device_works(network):
    """As a VPN's would. A thread carries the IP packets between the two."""
    def carry():
        while len(ready := select.select([*files, stop], [], [])[0]) and stop not in ready:
            for index in (index for index in (0, 1) if files[index] in ready):
                os.write(files[1 - index], os.read(files[index], 65536))

    ends, files = [make_end(network, "kernel", number) for number in (1, 2)], []
    for end in ends:
        end.interface = "tun0"
        files.append(end.host.call(os.open, "/dev/net/tun", os.O_RDWR))
        fcntl.ioctl(files[-1], TUNSETIFF, struct.pack("16sH", b"tun0", IFF_TUN | IFF_NO_PI))
        end.host.ip(f"address add {prefix('ipv4', end.number, 9)} dev tun0", "link set tun0 up")
    stop, stopper = os.pipe()
    thread = threading.Thread(target=carry)
    thread.start()
    try:
        for end in ends:
            end.subnet = 9
        perf(ends, "ipv4", "write-bw", "-R", "-s", "8k", "-n", 20, "-t", 4, device="tun0")
        assert "leave out xdp:" in complaint(ends[0].host.pingpong("-d", "xdp:tun0"), None)
    finally:
        os.close(stopper)
        thread.join()
        for file in *files, stop:
            os.close(file)
