# SPDX-License-Identifier: BSD-3-Clause
"""rove perf: every test with every byte checked, its options, its output, and wrong calls."""

import csv
import re
import shutil
import signal
import time
from xml.etree import ElementTree

import pytest
from harness.dissect import well_formed
from harness.host import ROVE
from harness.network import address, port_device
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


@pytest.mark.parametrize("meeting", [[], ["-R"]])
def test_every_difference_is_named_with_both_values(two, meeting):
    server, client = two("send-bw", *meeting, server=["-s", 64], client=["-q", 2, "-b", "-s", 128])
    assert "-s (64 here, 128 there), -q (1 here, 2 there), -b (off here, on there):" in complaint(
        server)
    assert "-s (128 here, 64 there), -q (2 here, 1 there), -b (on here, off there):" in complaint(
        client)


@pytest.mark.parametrize("end", ["server", "client"])
def test_the_cm_at_one_end_only_is_a_difference(two, end):
    for process in two("send-bw", **{end: ["-R"]}):
        assert "differ in -R (o" in complaint(process)


@pytest.mark.parametrize("flags", [
    "send_bw -q 20 -Q 100 -n 1001", "ib_write_bw -Q 5 -l 7 -t 9 -n 1001 -b -e -q 3 -i 1 -F",
    "read_bw -o 1 -Q 1 -e --odp -z", "send-lat -e --use-srq -R --reversed", "write_lat -e"])
def test_perftests_options_verify(two, flags):
    ends = two(*flags.split(), "-s", 99, "--verify", "--json")
    server, client = [end.finish().json for end in ends]
    assert server["msg_per_s"] == client["msg_per_s"] and client["test"].count("-") == 1
    assert client["iters"] == client["qps"] * (1001 if "-n" in flags else 1000)


def test_a_shared_queue_serves_many_qps(loop):
    report = loop("write-bw", "--write_with_imm", "--use-srq", "-q", 9, "-r", 16, "-s", 8, "-n", 99,
                  "--json").finish().json
    assert report["iters"] == 9 * 99


@pytest.mark.parametrize("meeting", [["-L", 9], ["-R"]])
def test_the_options_of_the_path_reach_the_wire(two, tmp_path, meeting):
    capture = tmp_path / "client.pcap"
    _, client = two("read-bw", "-n", 8, "-s", 8, "-o", 1, "--tclass", 104, *meeting,
                    client=["-d", f"shm,capture={capture}"])
    client.finish()
    fields = "infiniband.bth.opcode", "ip.dsfield.dscp", "ipv6.tclass.dscp", "ip.ttl", "ipv6.hlim"
    reads = [[int(frame[field]) for field in fields if field in frame]
             for frame in well_formed(capture, *fields) if frame[fields[0]] in ("12", "16")]
    assert [read[0] for read in reads[:4]] == [12, 16, 12, 16]
    hop_limit = 9 if "-L" in meeting else 64
    assert {tuple(read[1:]) for read in reads if read[0] == 12} == {(26, hop_limit)}


def test_gbits_and_the_defaults_that_are_not_perftests_are_printed(loop):
    result = loop("write-bw", "-n", 99, "--report_gbits", "-N", "--json").finish()
    *_, heading, row = result.err.splitlines()
    assert "BW average[Gb/sec]" in heading and "-l 32 (perftest: 1)" in result.err
    assert [float(word) for word in row.split()[2:4]] == [
        0, pytest.approx(result.json["gbit_per_s"], abs=0.01)]
    alike = loop("write-bw", "-n", 99, "-l", 1, "-Q", 1, "-u", 14).finish().out
    assert "Unlike perftest" not in alike


@pytest.mark.parametrize("flag", ["-H", "-U"])
def test_every_latency_is_printed(loop, flag):
    result = loop("send-lat", flag, "--json").finish()
    printed = [float(usec) for usec in re.findall(r"^\d+, (\S+)$", result.err, re.M)]
    assert len(printed) == 900 and (printed == sorted(printed)) == (flag == "-H")
    assert max(printed) * 1000 == pytest.approx(result.json["max_ns"], rel=1e-4)
    assert len(result.json["samples_ns"]) == 900


def test_an_endless_run_gives_a_figure_each_period(loop):
    process = loop("write-bw", "--run_infinitely", "-D", 1, "-Q", 100, "--output", "bandwidth")
    process.wait_for(lambda: process.read("stdout").count("\n") == 2, "two figures")
    process.signal(signal.SIGINT)
    assert all(float(line) > 0 for line in process.finish(1).out.splitlines())


def test_no_option_of_the_installed_perftest_is_unknown(local):
    if not shutil.which("ib_send_bw"):
        pytest.skip("needs perftest")
    text = "".join(local.run(f"ib_{test}", "--help", status=None).out
                   for test in ("send_bw", "write_lat", "read_bw", "atomic_bw"))
    flags = {flag for pair in re.findall(r"^\s+(-\w, )?(--[-\w]+)", text, re.M)
             for flag in pair if flag}
    assert len(flags) > 70
    for flag in flags:
        assert "no option" not in local.run(ROVE, "perf", flag.strip(", "), status=None).err


def test_the_ends_meet_through_the_cm_on_ports_with_no_other_network(network):
    ends = []
    for number, host in (1, []), (2, [address("ipv4", 1)]):
        namespace = network.namespace()
        network.plug_port(namespace, "wire")
        spec, eal = port_device("wire", number)
        ends.append(namespace.start(ROVE, "perf", "write-bw", "-R", "-q", 2, "-n", 20, "--verify",
                                    "--json", "-d", spec, f"--eal={eal}", *host))
    assert [end.finish().json["iters"] for end in ends] == [40, 40]


def test_a_plot_that_cannot_be_written_is_refused_before_the_run(loop):
    assert "No such file" in complaint(loop("send-lat", "-D", 3600, "--plot", "/no/such/a.svg"))


def test_a_pingpong_peer_is_named(local):
    port = free_port()
    server = local.start(ROVE, "perf", "send-lat", "-p", port).wait_listening()
    local.pingpong("-p", port, "localhost")
    assert "not rove perf" in complaint(server)


@pytest.mark.parametrize("flags, words", [
    ("", "give a test"), ("ib_sendlat", "ib_sendlat is unknown"),
    ("send-lat -q 2", "bandwidth tests"),
    ("send-bw --rate 5", "latency tests"), ("atomic-lat -s 16", "8 bytes"),
    ("write-lat -s 0", "at least 1"), ("send-bw -a -s 4", "leave out -s"),
    ("read-bw -I 8", "-I is for"), ("send-lat -l 2", "-l are for"), ("send-lat -t 2", "add --rate"),
    ("send-bw -D 1 -n 5", "give one"), ("send-bw --plot x.svg", "add -a"),
    ("send-lat -Q 2", "-Q is for"), ("send-bw -o 2", "-o is for"), ("read-bw -o 255", "at most"),
    ("send-bw -H", "latency tests"), ("send-lat -U -D 1", "need a count"),
    ("send-bw -i 2", "one port"), ("send-bw --use_cuda=0", "--use_cuda is not supported: "),
    ("send-bw --run_infinitely -a", "leave out -a"), ("send-bw --output latency", "--output is"),
    ("send-lat localhost", "leave out the host"), ("send-bw -m 300", "256, 512")])
def test_a_wrong_call_names_its_fault(loop, flags, words):
    assert words in complaint(loop(*flags.split()), 2)


@pytest.mark.parametrize("flags", [
    "send-lat -c UC --verify -s 5000", "write-lat -c UC --verify -R", "write-bw -c UC",
    "send-lat -c UD --verify -s 61 -e", "send-lat -c XRC --verify -s 5000",
    "write-bw -c XRC --verify -q 2 -b", "read-bw -c XRC --verify -R", "atomic-bw -c XRC --verify"])
def test_each_transport_runs(two, flags):
    for end in two(*flags.split(), "-n", 50, "--json"):
        result = end.finish().json
        assert result["connection"] == flags.split()[2] and result["iters"] >= 50


@pytest.mark.parametrize("transport", ["UC", "UD"])
def test_messages_that_are_lost_do_not_count(loop, transport):
    result = loop("send-bw", "-c", transport, "-s", 64, "-n", 400, "--json",
                  device="loop,loss=0.5").finish().json
    assert 100 < result["lost"] < 300
    assert result["msg_per_s"] * result["seconds"] == pytest.approx(400 - result["lost"])


@pytest.mark.parametrize("flags, opcodes", [
    ("send-lat -c UC -s 2500", {0x20, 0x21, 0x22}),
    ("write-lat -c UC -s 2500", {0x26, 0x27, 0x28}),
    ("send-lat -c XRC -s 2500", {0xa0, 0xa1, 0xa2, 0xa5, 0xb1}),
    ("write-bw -c XRC -s 2500 --verify", {0xa6, 0xa7, 0xa9, 0xa5, 0xb1}),
    ("read-lat -c XRC -s 2500", {0xac, 0xad, 0xae, 0xaf, 0xa5, 0xb1}),
    ("atomic-lat -c XRC", {0xb4, 0xb2, 0xa5, 0xb1})])
def test_tshark_decodes_uc_and_xrc(two, tmp_path, flags, opcodes):
    capture = tmp_path / "client.pcapng"
    # With selective recovery, the SACK that answers a probe can take the place of the only ACK.
    device = f"shm,selective=off,capture={capture}"
    for end in two(*flags.split(), "-n", 3, "-m", 1024, client=["-d", device]):
        end.finish()
    seen = {int(frame["infiniband.bth.opcode"])
            for frame in well_formed(capture, "infiniband.bth.opcode")}
    assert {opcode for opcode in seen if opcode < 0xc0} == opcodes
