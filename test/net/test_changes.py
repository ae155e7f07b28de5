# SPDX-License-Identifier: BSD-3-Clause
"""Address handles, tunnels and connections follow what changes on a kernel interface."""

import signal

import pytest
from ends import add_router, each_family, make_end, start_pair
from harness.host import ROVE
from harness.network import address, prefix
from harness.pingpong import FOR_EVER, complaint
from wire import FAR, GATEWAYS, Wire, mac_of

USUAL, OTHER = GATEWAYS
NEW_MAC = "02:00:00:00:77:77"


@each_family
@pytest.mark.parametrize("tunnel", [False, True], ids=["bare", "tunnel"])
def test_a_sender_follows_each_change(network, family, tunnel):
    wire = Wire(network, family)
    wire.route(USUAL)
    wire.send_in_tunnel() if tunnel else wire.send()
    wire.wait(to=mac_of(USUAL), hop_limit=64)

    wire.route(OTHER, "hoplimit 9")
    wire.wait(to=mac_of(OTHER), hop_limit=9)
    wire.host.ip(f"neigh replace {address(family, OTHER)} lladdr {mac_of(7)} dev eth0")
    wire.wait(to=mac_of(7))
    wire.route(USUAL, "table 7 hoplimit 10")
    wire.ip("rule add table 7")
    wire.wait(to=mac_of(USUAL), hop_limit=10)

    wire.host.ip(f"link set eth0 down address {NEW_MAC}", "link set eth0 name lan0",
                 "link set lan0 up", f"address replace {prefix(family, 1)} dev lan0",
                 f"neigh replace {address(family, USUAL)} lladdr {mac_of(8)} dev lan0")
    wire.route(USUAL)
    wire.wait(to=mac_of(8), mac=NEW_MAC)


def test_a_tunnel_takes_another_source_when_its_own_goes(network):
    wire = Wire(network, "ipv4")
    wire.route(USUAL)
    wire.send_in_tunnel()
    wire.wait(source=address("ipv4", 1))
    wire.host.sysctl("net.ipv4.conf.eth0.promote_secondaries=1")
    wire.host.ip(f"address add {prefix('ipv4', 9)} dev eth0",
                 f"address delete {prefix('ipv4', 1)} dev eth0")
    wire.wait(source=address("ipv4", 9))


def test_a_redirect_is_followed(network):
    """The kernel announces none. A ping earns it, since it believes only those for its sockets."""
    wire, routers = Wire(network, "ipv4"), [network.host(number) for number in (253, 254)]
    routers[0].sysctl("net.ipv4.ip_forward=1")
    routers[0].ip(f"route add {wire.subnet} {wire.via(254)}")
    routers[1].ip(f"address add {wire.peer} dev lo")
    wire.host.sysctl("net.ipv4.conf.all.accept_redirects=1")
    wire.route(253)
    network.filter("udp dport 4791 drop")
    wire.send()
    wire.wait(to=routers[0].mac("eth0"))
    wire.host.run("ping", "-c", 1, "-w", 30, address("ipv4", 254))
    wire.host.run("ping", "-c", 3, "-i", 0.05, wire.peer)
    wire.wait(to=routers[1].mac("eth0"))


def start_for_ever(network, ends, family, tunnel):
    options = {f"{role}_options": f",vxlan=42@{far.address(family)}" * tunnel
               for role, far in zip(("server", "client"), ends[::-1])}
    pair = start_pair(*ends, family, "--json", "-c", "-e", "-n", FOR_EVER, **options)
    wait_for_traffic(network, pair)
    return pair


def wait_for_traffic(network, pair, condition=""):
    """More packets than retries alone would give."""
    network.filter(f"{condition} udp dport {{ 4789, 4791 }} counter")
    pair[1].wait_for(lambda: network.matches()[0] > 500, "more exchanges")


@pytest.mark.parametrize("family, interface, tunnel", [
    ("ipv4", "eth0", False), ("ipv6", "eth0", False), ("ipv4", "xdp:eth0", False),
    ("ipv4", "eth0", True)])
def test_a_connection_survives_a_new_gateway_and_mac_address(network, family, interface, tunnel):
    ends = make_end(network, "kernel", 1), make_end(network, "kernel", 2, subnet=FAR)
    ends[1].interface = interface
    router = add_router(network, *ends)
    ends[1].host.sysctl("net.ipv4.conf.all.arp_notify=1", "net.ipv6.conf.eth0.ndisc_notify=1")
    network.plug(router, "eth2")
    router.add_addresses("eth2", 253, FAR)
    pair = start_for_ever(network, ends, family, tunnel)

    ends[1].host.ip(f"route replace default via {address(family, 253, FAR)}")
    wait_for_traffic(network, pair, f"ether daddr {router.mac('eth2')}")
    ends[1].host.ip(f"link set eth0 address {NEW_MAC}")
    wait_for_traffic(network, pair, f"ether saddr {NEW_MAC}")
    pair[1].signal(signal.SIGINT)
    assert pair[1].finish(1).json["error"].endswith("interrupted")


@pytest.mark.parametrize("tunnel", [False, True], ids=["bare", "tunnel"])
@pytest.mark.parametrize("change, words", [
    (f"route add blackhole {address('ipv4', 1)}", "is of type blackhole"),
    ("link set eth0 mtu 1000", "path MTU 1024 does not fit the Ethernet MTU 1000"),
    ("link delete eth0", "removed")], ids=["route", "mtu", "removal"])
def test_a_change_that_ends_a_connection_is_named(network, tunnel, change, words):
    ends = make_end(network, "kernel", 1), make_end(network, "kernel", 2)
    # Only the client sends requests, so that it is the one to give up.
    server, client = ([ROVE, "perf", "write-bw", "-t", 1, "-s", 4096, "-m", 1024,
                       "-D", 50, "-d", "eth0,probe=off" +
                       f",vxlan=42@{far.address('ipv4')}" * tunnel]
                      for far in ends[::-1])
    pair = (ends[0].host.start(*server).wait_listening(),
            ends[1].host.start(*client, ends[0].address("ipv4")))
    wait_for_traffic(network, pair)
    ends[1].host.ip(change)
    assert words in complaint(pair[1])
