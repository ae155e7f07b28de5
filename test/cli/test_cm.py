# SPDX-License-Identifier: BSD-3-Clause
"""rove cmpost, rove perf -R and the rping example, on loop and shm."""

import signal
import time

import pytest
from harness.host import BUILD, ROVE
from harness.pingpong import complaint

STEPS = ["address", "qp", "handshake", "exchange", "disconnect", "destroy"]


def cmpost(local, *flags):
    return local.start(ROVE, "cmpost", *flags)


def listen(local, *flags):
    return cmpost(local, "--json", *flags).wait_for_output("Listening")


def test_ten_thousand_connections_are_open_at_once(local):
    report = cmpost(local, "-d", "loop", "-c", 10000, "-C", 2, "--json").finish().json
    assert (report["connections"], report["messages"]) == (10000, 20000)
    assert list(report["seconds"]) == STEPS
    set_up = sum(report["seconds"][step] for step in STEPS[:3])
    assert report["conn_per_s"] == pytest.approx(10000 / set_up, rel=1e-3)


def test_a_bad_network_loses_no_connection(local):
    report = cmpost(local, "-d", "loop,loss=0.03,dup=0.05,reorder=0.05,seed=1", "-c", 200, "-a", 13,
                    "--json").finish().json
    assert report["messages"] == 2000
    assert report["counters"]["cm_resends"] and report["counters"]["drop_cm_duplicate"]


def test_servers_share_an_address_and_each_has_its_own_port(local):
    runs = [["-p", 1, "-c", 30], ["-p", 2, "-c", 20, "-C", 0], ["-p", 3, "-S", 0]]
    servers = [listen(local, *flags) for flags in runs]
    assert "port 2 of shm is taken" in complaint(cmpost(local, "-p", 2))
    assert "nobody listens there" in complaint(cmpost(local, "-p", 4, "localhost"))
    clients = [cmpost(local, *flags, host)
               for flags, host in zip(runs, ["localhost", "127.0.0.1", "::1"])]
    assert all("connections per second" in client.finish().out for client in clients)
    assert [server.finish().json["messages"] for server in servers] == [300, 0, 10]


def test_a_killed_server_frees_its_port(local):
    server = listen(local)
    server.signal(signal.SIGKILL)
    server.finish(-signal.SIGKILL)
    assert "nobody listens there" in complaint(cmpost(local, "localhost"))
    listen(local)


def test_a_stopped_server_is_explained(local):
    server = listen(local)
    server.signal(signal.SIGSTOP)
    assert "does not answer" in complaint(cmpost(local, "-w", 1, "localhost"))
    server.signal(signal.SIGCONT)


def test_ends_with_other_flags_say_so(local):
    server = listen(local, "-c", 2)
    assert "runs 'rove cmpost -c 2 -C 10 -S 100'" in complaint(cmpost(local, "localhost"))
    assert "runs 'rove cmpost -c 1 " in server.finish(1).json["error"]


@pytest.mark.parametrize("flags,words", [
    (["-c", 0], "-c"), (["-c", 100000, "-C", 100], "-c times -C"), (["-s", "a", "b"], "give one"),
    (["-d", "loop", "localhost"], "leave out"), (["224.0.0.1"], "one host")])
def test_a_wrong_call_is_explained(local, flags, words):
    assert words in complaint(cmpost(local, *flags), status=2)


@pytest.mark.parametrize("test", [["read-bw", "-q", 100, "--idle-qps", 5, "-s", 5000, "-n", 20],
                                  ["send-lat", "-n", 100, "-x", 1]])
def test_perf_connects_through_the_manager(local, port, test):
    command = [ROVE, "perf", *test, "-R", "--verify", "--json", "-p", port]
    server = local.start(*command).wait_listening()
    assert local.start(*command, "localhost").finish().json["iters"] > 0
    server.finish()


def test_perf_takes_its_port_in_the_manager_too(local, port):
    listen(local, "-p", port)
    command = [ROVE, "perf", "send-lat", "-R", "-p", port]
    local.start(*command).wait_listening()
    assert f"port {port} of shm is taken" in complaint(local.start(*command, "localhost"))


def test_the_rping_example_talks_to_itself(local):
    server = local.start(BUILD / "examples/rping", "-s", "::").wait_for_output("listening")
    assert local.run(BUILD / "examples/rping", "-c", "127.0.0.1").out == "10 pings verified\n"
    assert server.finish().out == "10 pings echoed\n"


def test_a_client_waits_a_moment_for_its_server(local):
    started = time.monotonic()
    assert "nobody listens there" in complaint(cmpost(local, "localhost"))
    assert time.monotonic() - started > 1
