# SPDX-License-Identifier: BSD-3-Clause
"""rove0 on devices other than shm, and beside an adapter."""

import os
import re
import signal

import pytest
from harness.host import BUILD
from harness.model import adapter
from harness.network import address, port_device
from harness.pingpong import free_port
from harness.verbs import notices, rove_run, succeed, wait_asleep

FIRST = address("ipv4", 1)
PINGPONG = ["ibv_rc_pingpong", "-c", "-n", 20]
RPING = ["rping", "-V", "-v", "-C", 5, "-a", FIRST]
GIDS = r"rove0 has index 0 for fe80::\S+, 1 for 198\.18\.0\.\d, 2 for 2001:db8::\d$"


def on_eth0(host, *command):
    return host.start(*rove_run("-d", "eth0", *command))


@pytest.mark.parametrize("index", [0, 1, 2])
def test_each_gid_of_an_interface_works(network, index):
    server = on_eth0(network.host(1), *PINGPONG, "-g", index).wait_listening()
    for end in on_eth0(network.host(2), *PINGPONG, "-g", index, FIRST), server:
        assert "20 iters in" in end.finish().out


def test_a_lid_finds_a_peer_on_the_subnet_whatever_its_mtu(network):
    one, other = network.host(1), network.host(2)
    one.ip("link set eth0 mtu 1500")
    server = on_eth0(one, *PINGPONG, "-m", 4096).wait_listening()
    for end in on_eth0(other, *PINGPONG, "-m", 4096, FIRST), server:
        assert "20 iters in" in end.finish().out


def test_a_lid_from_another_subnet_is_refused_with_advice(network):
    one, other = network.host(1), network.host(2)
    one.ip("route add 198.19.0.0/24 dev eth0")
    other.ip("address delete 198.18.0.2/24 dev eth0")
    other.ip("address add 198.19.0.2/24 dev eth0")
    other.ip("route add 198.18.0.0/24 dev eth0")
    server = on_eth0(one, *PINGPONG).wait_listening()
    on_eth0(other, *PINGPONG, FIRST)
    assert re.search(f"^the program gives no GID.*-cm1.*{GIDS}", notices(server.finish(1))[0])


def test_an_empty_gid_is_refused_with_the_right_ones(network):
    server = on_eth0(network.host(1), *PINGPONG, "-g", 3).wait_listening()
    on_eth0(network.host(2), *PINGPONG, "-g", 1, FIRST)
    assert re.search(f"^GID index 3 has no address.*{GIDS}", notices(server.finish(1))[0])


def test_processes_share_an_interface_and_its_cm_ports(network):
    one, other = network.host(1), network.host(2)
    servers = [wait_asleep(on_eth0(one, *RPING, "-s", "-p", port)) for port in (1001, 1002)]
    assert "1001" in notices(on_eth0(one, *RPING, "-s", "-p", 1001).finish(None))[0]
    clients = [on_eth0(one, *RPING, "-c", "-p", 1001), on_eth0(other, *RPING, "-c", "-p", 1002)]
    for end in clients + servers:
        assert succeed(end).out.count("ping data") == 5


def test_af_xdp(network):
    server = wait_asleep(network.host(1).start(*rove_run("-d", "xdp:eth0", *RPING, "-s")))
    for end in on_eth0(network.host(2), *RPING, "-c"), server:
        assert succeed(end).out.count("ping data") == 5


@pytest.mark.parametrize("spec", ["shm", "eth0", "xdp:eth0"])
def test_a_child_keeps_nothing_of_its_killed_parents(network, tmp_path, spec):
    host = network.host(1)
    host.env["ROVE_SHM_DIR"] = str(tmp_path / "shm")
    command = rove_run("-d", spec, BUILD / "test/verbs/forking-listener")
    parent = host.start(*command)
    try:
        parent.wait_for_output("forked").signal(signal.SIGKILL)
        parent.finish(-signal.SIGKILL)
        assert "xdp" not in host.ip("link show eth0")[0]
        host.start(*command).wait_for_output("forked")
    finally:
        os.killpg(parent.popen.pid, signal.SIGKILL)


def test_ibv_asyncwatch_sees_the_link_go(network):
    host = network.host(1)
    watcher = wait_asleep(on_eth0(host, "ibv_asyncwatch").wait_for_output("async event FD"))
    host.ip("link set eth0 down")
    watcher.wait_for_output("IBV_EVENT_PORT_ERR")


def test_a_dpdk_port(network):
    host = network.namespace()
    network.plug_port(host, "port0")
    spec, eal = port_device("port0", 2)
    server = wait_asleep(on_eth0(network.host(1), *RPING, "-s"))
    for end in host.start(*rove_run("-d", spec, "--eal", eal, *RPING, "-c")), server:
        assert succeed(end).out.count("ping data") == 5


def test_an_adapter_stays_with_libibverbs(model):
    text = model.run(*rove_run("ibv_devinfo", "-v")).out
    assert re.findall(r"^hca_id:\s+(\w+)", text, re.M)[0] == "rove0"
    assert len(re.findall(r"vendor_id:\s+0x02c9", text)) == 2


def test_rove0_runs_on_an_adapter_in_the_same_process(model):
    port = free_port()
    command = [*PINGPONG, "-g", 0, "-p", port]
    server = model.listening(model.start(*rove_run("-d", adapter(0), *command)), port)
    for end in model.start(*rove_run("-d", adapter(1), *command, "localhost")), server:
        assert "20 iters in" in end.finish().out
