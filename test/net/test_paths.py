# SPDX-License-Identifier: BSD-3-Clause
"""One QP over two ports, and over a router's two routes, while they fail and heal."""

import pytest
from harness.host import ROVE
from harness.multipath import SERVER, sent_bytes, silence, two_ports, two_routes
from harness.network import FAMILIES, prefix
from harness.pingpong import complaint
from harness.process import wait_until

BOTH = "eth0+eth1"
# No test times anything, so a QP outlasts any pause of a loaded machine.
STREAM = ("-s", "256k", "-t", 8, "-l", 1, "-e", "--verify", "--json")
ENOUGH_BYTES = 2 << 20
VETH_MBPS = 10000


def start_stream(hosts, devices, *flags, test="write-bw"):
    """Returns the server and the client, which go on until they are closed."""
    def start(host, device, *peer):
        return host.start(ROVE, "perf", test, "-d", device, *STREAM, "-D", 600, *flags, *peer)

    return start(hosts[0], devices[0]).wait_listening(), start(hosts[1], devices[1], SERVER)


def wait_carried(stream, host, interface):
    before = sent_bytes(host, interface)
    stream[1].wait_for(lambda: sent_bytes(host, interface) > before + ENOUGH_BYTES,
                       f"data on {interface}")


def device_of(host, process):
    report = host.run(ROVE, "stat", "--json", "-p", process.popen.pid).json
    return report["processes"][0]["devices"][0]


def wait_for_speed(host, process, ports):
    wait_until(lambda: device_of(host, process)["speed_mbps"] == ports * VETH_MBPS, "the speed")


def states(host, process, port):
    [qp] = device_of(host, process)["qps"]
    return {path["state"] for path in qp["paths"] if path["port"].endswith(port)}


@pytest.mark.parametrize("test, how", [("write-bw", "down"), ("write-bw", "silent"),
                                       ("read-bw", "silent")])
def test_a_stream_leaves_each_failed_port_and_returns(network, test, how):
    hosts = two_ports(network)
    stream = start_stream(hosts, (BOTH, BOTH), test=test)
    source = hosts[test == "write-bw"]
    for failing, other in ("eth0", "eth1"), ("eth1", "eth0"):
        wait_carried(stream, source, other)
        wait_carried(stream, source, failing)
        if how == "down":
            hosts[1].ip(f"link set {failing} down")
        else:
            silence(hosts, failing)
        wait_until(lambda: "up" not in states(hosts[1], stream[1], failing), "the port to be left")
        wait_for_speed(hosts[1], stream[1], 1 if how == "down" else 2)
        wait_carried(stream, source, other)
        hosts[1].ip(f"link set {failing} up")
        silence(hosts)
        wait_for_speed(hosts[1], stream[1], 2)
        wait_carried(stream, source, failing)
    device = device_of(hosts[1], stream[1])
    assert (device["name"], device["counters"]["port_downs"]) == (BOTH, 0)
    assert device["counters"]["qp_errors"] == 0 and stream[0].running()


def test_a_dpdk_port_joins_an_interface(network):
    hosts = two_ports(network)
    for host in hosts:
        host.ip("address flush dev eth1", "link set eth1 arp off")
    devices = [f"eth0+port:net_af_packet0,ip={prefix('ipv4', number, 1)}" for number in (1, 2)]
    stream = start_stream(hosts, devices, "-m", 1024, "--eal=--vdev=net_af_packet0,iface=eth1")
    wait_carried(stream, hosts[1], "eth1")
    silence(hosts, "eth0")
    wait_until(lambda: "up" not in states(hosts[1], stream[1], "eth0"), "the port to be left")
    wait_carried(stream, hosts[1], "eth1")
    text = hosts[1].run(ROVE, "stat", "-p", stream[1].popen.pid).out
    assert "path port:net_af_packet0:" in text and "to 198.18.1.1: up" in text


@pytest.mark.parametrize("family", FAMILIES)
def test_a_stream_takes_both_routes_and_outlives_one(network, family):
    *hosts, routers = two_routes(network)
    stream = start_stream(hosts, ("eth0", "eth0"), "-x", {"ipv4": 1, "ipv6": 2}[family])
    for way in "way0", "way1":
        wait_carried(stream, routers[1], way)
    for failing, other in ("way0", "way1"), ("way1", "way0"):
        silence(routers[:1], failing)
        wait_carried(stream, routers[1], other)


def test_a_peer_that_does_not_spray_gets_one_path(network):
    hosts = two_ports(network)
    stream = start_stream(hosts, ("eth0,spray=off", BOTH))
    wait_carried(stream, hosts[1], "eth0")
    assert sent_bytes(hosts[1], "eth1") < ENOUGH_BYTES // 100
    assert device_of(hosts[1], stream[1])["qps"][0]["path_count"] == 1
    counters = device_of(hosts[0], stream[0])["counters"]
    assert counters["drop_not_agreed"] == counters["drop_wrong_address"] == 0


def test_a_port_that_drops_long_packets_is_left_out(network):
    hosts = two_ports(network)
    hosts[0].ip("link set eth1 mtu 600")
    stream = start_stream(hosts, (BOTH, BOTH), "-m", 1024)
    wait_carried(stream, hosts[1], "eth0")
    wait_until(lambda: sum(path["state"] == "up" for path in
                           device_of(hosts[1], stream[1])["qps"][0].get("paths", ())) > 4,
               "more paths")
    wait_carried(stream, hosts[1], "eth0")
    assert states(hosts[1], stream[1], "eth1") <= {"untried", "down"}


@pytest.mark.parametrize("spec, words", [
    ("eth0+", "unknown device ''"), ("eth0+udp:eth0", "names eth0 twice"),
    ("eth0+shm", "shm cannot be one of several ports"), ("a+b+c+d+e", "at most 4 ports"),
    ("eth0+eth1,probe=off", "uses only one port"), ("lo+absent0", "absent0"),
    ("eth0,vxlan=1@192.0.2.1+eth1", "takes no vxlan="), ("eth0,spray=yes", "on, off or auto")])
def test_wrong_specs(local, spec, words):
    assert words in complaint(local.start(ROVE, "stat", "-d", spec), None)
