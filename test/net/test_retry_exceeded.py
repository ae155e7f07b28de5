# SPDX-License-Identifier: BSD-3-Clause
"""When the retries run out, the message says what was seen."""

import re

import pytest
from ends import each_family, each_kind, make_end, start_pair
from harness.network import ROCE_PORT, address
from harness.pingpong import FOR_EVER, complaint
from scripted import ScriptedClient

QUICK = ["-u", 14]
ROCE = f"udp dport {ROCE_PORT}"


@pytest.fixture
def ends(network, kind):
    """The server, and the client, which is the first to send."""
    return make_end(network, "kernel", 1), make_end(network, kind, 2)


@each_kind
def test_no_packet_at_all(network, ends):
    network.filter(f"{ROCE} drop")
    for process in start_pair(*ends, "ipv4", *QUICK):
        assert re.search("retry exceeded: no packet at all came from 198.18.0.1: .*port 4791",
                         complaint(process))


@each_family
@each_kind
def test_an_unresolved_neighbour(network, kind, family):
    server, client = make_end(network, "port", 1), make_end(network, kind, 2)
    _, process = start_pair(server, client, family, *QUICK, server_options=",vlan=5")
    assert (f"retry exceeded: the neighbour {address(family, 101)} is unresolved, "
            "so nothing was sent") in complaint(process)


@pytest.mark.parametrize("kind", ["kernel"])
def test_a_path_that_fails_later(network, ends):
    network.filter(f"{ROCE} counter")
    pair = start_pair(*ends, "ipv4", *QUICK, "-e", "-n", FOR_EVER)
    pair[1].wait_for(lambda: network.matches()[0] > 100, "any exchange")
    network.filter(f"{ROCE} drop")
    for process in pair:
        assert re.search(r"retry exceeded: \S+ sent \d+ packets but does not acknowledge ours",
                         complaint(process))


@each_kind
def test_icrc_errors(network, kind):
    client = ScriptedClient(network, kind, "ipv4")
    client.send(client.message(icrc_error=1), client.message(icrc_error=2), client.message())
    assert "retry exceeded: 2 packets came with ICRC errors and 1 whole" in client.server_error()
