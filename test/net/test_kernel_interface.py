# SPDX-License-Identifier: BSD-3-Clause
"""Rove on an interface that the kernel goes on using."""

import re
import signal
import socket

import pytest
from ends import add_router, each_family, exchange, make_end, start_pair
from harness.dissect import well_formed
from harness.network import DOMAINS, ROCE_PORT
from harness.pingpong import FOR_EVER, complaint, verified
from harness.process import wait_until


@pytest.fixture
def ends(network):
    return make_end(network, "kernel", 1), make_end(network, "kernel", 2)


@each_family
@pytest.mark.parametrize("flags", ["-s 61", "-s 100k -m 4096", "-e"])
def test_two_hosts_exchange(ends, family, flags):
    exchange(*ends, family, *flags.split())


@each_family
def test_the_hosts_address_chooses_the_gid(ends, family):
    server = ends[0].pingpong().wait_listening()
    client = ends[1].pingpong(ends[0].address(family))
    for process, order in ((server, ends), (client, ends[::-1])):
        assert re.findall(r"GID (?:::ffff:)?(.*)", process.finish().out) == [
            end.address(family) for end in order]


def test_link_local_gids_work(ends):
    server = ends[0].pingpong("-c").wait_listening()
    client = ends[1].pingpong("-c", "-g", 0, ends[0].address("ipv4"))
    for process in (server, client):
        assert process.finish().out.count("GID fe80::") == 2


@each_family
def test_the_kernel_keeps_its_traffic(network, ends, family):
    network.filter(f"udp dport {ROCE_PORT} counter")
    pair = start_pair(*ends, family, "--json", "-c", "-e", "-n", FOR_EVER)
    pair[1].wait_for(lambda: network.matches()[0] > 100, "any exchange")

    ends[1].host.run("ping", "-c", 3, "-i", 0.01, "-w", 30, ends[0].address(family))
    receiver, sender = (end.host.socket(DOMAINS[family], socket.SOCK_DGRAM) for end in ends)
    receiver.bind((ends[0].address(family), ROCE_PORT + 1))
    sender.sendto(b"next door", receiver.getsockname())
    assert receiver.recv(100) == b"next door"

    pair[1].signal(signal.SIGINT)
    for process in pair:
        report = process.finish(1).json
        assert report["error"].endswith("interrupted") and report["iters"] > 0
        assert report["counters"]["drop_not_roce"] == 0


@each_family
def test_the_kernel_sends_no_icmp_errors_for_roce(network, ends, family):
    # The offset, in bits, is that of the destination port in the packet that an error quotes.
    icmp, offset = ("icmp", 30 * 8) if family == "ipv4" else ("icmpv6", 50 * 8)
    network.filter(f"{icmp} type destination-unreachable @th,{offset},16 {ROCE_PORT} counter")
    # The last ACK may find that its receiver has ended, so the ends stay while errors are counted.
    holders = [end.pingpong("-p", 1).wait_listening() for end in ends]
    exchange(*ends, family)
    # Over IPv6, only a packet with a UDP checksum would get an error. The ping follows it.
    sender = ends[1].host.socket(DOMAINS[family], socket.SOCK_DGRAM)
    sender.sendto(b"with a checksum", (ends[0].address(family), ROCE_PORT))
    ends[1].host.run("ping", "-c", 1, "-w", 30, ends[0].address(family))
    assert network.matches() == [0]

    holders[0].signal(signal.SIGKILL)
    holders[0].finish(None)
    sender.sendto(b"without Rove", (ends[0].address(family), ROCE_PORT))
    wait_until(lambda: network.matches() == [1], "the kernel's usual error")


@each_family
def test_the_kernels_routes_lead_through_a_gateway(network, family, tmp_path):
    ends = make_end(network, "kernel", 1), make_end(network, "kernel", 2, subnet=1)
    router = add_router(network, *ends)
    exchange(*ends, family, server_options=f",capture={tmp_path}/capture")
    frames = well_formed(tmp_path / "capture", "eth.dst")
    assert {frame["eth.dst"] for frame in frames} == {router.mac("eth0"), ends[0].host.mac("eth0")}


def test_processes_share_an_interface(ends):
    """Two pairs cross the wire, and one stays within a host."""
    server, client = ends
    processes = []
    for port, near in enumerate([client, client, server], 18515):
        flags = ["--json", "-c", "-e", "-p", port]
        processes += [server.pingpong(*flags).wait_listening(),
                      near.pingpong(*flags, server.address("ipv4"))]
    for process in processes:
        assert verified(process)["counters"]["drop_unknown_qp"] == 0


def test_the_loopback_interface_works(network):
    host = network.namespace()
    server = host.pingpong("--json", "-c", "-d", "lo").wait_listening()
    verified(host.pingpong("--json", "-d", "lo", "localhost"))
    verified(server)


@pytest.mark.parametrize("change, spec, pattern", [
    ("link set eth0 down", "eth0", "eth0 is down: run 'ip link set eth0 up'"),
    ("address flush eth0", "eth0", "eth0 has no IP address: add one"),
    ("link set eth0 mtu 1500", "eth0,mtu=9000", "mtu=9000 is over the 1500 of eth0"),
], ids=["down", "no-address", "mtu"])
def test_an_unfit_interface_is_explained(network, change, spec, pattern):
    host = network.host(1)
    host.ip(change)
    assert pattern in complaint(host.pingpong("-d", spec), None)


def test_a_path_mtu_over_the_interfaces_is_explained_at_both_ends(ends):
    ends[1].host.ip("link set eth0 mtu 1500")
    for process in start_pair(*ends, "ipv4", "-m", 2048):
        assert "does not fit the Ethernet MTU 1500 of eth0: use 1024" in complaint(process, None)


def test_another_owner_of_the_roce_port_is_explained(network):
    host = network.host(1)
    host.socket(socket.AF_INET, socket.SOCK_DGRAM).bind(("0.0.0.0", ROCE_PORT))
    assert "UDP port 4791 is taken" in complaint(host.pingpong("-d", "eth0"))


@pytest.mark.parametrize("spec, gid, refused", [
    ("eth0", 1, True), ("xdp:eth0", 1, True), ("eth0", 9, False),
    ("eth0,vxlan=42@198.18.0.2", 1, False)], ids=["udp", "xdp", "namesake", "tunnel"])
def test_an_adapter_with_its_own_roce_on_is_refused(network, tmp_path, spec, gid, refused):
    """A namesake is an eth0 in another network namespace, which the GID table lists too."""
    port = tmp_path / "class/infiniband/bnxt_re0/ports/1"
    for name, text in (("gids", f"0000:0000:0000:0000:0000:ffff:c612:000{gid}"),
                       ("gid_attrs/ndevs", "eth0"), ("gid_attrs/types", "RoCE v2")):
        (port / name).mkdir(parents=True)
        (port / name / "3").write_text(text + "\n")
    host = network.host(1)
    host.env["SYSFS_PATH"] = str(tmp_path)
    if refused:
        assert "bnxt_re0, the adapter of eth0, has its own RoCE on" in complaint(
            host.pingpong("-d", spec))
    else:
        host.pingpong("-d", spec).wait_listening()
