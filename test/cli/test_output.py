# SPDX-License-Identifier: BSD-3-Clause
"""What rove pingpong prints: as text, as JSON, on a terminal, and after Ctrl-C."""

import os
import re
import signal
from contextlib import suppress

import pytest
from harness.pingpong import FOR_EVER, NOTE, complaint

ADDRESS = r"LID 0x[0-9a-f]{4}, QPN 0x[0-9a-f]{6}, PSN 0x[0-9a-f]{6}, GID \S+"


class Terminal:
    def __init__(self):
        self.master, self.fd = os.openpty()
        os.set_blocking(self.master, False)
        self.text = ""

    def shows(self, pattern):
        with suppress(BlockingIOError):
            self.text += os.read(self.master, 65536).decode()
        return re.search(pattern, self.text)


@pytest.fixture
def terminal():
    terminal = Terminal()
    yield terminal
    os.close(terminal.master)
    os.close(terminal.fd)


def test_the_first_lines_are_upstreams(pair):
    ends = [re.match(rf"  local address:  ({ADDRESS})\n  remote address: ({ADDRESS})\n"
                     r"25600 bytes in \d+\.\d\d seconds = \d+\.\d\d Mbit/sec\n"
                     r"200 iters in \d+\.\d\d seconds = \d+\.\d\d usec/iter\n", end.finish().out)
            for end in pair("-s", 64, "-n", 200)]
    assert ends[0].groups() == ends[1].groups()[::-1]


def test_percentiles_and_a_histogram_follow(local):
    text = local.pingpong("-d", "loop").finish().out
    _, label, rest = text.partition("Half round trip, 900 samples after a warm-up of 100:\n")
    marks, *bars = rest.splitlines()
    values = dict(re.findall(r"(\S+) (\d+\.\d+)", marks))
    assert label and marks.endswith(" usec") and values.keys() >= {"p50", "p99", "p99.9", "max"}
    assert list(values.values()) == sorted(values.values(), key=float)
    assert any("#" in bar for bar in bars)


def test_json_is_alone_on_standard_output(pair):
    for end, role in zip(pair("--json", "-s", 1000), ["server", "client"]):
        result = end.finish()
        report = result.json
        assert "1000 iters in" in result.err and "error" not in report
        assert (report["role"], report["peer"]) == (role, "rove")
        assert report["latency"] == "half round trip"
        assert 0 < report["p50_ns"] <= report["p99_ns"] <= report["p999_ns"] <= report["max_ns"]
        assert report["msg_per_s"] * report["seconds"] == pytest.approx(2000, rel=1e-4)
        assert report["gbit_per_s"] == pytest.approx(report["msg_per_s"] * 8000 / 1e9, rel=1e-4)
        # Half the samples take at least the median, and each is half of a round trip.
        assert report["p50_ns"] * report["samples"] <= report["seconds"] * 1e9


@pytest.mark.parametrize("arguments", [["-s", "many"], ["-d", "nothing"], ["-d", "\udcff:"]],
                         ids=["flag", "device", "not-utf-8"])
def test_json_carries_the_error(local, arguments):
    process = local.pingpong(*arguments, "--json")
    line = complaint(process, 2).replace("\ufffd", "?")
    assert line == "rove pingpong: " + process.finish(2).json["error"]


def test_one_exchange_is_enough(pair):
    for end in pair("--json", "-n", 1):
        assert end.finish().json["iters"] == 1


def test_no_hugepages_is_said_once(local):
    result = local.pingpong("-d", "loop", "--json", "--eal=--no-huge").finish()
    assert result.err.count(NOTE) == 1 and not result.json["hugepages"]


def test_results_that_cannot_be_written_fail_the_run(local):
    with open("/dev/full", "w") as full:
        assert "cannot write the results" in complaint(local.pingpong("-d", "loop", stdout=full))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["int", "term"])
def test_a_long_run_shows_progress_and_reports_when_interrupted(local, terminal, number):
    process = local.pingpong("-d", "loop", "--json", "-n", FOR_EVER, stderr=terminal.fd)
    process.wait_for(lambda: terminal.shows(rf"\r\d{{5,}} of {FOR_EVER} exchanges"), "progress")
    process.signal(number)
    report = process.finish(1).json
    assert report["interrupted"] and 10000 <= report["iters"] < FOR_EVER and report["p50_ns"] > 0
    assert terminal.shows(rf"\n{report['iters']} iters in ")


def test_both_ends_report_when_one_is_interrupted(local, terminal, port):
    flags = ["-p", port, "-n", FOR_EVER, "-e"]
    server = local.pingpong(*flags).wait_listening()
    client = local.pingpong(*flags, "localhost", stderr=terminal.fd)
    client.wait_for(lambda: terminal.shows(r"\r\d{4,} of"), "progress")
    client.signal(signal.SIGINT)
    for end in (client, server):
        assert re.search(r"iters in .*\nHalf round trip", end.finish(1).out)
    assert "the peer stopped: interrupted" in complaint(server)
    assert "\r" not in server.read("stderr"), "progress is only for a terminal"


def test_a_waiting_server_can_be_interrupted(local, port):
    server = local.pingpong("-p", port).wait_listening()
    server.signal(signal.SIGINT)
    assert "interrupted before a client came" in complaint(server)
