# SPDX-License-Identifier: BSD-3-Clause
"""UCX, libfabric and Open MPI between two hosts. Rove's counters show which way the data went."""

import os
import re
import tempfile
from pathlib import Path

import pytest
from harness.host import AS_NOBODY
from harness.network import address
from harness.verbs import COUNTERS, counters, rove_run

SERVER, CLIENT = address("ipv4", 1), address("ipv4", 2)
ITERATIONS = 100
SIZE = 65536
PATH_MTU = 4096
# Without a terminal, Debian 13's takes itself for a rank of an MPI job.
UCX_PERFTEST = ["sh", "-c", 'exec ucx_perftest "$@" </dev/ptmx', "sh"]
MPI_PACKETS_TO_EACH_RANK = (1 << 20) // PATH_MTU

# mpirun says this if its ssh starts quickly, with any RDMA stack or none.
LAUNCHER_RACE = re.compile(r"(?m)^.* Warning: setpgid\(.*\) failed in parent .*\(13\)\n")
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
    client, server = pair(hosts, UCX_PERFTEST,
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


def as_user(directory):
    return [*AS_NOBODY, "env", "-C", directory, f"HOME={directory}", f"TMPDIR={directory}"]


def mpirun(host, rove, directory, *arguments):
    """Four ranks with Debian's configuration, no root, no flag for Rove, and no warning."""
    result = host.run(*as_user(directory), *rove_run("--counters", "mpirun", rove=rove),
                      "--oversubscribe", "--bind-to", "none", "-n", 4, *arguments)
    assert LAUNCHER_RACE.sub("", COUNTERS.sub("", result.err)) == ""
    assert len(counters(result)) == 4
    return result


def test_open_mpi_with_two_ranks_on_each_host(network, hosts, public_rove, public_path):
    program, agent, fifo = (public_path / name for name in ("exchange", "agent", "fifo"))
    hosts[0].run("mpicc", "-o", program, Path(__file__).with_name("mpi_exchange.c"))
    agent.write_text(AGENT.format(fifo=fifo))
    os.mkfifo(fifo)
    for path in program, agent, fifo:
        path.chmod(0o777)
    hosts[1].start("unshare", "--uts", "sh", "-c", DAEMON, "sh", *as_user(public_path), "sh", fifo)
    hosts[0].env.update(OMPI_MCA_plm_rsh_agent=str(agent), PRTE_MCA_plm_ssh_agent=str(agent))
    network.filter("udp dport 4791 counter")
    result = mpirun(hosts[0], public_rove, public_path, "--host", f"localhost:2,{CLIENT}:2",
                    program)
    assert result.out == "4 ranks, 0 wrong\n"
    for rank in counters(result):
        assert min(rank["tx_packets"], rank["rx_packets"]) >= 3 * MPI_PACKETS_TO_EACH_RANK
    # The switch counts a bundle of up to 15 such packets as one.
    assert network.matches()[0] >= 4 * 2 * MPI_PACKETS_TO_EACH_RANK // 15


def test_the_hpc_challenge_benchmark_on_one_host(network, public_rove, public_path):
    example = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt").read_text()
    (public_path / "hpccinf.txt").write_text(re.sub(r"(?m)^\d+ +Ns", "200 Ns", example))
    host = network.host(1)
    host.env["ROVE_SHM_DIR"] = str(public_path / "shm")
    result = mpirun(host, public_rove, public_path, "hpcc")
    assert "\nSuccess=1\n" in (public_path / "hpccoutf.txt").read_text()
    assert min(rank["rx_packets"] for rank in counters(result)) > 1000


def test_gloo(hosts, tmp_path):
    program, store = tmp_path / "allreduce", tmp_path / "store"
    hosts[0].run("g++", "-o", program, Path(__file__).with_name("gloo_allreduce.cc"), "-lgloo")
    store.mkdir()
    ranks = [host.start(*on_rove(program, rank, store)) for rank, host in enumerate(hosts)]
    first, second = (rank.finish() for rank in ranks)
    assert first.out == second.out == "0 wrong\n" and carried(first, second, 1 << 19)
