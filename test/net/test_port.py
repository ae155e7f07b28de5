# SPDX-License-Identifier: BSD-3-Clause
"""Rove on a DPDK port of its own, where Linux judges its ARP, neighbour discovery and ping."""

import signal

import pytest
from ends import GID_INDEX, add_router, each_family, exchange, make_end, start_pair
from harness.dissect import well_formed
from harness.host import BUILD, ROVE
from harness.network import FAMILIES, ROCE_PORT, address, port_device, prefix
from harness.pingpong import FOR_EVER, complaint, verified


@each_family
@pytest.mark.parametrize("kinds", ["port kernel", "kernel port", "port port"])
def test_neighbours_are_found(network, family, kinds):
    ends = [make_end(network, kind, number) for number, kind in enumerate(kinds.split(), 1)]
    reports = exchange(*ends, family)
    for end, report in zip(ends, reports):
        assert (report["counters"]["neighbour_packets"] > 0) == (end.kind == "port")
        assert report["counters"]["drop_bad_neighbour"] == 0


@each_family
def test_tshark_accepts_what_a_port_sends(network, family, tmp_path):
    ends = make_end(network, "port", 1), make_end(network, "port", 2)
    exchange(*ends, family, server_options=f",capture={tmp_path}/capture")
    well_formed(tmp_path / "capture")


@each_family
def test_ping_is_answered_for_its_own_address_only(network, family):
    end, other = make_end(network, "port", 1), network.host(2)
    end.pingpong().wait_listening()
    for size in (0, 57, 1400):
        text = other.run("ping", "-c", 1, "-w", 30, "-s", size, end.address(family)).out
        assert " 1 received" in text and "wrong data" not in text and "BAD CHECKSUM" not in text
    [neighbour] = other.ip(f"neighbour show {end.address(family)}")
    assert neighbour["lladdr"] == end.host.mac("port0")

    stranger = address(family, 77)
    other.run("ping", "-c", 1, "-W", 0.2, stranger, status=1)
    assert "lladdr" not in other.ip(f"neighbour show {stranger}")[0]
    other.ip(f"neighbour replace {stranger} dev eth0 lladdr {neighbour['lladdr']}")
    other.run("ping", "-c", 1, "-W", 0.2, stranger, status=1)


def test_jumbo_frames_need_the_mtu_option(network):
    ends = make_end(network, "port", 1), make_end(network, "kernel", 2)
    for process in start_pair(*ends, "ipv4", "-m", 4096):
        assert "does not fit the Ethernet MTU 1500" in complaint(process, None)

    # net_af_packet has no jumbo frames, and net_pcap has.
    line = complaint(ends[0].pingpong(options=",mtu=9000"))
    assert "cannot start the port with MTU" in line and "1518" in line
    spec, eal = port_device(ends[0].interface, 101, driver="net_pcap")
    flags = ["--json", "-c", "-m", 4096, "-s", "20k", "-n", 10]
    server = ends[0].host.pingpong(*flags, "-d", f"{spec},mtu=9000", "--eal", eal).wait_listening()
    verified(ends[1].pingpong(*flags, address("ipv4", 1)), 10)
    verified(server, 10)


@each_family
def test_a_vlan_is_tagged_with_the_service_level(network, family):
    ends = make_end(network, "port", 1), make_end(network, "port", 2)
    network.filter(f"vlan id 5 vlan pcp 3 udp dport {ROCE_PORT} counter accept",
                   f"udp dport {ROCE_PORT} drop")
    exchange(*ends, family, "-l", 3, server_options=",vlan=5", client_options=",vlan=5")
    assert network.matches()[0] >= 400


@each_family
def test_another_subnet_needs_a_gateway(network, family):
    ends = make_end(network, "port", 1), make_end(network, "kernel", 2, subnet=1)
    add_router(network, *ends)
    for process in start_pair(*ends, family):
        assert "is on none of the device's subnets: add gw=" in complaint(process)
    exchange(*ends, family, server_options=f",gw={address(family, 254)}")


def test_two_ends_with_one_address_are_explained(network):
    host = network.namespace()
    flags = ["-d", f"port:net_null0,ip={prefix('ipv4', 1)}", "--eal=--vdev=net_null0,no-rx=1"]
    for process in host.pingpong(*flags).wait_listening(), host.pingpong(*flags, "localhost"):
        assert "give each end its own ip=" in complaint(process)


@each_family
def test_a_port_with_interrupts_can_sleep(network, family):
    """A TAP port, whose other side is a kernel interface of the same host."""
    host = network.namespace()
    flags = ["--json", "-c", "-e"]
    spec = "port:net_tap0" + "".join(f",ip={prefix(each, 1)}" for each in FAMILIES)
    server = host.pingpong(*flags, "-d", spec, "--eal=--vdev=net_tap0,iface=tap0").wait_listening()
    host.ip("link set tap0 address 02:00:00:00:00:02")
    host.add_addresses("tap0", 2)
    verified(host.pingpong(*flags, "-d", "tap0", "-g", GID_INDEX["kernel"][family], "localhost"))
    verified(server)


def test_a_slow_link_is_waited_for_and_then_watched(network, tmp_path):
    end, link = make_end(network, "port", 1), tmp_path / "up"
    spec, eal = port_device(end.interface, 101)
    server = end.host.start("env", f"LD_PRELOAD={BUILD}/test/net/libslow_link.so",
                            "ASAN_OPTIONS=verify_asan_link_order=0", f"LINK_FILE={link}",
                            ROVE, "pingpong", "--json", "-c", "-e", "-n", FOR_EVER, "-d", spec,
                            "--eal", eal)

    def times_down():
        return server.read("stderr").count("the link is down")

    server.wait_for(lambda: times_down() >= 5 or server.listens(), "a look at the link")
    assert not server.listens()
    link.touch()
    server.wait_listening()
    network.host(2).pingpong("-d", "eth0", "-e", "-n", FOR_EVER, address("ipv4", 1))
    server.wait_for_output("remote address")
    before = times_down()
    link.unlink()
    server.wait_for(lambda: times_down() > before + 1, "its next looks at the link")
    server.signal(signal.SIGINT)
    assert server.finish(1).counters["port_downs"] == 1
