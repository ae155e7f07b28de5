# SPDX-License-Identifier: BSD-3-Clause
"""Many processes on one shm network, and what a killed one leaves behind."""

import os
import signal
from pathlib import Path

from harness.pingpong import FOR_EVER, complaint, free_port, verified, wait_for_exchanges

PAIRS = 32
SLOTS = 128


def sockets(host):
    return [path for path in Path(host.env["ROVE_SHM_DIR"]).iterdir() if path.is_socket()]


def test_64_processes_run_at_once_and_outlive_one_that_is_killed(local):
    flags = ["--json", "-c", "-e", "-n", FOR_EVER, "--eal=--no-huge"]
    ports = [free_port() for _ in range(PAIRS)]
    servers = [local.pingpong(*flags, "-p", port) for port in ports]
    for server in servers:
        server.wait_listening()
    clients = [local.pingpong(*flags, "-p", port, "localhost") for port in ports]
    wait_for_exchanges([client.wait_for_output("remote address") for client in clients])
    assert len(sockets(local)) == 2 * PAIRS

    servers.pop().signal(signal.SIGKILL)
    assert "the peer has gone" in clients.pop().finish(1).json["error"]
    wait_for_exchanges(clients)

    for client in clients:
        client.signal(signal.SIGINT)
    for end in servers + clients:
        report = end.finish(1).json
        assert report["error"].endswith("interrupted") and report["iters"] >= 50


def test_a_killed_process_gives_its_slot_up(local, pair):
    server, client = pair("-n", FOR_EVER)
    server.wait_for_output("remote address").signal(signal.SIGKILL)
    server.finish(-signal.SIGKILL)
    complaint(client)

    # As if the owner of every slot had been killed.
    [left] = sockets(local)
    for path in {left.with_suffix(f".{slot}") for slot in range(SLOTS)} - {left}:
        os.link(left, path)
    for end in pair("--json", "-c"):
        verified(end)


def test_a_network_is_private_and_a_run_leaves_no_socket(local, pair):
    directory = Path(local.env["ROVE_SHM_DIR"])
    directory.rmdir()
    for end in pair():
        end.finish()
    assert sockets(local) == []
    (directory / "dpdk").rmdir()  # the EAL's, which must be empty
    assert [path.stat().st_mode & 0o777 for path in (directory, *directory.iterdir())] == [
        0o700, 0o600]
