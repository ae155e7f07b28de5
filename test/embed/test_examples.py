# SPDX-License-Identifier: BSD-3-Clause
"""The examples, run as their comments say."""

import os
import re
import signal
import socket
from pathlib import Path

import pytest

from harness.host import BUILD, SANITIZED
from harness.network import address

EXAMPLES = BUILD / "examples"
SOURCES = Path(__file__).parents[2] / "examples"
EAL = ["--no-huge", "-m128", "--no-shconf", "--no-pci", "--no-telemetry"]
CHOSEN, OTHER = 5353, 5354


@pytest.mark.parametrize("name", ["echo.c", "write.c"])
def test_the_first_examples_are_under_100_lines(name):
    assert len((SOURCES / name).read_text().splitlines()) < 100


def test_a_program_builds_against_the_build_directory(local, tmp_path):
    local.env["PKG_CONFIG_PATH"] = str(BUILD / "meson-uninstalled")
    flags = local.run("pkg-config", "--cflags", "--libs", "rove").out.split()
    flags += ["-fsanitize=address,undefined"] * SANITIZED
    local.run("cc", "-o", tmp_path / "write", SOURCES / "write.c", *flags)
    local.start(tmp_path / "write").wait_for_output("listening")


def test_echo_goes_on_after_a_restart_of_either_end(network):
    cpus = sorted(os.sched_getaffinity(0))
    places = {1: network.namespace(), 2: network.namespace()}
    for place in places.values():
        network.plug_port(place, "left")

    def start(number, *service):
        return places[number].start(
            EXAMPLES / "echo", f"--lcores=0@{cpus[number % len(cpus)]}", *EAL,
            "--vdev=net_af_packet0,iface=left", "--", f"guest,ip=198.18.0.{number}/24", *service)

    def await_progress(client):
        before = client.read("stderr").count("replies")
        client.wait_for(lambda: client.read("stderr").count("replies") > before, "more replies")

    client, service = start(2, "198.18.0.1"), start(1)
    await_progress(client)
    service.signal(signal.SIGKILL)
    client.wait_for_output("has stopped answering")
    service = start(1)
    client.wait_for_output("it has restarted")
    await_progress(client)
    client.signal(signal.SIGKILL)
    service.wait_for_output("has stopped answering")
    await_progress(start(2, "198.18.0.1"))


def test_write_puts_its_text_in_the_servers_memory(local):
    server = local.start(EXAMPLES / "write").wait_for_output("listening")
    local.run(EXAMPLES / "write", "127.0.0.1", "hello, RDMA")
    assert server.finish().out == "hello, RDMA\n"


def look_up_everything(host, server):
    lines = host.run(EXAMPLES / "kvstore", 3, server).out.splitlines()
    assert sorted(lines) == [f"worker {i} found 1000 of 1100 keys" for i in range(3)]


def test_kvstore_serves_one_client_after_another(local):
    server = local.start(EXAMPLES / "kvstore", 3).wait_for_output("serving")
    for _ in range(2):
        look_up_everything(local, "127.0.0.1")
    assert server.running()


def test_kvstore_runs_over_kernel_interfaces(network):
    server, client = network.host(1), network.host(2)
    server.env["ROVE_DEVICE"] = client.env["ROVE_DEVICE"] = "eth0"
    server.start(EXAMPLES / "kvstore", 3).wait_for_output("serving")
    look_up_everything(client, address("ipv4", 1))


@pytest.mark.parametrize("program", ["forwarder", "graph"])
def test_the_forwarder_forwards_all_and_mirrors_the_chosen(network, program):
    """The collector and the near host are on the switch. The far host is behind the forwarder."""
    near, keeper = network.host(1), network.host(2)
    appliance, far = network.namespace(), network.namespace()
    network.plug_port(appliance, "left")
    appliance.ip(f"link add right up arp off type veth peer name eth0 netns {far.name}")
    far.ip("link set eth0 up")
    far.add_addresses("eth0", 3)

    keeper.env["ROVE_DEVICE"] = "eth0"
    collector = keeper.start(EXAMPLES / "collector").wait_for_output("listening")
    forwarder = appliance.start(
        EXAMPLES / program, f"--lcores=0@{min(os.sched_getaffinity(0))}", *EAL,
        "--vdev=net_af_packet0,iface=left", "--vdev=net_af_packet1,iface=right", "--",
        "guest,ip=198.18.0.9/24", address("ipv4", 2), CHOSEN)
    collector.wait_for_output("connected")
    near.run("ping", "-c1", "-w30", "198.18.0.9")

    def udp(host, port):
        end = host.socket(socket.AF_INET, socket.SOCK_DGRAM)
        # No checksum: veth leaves that to an offload, which a packet socket loses.
        end.setsockopt(socket.SOL_SOCKET, 11, 1)
        end.bind(("", port))
        return end

    chosen = []
    for port in OTHER, CHOSEN:
        ends = {1: udp(near, port), 3: udp(far, port)}
        for serial in range(20):
            sender, receiver = (1, 3) if serial % 2 else (3, 1)
            payload = os.urandom(1 + 70 * serial)
            ends[sender].sendto(payload, (address("ipv4", receiver), port))
            assert ends[receiver].recv(2048) == payload
            chosen += [payload] if port == CHOSEN else []

    collector.wait_for(lambda: collector.read("stdout").count("\n") >= len(chosen), "the mirror")
    assert [bytes.fromhex(line)[42:] for line in collector.read("stdout").split()] == chosen
    forwarder.signal(signal.SIGINT)
    assert re.search(f"^mirrored {len(chosen)}, missed 0$", forwarder.finish().out, re.M)
