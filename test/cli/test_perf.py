# SPDX-License-Identifier: BSD-3-Clause
"""rove perf: every test with every byte checked, its options, its output, and wrong calls."""

import csv
import signal
import time
from xml.etree import ElementTree

import pytest
from harness.host import ROVE
from harness.pingpong import complaint, free_port

OPERATIONS = ["send", "write", "read", "atomic"]
TESTS = [f"{operation}-{kind}" for operation in OPERATIONS for kind in ("lat", "bw")]


@pytest.fixture
def loop(local):
    return lambda *flags, device="loop": local.start(ROVE, "perf", *flags, "-d", device)


@pytest.fixture
def two(local):
    def start(*flags, server=(), client=()):
        both = [ROVE, "perf", "-p", free_port(), *flags]
        return (local.start(*both, *server).wait_listening(),
                local.start(*both, *client, "localhost"))
    return start


def size_for(test, size):
    return [] if test.startswith("atomic") else ["-s", size]


@pytest.mark.parametrize("test", TESTS)
def test_each_test_verifies_on_loop(loop, test):
    report = loop(test, "--verify", "--json", "-n", 300, *size_for(test, 20001)).finish().json
    assert (report["test"], report["iters"], report["checked"]) == (test, 300, True)
    assert report["gbit_per_s"] == pytest.approx(report["msg_per_s"] * report["size"] * 8e-9, 1e-4)
    if test.endswith("lat"):
        assert 0 < report["p50_ns"] <= report["p99_ns"] <= report["p999_ns"] <= report["max_ns"]
        assert (report["latency"] == "round trip") == test.startswith(("read", "atomic"))


@pytest.mark.parametrize("test", TESTS)
def test_each_test_verifies_on_shm_and_both_ends_report_it(two, test):
    server, client = [end.finish().json
                      for end in two(test, "--verify", "--json", "-n", 300, *size_for(test, 61))]
    assert server["results"] == client["results"] and client["iters"] == 300


@pytest.mark.parametrize("operation", OPERATIONS)
def test_many_qps_both_ways_verify_on_a_bad_link(loop, operation):
    report = loop(f"{operation}-bw", "--verify", "--json", "-b", "-q", 5, "-t", 7, "-l", 3, "-m",
                  256, "-n", 50, "--idle-qps", 3000, *size_for(operation, 700),
                  device="loop,loss=0.002,dup=0.01,reorder=0.01").finish().json
    assert (report["iters"], report["mtu"]) == (250, 256)
    assert report["counters"]["fault_duplicated"] > 0


def test_a_longer_timeout_puts_the_failure_off(loop):
    start = time.monotonic()
    assert "retry exceeded" in complaint(loop("write-bw", "-u", 16, device="loop,loss=1"))
    assert time.monotonic() - start > 8 * 4.096e-6 * 2**16


def test_compare_and_swap_verifies(loop):
    loop("atomic-bw", "--verify", "-A", "CMP_AND_SWAP").finish()


def test_inline_messages_verify(loop):
    loop("send-bw", "--verify", "-s", 200, "-I", 200).finish()


@pytest.mark.parametrize("operation", OPERATIONS)
def test_a_fixed_rate_counts_a_stall_against_all_that_it_holds_up(two, operation):
    """All are due within a microsecond, so the last waits for nearly the whole run."""
    _, client = two(f"{operation}-lat", "--rate", 10**9, "-n", 500, "-t", 4, "--verify", "--json")
    report = client.finish().json
    assert report["latency"] == "round trip"
    assert report["iters"] == 500 and report["max_ns"] > 0.9 * report["seconds"] * 1e9


def test_a_rate_is_never_exceeded_and_a_duration_ends_the_run(loop):
    assert 0 < loop("send-lat", "--rate", 200, "-D", 1, "--json").finish().json["iters"] <= 201


def test_a_sweep_gives_csv_and_a_plot(loop, tmp_path):
    out = loop("read-bw", "-a", "-n", 2, "--csv", "--plot", tmp_path / "a.svg").finish().out
    rows = list(csv.DictReader(out.splitlines()))
    assert [int(row["size"]) for row in rows] == [2**power for power in range(1, 24)]
    line = ElementTree.parse(tmp_path / "a.svg").find(".//{*}polyline")
    assert len(line.get("points").split()) == len(rows)


def test_the_table_has_perftests_columns_and_the_plot_its_tail(loop, tmp_path):
    *_, heading, row = loop("send-lat", "--plot", tmp_path / "a.svg").finish().out.splitlines()
    assert heading.split()[:5] == ["#bytes", "#iterations", "t_min[usec]", "t_max[usec]",
                                   "t_typical[usec]"]
    assert row.split()[:2] == ["2", "1000"] and len(row.split()) == 9
    assert "99%" in [text.text for text in ElementTree.parse(tmp_path / "a.svg").iter()]


def test_ctrl_c_ends_both_sides(two):
    server, client = two("write-bw", "-D", 1000)
    client.wait_for_output("#bytes").signal(signal.SIGINT)
    assert complaint(client).endswith("interrupted")
    server.finish(1)


@pytest.mark.parametrize("flags", [["-q", 2], ["--verify"]])
def test_unequal_options_are_named_at_both_ends(two, flags):
    for end in two("send-bw", "-s", "1M", client=flags):
        assert f"differ in {flags[0]}:" in complaint(end)


def test_a_plot_that_cannot_be_written_is_refused_before_the_run(loop):
    assert "No such file" in complaint(loop("send-lat", "-D", 3600, "--plot", "/no/such/a.svg"))


def test_a_pingpong_peer_is_named(local):
    port = free_port()
    server = local.start(ROVE, "perf", "send-lat", "-p", port).wait_listening()
    local.pingpong("-p", port, "localhost")
    assert "not rove perf" in complaint(server)


@pytest.mark.parametrize("flags, words", [
    ("", "give a test"), ("ib_send_lat", "ib_send_lat is unknown"),
    ("send-lat -q 2", "bandwidth tests"),
    ("send-bw --rate 5", "latency tests"), ("atomic-lat -s 16", "8 bytes"),
    ("write-lat -s 0", "at least 1"), ("send-bw -a -s 4", "leave out -s"),
    ("read-bw -I 8", "-I is for"), ("send-lat -l 2", "-l are for"), ("send-lat -t 2", "add --rate"),
    ("send-bw -D 1 -n 5", "give one"), ("send-bw --plot x.svg", "add -a"),
    ("send-lat localhost", "leave out the host"), ("send-bw -m 300", "256, 512")])
def test_a_wrong_call_names_its_fault(loop, flags, words):
    assert words in complaint(loop(*flags.split()), 2)
