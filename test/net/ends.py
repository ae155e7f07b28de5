# SPDX-License-Identifier: BSD-3-Clause
"""The two ways for Rove to be on a test network. TCP goes through the host's eth0 in both."""

from dataclasses import dataclass

import pytest
from harness.network import FAMILIES, Namespace, address, port_device
from harness.pingpong import verified

PORT_NUMBERS = 100  # the port of host N has the address N + 100
GID_INDEX = {"kernel": {"ipv4": 1, "ipv6": 2}, "port": {"ipv4": 0, "ipv6": 1}}

each_family = pytest.mark.parametrize("family", FAMILIES)
each_kind = pytest.mark.parametrize("kind", ["kernel", "port"])


@dataclass
class End:
    host: Namespace
    number: int
    subnet: int
    kind: str
    interface: str = "eth0"

    def address(self, family):
        """Rove's own."""
        return address(family, self.number + PORT_NUMBERS * (self.kind == "port"), self.subnet)

    def pingpong(self, *flags, options=""):
        if self.kind == "kernel":
            return self.host.pingpong("-d", self.interface + options, *flags)
        spec, eal = port_device(self.interface, self.number + PORT_NUMBERS, self.subnet)
        return self.host.pingpong("-d", spec + options, "--eal", eal, *flags)


def make_end(network, kind, number, subnet=0):
    host = network.host(number, subnet)
    if kind == "kernel":
        return End(host, number, subnet, kind)
    network.plug_port(host, "port0")
    return End(host, number, subnet, kind, "port0")


def start_pair(server, client, family, *flags, server_options="", client_options=""):
    """Only the client is told which family to use."""
    return (server.pingpong(*flags, options=server_options).wait_listening(),
            client.pingpong(*flags, "-g", GID_INDEX[client.kind][family],
                            address("ipv4", server.number, server.subnet), options=client_options))


def exchange(server, client, family, *flags, **options):
    """Returns the JSON of both ends."""
    pair = start_pair(server, client, family, "--json", "-c", "-n", 200, *flags, **options)
    reports = [verified(process, 200) for process in pair[::-1]][::-1]  # a server waits for ever
    for process, end in zip(pair, (server, client)):
        local = process.read("stderr").partition("local address:")[2].splitlines()[0]
        assert local.endswith(end.address(family))
    return reports


def add_router(network, *ends):
    return network.router({end.subnet: end.host for end in ends})
