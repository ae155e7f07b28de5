# SPDX-License-Identifier: BSD-3-Clause
"""On a kernel interface, a packet takes the route that the kernel would give it."""

import pytest
from ends import add_router, each_family, exchange, make_end
from harness.host import ROVE
from harness.network import ROCE_PORT, address, prefix
from harness.pingpong import complaint
from harness.process import wait_until
from wire import FAR, GATEWAYS, Wire, mac_of

USUAL, OTHER = GATEWAYS


@pytest.fixture
def wire(network, family):
    return Wire(network, family)


@each_family
@pytest.mark.parametrize("route, given, expected", [
    ("", 0, 77), ("hoplimit 33", 0, 33), ("hoplimit 33", 5, 5)])
def test_the_hop_limit_is_the_routes_unless_one_is_given(wire, route, given, expected):
    wire.host.sysctl("net.ipv4.ip_default_ttl=77", "net.ipv6.conf.eth0.hop_limit=77")
    wire.route(USUAL, route)
    wire.send(hop_limit=given)
    assert wire.first().hop_limit == expected


@each_family
@pytest.mark.parametrize("rule", ["from SOURCE", "tos 0x10", f"ipproto udp dport {ROCE_PORT}",
                                  "sport 32768-49151", "uidrange 0-0", "oif eth0"])
def test_policy_rules_apply(wire, family, rule):
    wire.route(USUAL)
    wire.route(OTHER, "table 7")
    wire.ip(f"rule add {rule.replace('SOURCE', address(family, 1))} table 7")
    wire.send(traffic_class=0x12)
    assert wire.first().to == mac_of(OTHER)


@each_family
def test_the_source_address_is_the_kernels_choice(wire, family):
    wire.host.ip(*(f"address add {prefix(family, number)} dev eth0 " +
                   "nodad" * (family == "ipv6") for number in (8, 9)))
    wire.route(USUAL, f"src {address(family, 8)}")
    wire.send()
    assert wire.first().source == address(family, 8)


@each_family
def test_flows_spread_over_a_multipath_route_as_the_kernels_do(wire, family):
    wire.host.sysctl(f"net.{family}.fib_multipath_hash_policy=1")
    wire.host.ip(f"route add {wire.subnet} nexthop {wire.via(USUAL)} nexthop {wire.via(OTHER)}")
    wire.send(flows=32)
    hops = {}
    wait_until(lambda: hops.update({frame.port: frame.to for frame in wire.read()}) or
               len(hops) == 32, "every flow")
    gateways = {address(family, number): mac_of(number) for number in GATEWAYS}
    assert set(hops.values()) == set(gateways.values())
    for port in list(hops)[:8]:
        route, = wire.ip(f"route get {wire.peer} from {address(family, 1)} ipproto udp "
                         f"sport {port} dport {ROCE_PORT}").json
        assert hops[port] == gateways[route["gateway"]]


@pytest.mark.parametrize("family", ["ipv4"])
def test_an_ipv4_route_may_have_an_ipv6_gateway(wire):
    wire.host.ip(f"route add {wire.subnet} via inet6 {address('ipv6', OTHER)}")
    wire.send()
    assert wire.first().to == mac_of(OTHER)


@each_family
def test_a_gateway_on_no_subnet_is_resolved(wire, family):
    gateway = wire.network.host(254, subnet=3)
    gateway.ip(f"route add {address(family, 1)} dev eth0")
    wire.route(USUAL, "metric 9999")
    wire.host.ip(f"route add {address(family, 254, 3)} {wire.via(USUAL)} metric 2000 table 8",
                 f"route add {wire.subnet} via {address(family, 254, 3)} dev eth0 onlink metric 1")
    wire.ip("rule add table 8")
    wire.send()
    assert wire.first().to == gateway.mac("eth0")


@each_family
@pytest.mark.parametrize("kind", ["blackhole", "unreachable", "prohibit"])
def test_a_route_that_refuses_is_named(wire, kind):
    wire.host.ip(f"route add default {wire.via(USUAL)}", f"route add {kind} {wire.subnet}")
    assert f"route to {wire.peer} is of type {kind}" in wire.send().finish(1).err


@each_family
def test_a_better_route_by_another_interface_is_passed_over(wire, family):
    wire.network.plug(wire.host, "eth1")
    wire.host.add_addresses("eth1", 1, subnet=1)
    wire.host.ip(f"route add default {wire.via(OTHER)}",
                 f"route add {wire.subnet} via {address(family, 254, 1)}")
    wire.send()
    assert wire.first().to == mac_of(OTHER)


@each_family
def test_without_arp_the_peer_has_our_mac_address(network, family):
    """As on ipvlan. The switch would not forward such frames, so a cable joins the hosts."""
    ends = make_end(network, "kernel", 1), make_end(network, "kernel", 2)
    mac = f"address {mac_of(1)}"
    ends[0].host.ip("link delete eth0")
    ends[1].host.ip("link delete eth0", f"link add eth0 {mac} type veth peer name eth0 {mac} "
                    f"netns {ends[0].host.name}")
    for end in ends:
        end.host.ip("link set eth0 arp off up")
    for end in ends:
        end.host.add_addresses("eth0", end.number)
    exchange(*ends, family)


@each_family
@pytest.mark.parametrize("flags", [[], ["-R"]], ids=["tcp", "cm"])
def test_rove_perf_crosses_a_router_within_the_routes_mtu(network, family, flags):
    ends = make_end(network, "kernel", 1), make_end(network, "kernel", 2, subnet=FAR)
    add_router(network, *ends).ip("link set eth1 mtu 1500")
    ends[0].host.ip(f"route replace default via {address(family, 254)} mtu 1500")
    command = [ROVE, "perf", "write-bw", "-d", "eth0", "--json", "--verify", "-n", 50, *flags]
    server = ends[0].host.start(*command).wait_listening()
    for process in ends[1].host.start(*command, ends[0].address(family)), server:
        report = process.finish().json
        assert (report["mtu"], report["checked"]) == (1024, True)


def test_a_path_mtu_over_the_routes_is_explained(network):
    ends = make_end(network, "kernel", 1), make_end(network, "kernel", 2, subnet=FAR)
    add_router(network, *ends).ip("link set eth0 mtu 1500")
    ends[1].host.ip(f"route replace default via {address('ipv4', 254, FAR)} mtu 1500")
    ends[0].pingpong("-m", 4096).wait_listening()
    client = ends[1].pingpong("-m", 4096, ends[0].address("ipv4"), options=",probe=off")
    assert "path MTU 4096 does not fit the route" in complaint(client)
