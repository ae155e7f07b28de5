# SPDX-License-Identifier: BSD-3-Clause
"""Runs ports.c with each kind of port. The far end of each cable has Rove's own IP stack, so both
devices fit into one process."""

from contextlib import closing

import pytest
from harness.host import BUILD
from harness.model import Model, adapter
from harness.network import prefix

PROGRAM = BUILD / "test/embed/ports"


def cable(host, subnet, workers):
    """The specs of its two ends, and the DPDK port of the second."""
    near, far = f"eth{subnet}", f"far{subnet}"
    host.ip(f"link add {near} up type veth peer name {far}", f"link set {far} up arp off",
            f"address add {prefix('ipv4', 1, subnet)} dev {near}")
    return (f"{near},gso=off", f"port:net_af_packet{subnet},ip={prefix('ipv4', 2, subnet)}",
            f"net_af_packet{subnet},iface={far},qpairs={workers or 1}")


def run(host, cables, workers, cut):
    one, other, vdevs = zip(*cables)
    host.run("env", f"DEVICE_A={'+'.join(one)}", f"DEVICE_B={'+'.join(other)}",
             f"VDEVS={' '.join(filter(None, vdevs))}", f"WORKERS={workers}", f"CUT={cut}", PROGRAM)


@pytest.fixture
def host(network):
    namespace = network.namespace()
    namespace.sysctl("net.ipv6.conf.default.disable_ipv6=1")
    return namespace


def test_interfaces_and_dpdk_ports_with_workers(host):
    run(host, [cable(host, subnet, 2) for subnet in range(2)], 2, "ip link set eth0 down")


def test_a_peer_with_one_port(network):
    host = network.host(3)
    for port in range(2):
        network.plug_port(host, f"port{port}")
    ports = "+".join(f"port:net_af_packet{port},ip={prefix('ipv4', port + 1)}" for port in range(2))
    vdevs = " ".join(f"net_af_packet{port},iface=port{port}" for port in range(2))
    host.ip("address flush dev eth0 scope link")
    run(host, [(ports, "eth0,gso=off", vdevs)], 0, "ip link set port0 down")


@pytest.mark.skipif(not (BUILD / "test/hca/libhca_model.so").exists(),
                    reason="the drivers are not built")
@pytest.mark.parametrize("place, workers", [(0, 2), (0, 0), (1, 0)])
def test_an_adapter_beside_another_port(host, tmp_path, place, workers):
    cables = [cable(host, 1, workers)]
    cables.insert(place, (adapter(0), adapter(1), None))
    with closing(Model(tmp_path, prefix=host.prefix)) as model:
        run(model, cables, workers, ["hca-model set mlx5_0 link=0", "ip link set eth1 down"][place])
