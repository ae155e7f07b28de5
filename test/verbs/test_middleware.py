# SPDX-License-Identifier: BSD-3-Clause
"""UCX, libfabric and Open MPI between two hosts. Rove's counters show which way the data went."""

import os
import re
import tempfile
from pathlib import Path

import pytest
from harness.host import AS_NOBODY
from harness.network import address
from harness.verbs import counters, rove_run

SERVER, CLIENT = address("ipv4", 1), address("ipv4", 2)
ITERATIONS = 100
SIZE = 65536
PATH_MTU = 4096
# UCP sets its RC connections up over UD.
UCX_ON_ROVE = ["env", "UCX_NET_DEVICES=rove0:1", "UCX_TLS=rc_verbs,ud_verbs"]
# Without a terminal, Debian 13's takes itself for a rank of an MPI job.
UCX_PERFTEST = ["sh", "-c", 'exec ucx_perftest "$@" </dev/ptmx', "sh"]
MPI_PACKETS_TO_EACH_RANK = (1 << 20) // PATH_MTU

# What ssh would do, and what sshd would. Open MPI tells hosts apart by their names.
AGENT = """#!/bin/sh
shift
echo "$*" >{fifo}
"""
DAEMON = 'hostname other; exec "$@"'


def on_rove(*command):
    return rove_run("-d", "eth0", "--counters", *command)


def pair(hosts, command, client=()):
    server = hosts[0].start(*on_rove(*command)).wait_listening()
    return hosts[1].run(*on_rove(*command, SERVER, *client)), server.finish()


def carried(sender, receiver, size):
    """Fewer packets could not have held that many bytes."""
    least = max(size // PATH_MTU, ITERATIONS)
    return min(counters(sender)[0]["tx_packets"], counters(receiver)[0]["rx_packets"]) >= least


@pytest.mark.parametrize("test,layout,size", [("am_lat", "short", 8), ("put_bw", "zcopy", SIZE)])
def test_ucx_transport(hosts, test, layout, size):
    client, server = pair(hosts, [*UCX_PERFTEST, "-d", "rove0:1", "-x", "rc_verbs"],
                          ["-t", test, "-D", layout, "-s", size, "-n", ITERATIONS, "-w", 0])
    assert re.search(rf"^Final: +{ITERATIONS} ", client.out, re.M)
    assert carried(client, server, ITERATIONS * size)


@pytest.mark.parametrize("test", ["tag_lat", "ucp_put_bw"])
def test_ucx_protocols(hosts, test):
    client, server = pair(hosts, UCX_ON_ROVE + UCX_PERFTEST,
                          ["-t", test, "-s", SIZE, "-n", ITERATIONS, "-w", 0])
    assert re.search(rf"^Final: +{ITERATIONS} ", client.out, re.M)
    assert carried(client, server, ITERATIONS * SIZE)


@pytest.mark.parametrize("endpoint,size", [("msg", SIZE), ("dgram", 1024)])
def test_libfabric(hosts, endpoint, size):
    client, server = pair(hosts, ["fi_pingpong", "-p", "verbs", "-e", endpoint, "-c", "-S", size,
                                  "-I", ITERATIONS])
    assert re.search(rf"^\w+ +{ITERATIONS} +={ITERATIONS} ", client.out, re.M)
    assert carried(client, server, ITERATIONS * size) and carried(server, client, ITERATIONS * size)


@pytest.fixture
def public_path():
    with tempfile.TemporaryDirectory(prefix="rove-", dir="/tmp") as name:
        Path(name).chmod(0o777)
        yield Path(name)


def test_open_mpi_with_two_ranks_on_each_host_and_no_root(network, hosts, public_rove, public_path):
    program, agent, fifo = (public_path / name for name in ("exchange", "agent", "fifo"))
    hosts[0].run("mpicc", "-o", program, Path(__file__).with_name("mpi_exchange.c"))
    agent.write_text(AGENT.format(fifo=fifo))
    os.mkfifo(fifo)
    for path in program, agent, fifo:
        path.chmod(0o777)
    user = [*AS_NOBODY, "env", "-C", public_path, f"HOME={public_path}", f"TMPDIR={public_path}"]
    hosts[1].start("unshare", "--uts", "sh", "-c", DAEMON, "sh", *user, "sh", fifo)
    network.filter("udp dport 4791 counter")
    result = hosts[0].run(
        *user, f"OMPI_MCA_plm_rsh_agent={agent}", f"PRTE_MCA_plm_ssh_agent={agent}", "mpirun",
        "--bind-to", "none", "--host", f"localhost:2,{CLIENT}:2", "-n", 4, "--mca", "pml", "ucx",
        "--mca", "btl", "self", "--mca", "pml_ucx_tls", "any", "--mca", "pml_ucx_devices", "any",
        *rove_run("-d", "eth0", "--counters", *UCX_ON_ROVE, program, rove=public_rove))
    assert result.out == "4 ranks, 0 wrong\n"
    ranks = counters(result)
    assert len(ranks) == 4
    for rank in ranks:
        assert min(rank["tx_packets"], rank["rx_packets"]) >= 3 * MPI_PACKETS_TO_EACH_RANK
    # The switch counts a bundle of up to 15 such packets as one.
    assert network.matches()[0] >= 4 * 2 * MPI_PACKETS_TO_EACH_RANK // 15
