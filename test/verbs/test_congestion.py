# SPDX-License-Identifier: BSD-3-Clause
"""Many QPs of perftest through a slow interface whose queue overflows."""

import json

import pytest
from harness.network import address
from harness.verbs import counters, rove_run

SLOW = "root tbf rate 400mbit burst 32kb limit 256kb"


def slow_hosts(network):
    hosts = network.host(1), network.host(2)
    for host in hosts:
        host.run("tc", "qdisc", "add", "dev", "eth0", *SLOW.split())
    return hosts


def dropped(host):
    return json.loads(host.run("tc", "-s", "-json", "qdisc", "show", "dev", "eth0").out)[0]["drops"]


def start_pair(hosts, *command):
    command = rove_run("--counters", "-d", "eth0", *command, "-x", 1, "-F")
    return (hosts[0].start(*command).wait_listening(),
            hosts[1].start(*command, address("ipv4", 1)))


@pytest.mark.parametrize("program, messages", [("ib_write_bw", 20), ("ib_read_bw", 8)])
def test_no_qp_fails(network, program, messages):
    hosts = slow_hosts(network)
    server, client = start_pair(hosts, program, "-q", 128, "-t", 8, "-n", messages)
    assert counters(client.finish())[0]["timeouts"] > 0
    server.finish()
    assert sum(map(dropped, hosts)) > 0


def test_no_qp_fails_through_a_router_that_is_full_both_ways(network):
    hosts = network.host(1), network.host(2, subnet=1)
    router = network.router(dict(enumerate(hosts)))
    for port in "eth0", "eth1":
        router.run("tc", "qdisc", "add", "dev", port, *SLOW.split())
    for end in start_pair(hosts, "ib_write_bw", "-b", "-q", 128, "-t", 8, "-n", 5):
        assert counters(end.finish())[0]["timeouts"] > 0


def test_a_full_queue_is_not_blamed_for_a_silent_peer(network):
    hosts = slow_hosts(network)
    _, client = start_pair(hosts, "ib_write_bw", "-q", 4, "-n", 1000000)
    client.wait_for(lambda: dropped(hosts[1]) > 0, "the queue to overflow")
    network.filter("udp dport 4791 drop")
    message = client.finish(None).err
    assert "retry exceeded" in message and "kernel refused" not in message
