# SPDX-License-Identifier: BSD-3-Clause
"""Upstream programs under rove run, with a router between them."""

import pytest
from harness.network import FAMILIES, ROCE_PORT, address
from harness.verbs import rove_run, succeed, wait_asleep

GID = {"ipv4": 1, "ipv6": 2}
ON_ETH0 = "-d", "eth0"

pytestmark = pytest.mark.parametrize("family", FAMILIES)


@pytest.fixture
def hosts(network, family):
    """Afterwards it checks that each RoCE packet had the hosts' hop limit, or one less."""
    hosts = network.host(1), network.host(2, subnet=1)
    network.router(dict(enumerate(hosts)))
    for host in hosts:
        host.sysctl("net.ipv4.ip_default_ttl=77", "net.ipv6.conf.eth0.hop_limit=77")
    field = "ip ttl" if family == "ipv4" else "ip6 hoplimit"
    network.filter(f"udp dport {ROCE_PORT} {field} 76-77 counter accept",
                   f"udp dport {ROCE_PORT} counter")
    yield hosts
    right, wrong = network.matches()
    assert right > 0 and wrong == 0


@pytest.mark.parametrize("program", ["ibv_rc_pingpong", "ibv_ud_pingpong"])
def test_a_hop_limit_of_one_is_replaced(hosts, family, program):
    command = rove_run(*ON_ETH0, program, "-g", GID[family], "-c", "-e", "-n", 20)
    server = hosts[0].start(*command).wait_listening()
    for end in hosts[1].start(*command, address("ipv4", 1)), server:
        assert "20 iters in" in end.finish().out


def test_rping(hosts, family):
    command = rove_run(*ON_ETH0, "rping", "-V", "-v", "-C", 20, "-a", address(family, 1))
    server = wait_asleep(hosts[0].start(*command, "-s"))
    for end in hosts[1].start(*command, "-c"), server:
        assert succeed(end).out.count("ping data: rdma-ping-") == 20
