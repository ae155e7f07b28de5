# SPDX-License-Identifier: BSD-3-Clause
"""The connection manager on kernel interfaces."""

import signal

from ends import add_router, each_family, make_end
from harness.host import ROVE
from harness.network import address
from harness.pingpong import complaint


def cmpost(host, *flags):
    return host.start(ROVE, "cmpost", "-d", "eth0", *flags)


def listen(host, *flags):
    return cmpost(host, "--json", *flags).wait_for_output("Listening")


def test_processes_on_one_interface_split_its_ports(network):
    one, other = network.host(1), network.host(2)
    servers = [listen(one, "-p", port, "-c", 20) for port in (1, 2)]
    assert "port 1 of eth0 is taken" in complaint(cmpost(one, "-p", 1))
    assert "nobody listens there" in complaint(cmpost(other, "-p", 3, address("ipv4", 1)))
    clients = [cmpost(host, "-p", port, "-c", 20, address("ipv4", 1))
               for port, host in [(1, other), (2, one)]]
    for client, server in zip(clients, servers):
        client.finish()
        assert server.finish().json["messages"] == 200


@each_family
def test_a_connection_crosses_a_router(network, family):
    server, client = make_end(network, "kernel", 1), make_end(network, "kernel", 2, subnet=1)
    add_router(network, server, client)
    listener = listen(server.host)
    cmpost(client.host, server.address(family)).finish()
    listener.finish()


def test_an_address_that_nobody_has_is_explained(network):
    client = cmpost(network.host(1), "-c", 50, "-w", 1, address("ipv4", 9))
    assert "the neighbour 198.18.0.9 is unresolved" in complaint(client)


def test_a_killed_peer_is_explained(network):
    one, other = network.host(1), network.host(2)
    network.filter("udp dport 4791 @th,64,8 != 0x64 counter drop")  # all but the manager's
    server = listen(one, "-a", 0)
    client = cmpost(other, address("ipv4", 1))
    server.wait_for(lambda: network.matches() != [0], "its first message")
    client.signal(signal.SIGKILL)
    assert "has ended without disconnecting" in server.finish(1).json["error"]
