# SPDX-License-Identifier: BSD-3-Clause
"""rdma_cm as Linux has it, on shm and on an interface, within a process and among several."""

import re
import signal
from types import SimpleNamespace

import pytest
from harness.host import BUILD
from harness.multipath import two_ports
from harness.network import address
from harness.verbs import counters, notices, rove_run, wait_asleep

PORT = 7471
# A datagram with the Q_Key of rail probes, and without the flag of an answer.
RAIL_PROBE = "udp dport 4791 @th,64,8 0x64 @th,160,32 0x80524f52 @th,254,1 0"


@pytest.fixture(params=["shm", "eth0"])
def device(request, network, tmp_path):
    host = network.host(1)
    host.env["ROVE_SHM_DIR"] = str(tmp_path / "shm")
    on_shm = request.param == "shm"

    def run(*command):
        return host.start(*rove_run("-d", request.param, *command))

    def bind(where, *words, port=PORT):
        process = run("-v", BUILD / "test/verbs/rdmacm-binder", where, port, *words)
        process.wait_for_output("outcome")
        process.outcome = re.search(r"outcome: (\w+)", process.read("stdout"))[1]
        return process

    return SimpleNamespace(host=host, run=run, bind=bind,
                           ipv4="127.0.0.1" if on_shm else address("ipv4", 1),
                           ipv6="::1" if on_shm else address("ipv6", 1))


def rejection(device, where):
    """The reason that a client is given: 28 by a listener, and 8 without one."""
    return int(re.search(r"REJECTED (\d+)", device.bind(where, "connect").finish().out)[1])


def test_one_process(device):
    device.run(BUILD / "test/verbs/rdmacm").finish()


def test_processes_conflict_as_ids_do(device):
    cases = [([device.ipv4], [device.ipv4], "EADDRINUSE"),
             ([device.ipv4], ["::"], "EADDRNOTAVAIL"),
             (["0.0.0.0"], [device.ipv4], "EADDRNOTAVAIL"),
             (["0.0.0.0", "listen"], ["::", "afonly", "listen"], "OK"),
             ([device.ipv4, "reuse"], [device.ipv4, "reuse"], "OK"),
             ([device.ipv4, "reuse"], [device.ipv4, "reuse", "listen"], "EADDRINUSE"),
             ([device.ipv4, "reuse", "listen"], [device.ipv4, "reuse"], "EADDRINUSE")]
    for port, (first, second, outcome) in enumerate(cases, PORT):
        assert device.bind(*first, port=port).outcome == "OK"
        assert device.bind(*second, port=port).outcome == outcome, (first, second)


def test_a_request_finds_its_listener_among_the_processes_on_a_port(device):
    device.bind(device.ipv4)
    ipv6 = device.bind(device.ipv6, "listen")
    assert rejection(device, device.ipv6) == 28
    ipv6.wait_for_output("CONNECT_REQUEST")
    assert rejection(device, device.ipv4) in (8, 28)


def test_a_rejection_comes_without_a_second_request(device):
    result = device.run("--counters", "rping", "-c", "-a", device.ipv4).finish(None)
    assert "nobody listens there" in notices(result)[0]
    assert counters(result)[0]["cm_resends"] == 0


@pytest.mark.parametrize("words", [["listen"], ["connect"]], ids=lambda words: words[0])
def test_a_lack_of_descriptors_is_named(device, words):
    for spare in range(32):
        process = device.bind(address("ipv4", 1), *words, f"spare={spare}", port=PORT + spare)
        if process.outcome == "OK":
            break
        assert process.outcome == "EMFILE" and notices(process.finish())
    assert spare > 0 and process.outcome == "OK"
    if "listen" in words:
        wait_asleep(process)  # a progress thread that lacks its descriptors wakes every 1 ms


@pytest.mark.parametrize("device", ["eth0"], indirect=True)
def test_an_address_of_another_interface_has_no_device(device):
    device.host.ip("address add 198.18.7.1/24 dev lo")
    assert device.bind("198.18.7.1").outcome == "ENODEV"


@pytest.mark.parametrize("device", ["eth0"], indirect=True)
def test_a_link_local_peer_on_another_interface_has_no_device(device):
    device.host.ip("link add other up type veth peer name beyond")
    device.host.ip("link set beyond up")
    device.host.ip("address add fe80::7/64 dev other nodad")
    assert "ADDR_ERROR -19" in device.bind("fe80::9%other", "connect").finish().out


@pytest.mark.parametrize("device", ["eth0"], indirect=True)
def test_an_id_hears_that_its_device_has_gone(device):
    listener = device.bind(device.ipv4, "listen")
    device.host.ip("link delete eth0")
    listener.wait_for_output("DEVICE_REMOVAL")


@pytest.mark.parametrize("spec", ["eth0+eth1", "eth0"])
def test_only_another_port_reaches_a_known_peer_while_the_first_is_down(network, spec):
    def start(host, role):
        host.run("nft", "table ip watch { chain leaving { type filter hook postrouting priority 0; "
                 f"oifname eth1 {RAIL_PROBE} counter; }}; }}")
        process = host.start(*rove_run("-d", spec, BUILD / "test/verbs/reconnect", role,
                                       address("ipv4", 1, 0), PORT))
        process.wait_for_output("ready")
        return process

    def have_learnt_addresses():
        return all("packets 0 " not in host.run("nft", "list table ip watch").out for host in hosts)

    hosts = two_ports(network)
    server, client = start(hosts[0], "server"), start(hosts[1], "client")
    client.wait_for_output("message 1")
    if spec != "eth0":
        client.wait_for(have_learnt_addresses, "each end to probe the other's second port")
    hosts[1].ip("link set eth0 down")
    client.signal(signal.SIGUSR1)
    if spec == "eth0":
        client.wait_for_output("rdma_create_ep: Network is unreachable")
    else:
        client.wait_for_output("message 2")
        server.wait_for_output("message 2")
