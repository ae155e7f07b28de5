# SPDX-License-Identifier: BSD-3-Clause
"""Each flag of rove pingpong has its effect, by either name."""

import re
import socket
import time

import pytest
from harness.dissect import well_formed
from harness.pingpong import Address, as_gid, greet, verified

LONG_NAMES = {
    "-p": "--port", "-d": "--ib-dev", "-i": "--ib-port", "-s": "--size", "-m": "--mtu",
    "-r": "--rx-depth", "-n": "--iters", "-l": "--sl", "-e": "--events", "-g": "--gid-idx",
    "-c": "--chk", "-t": "--ts", "-N": "--new_send", "-h": "--help",
    "-o": "--odp", "-O": "--iodp", "-P": "--prefetch",
}


@pytest.mark.parametrize("flag", ["-h", "--help"])
def test_help_names_every_flag(local, flag):
    text = local.pingpong(flag).finish().out
    assert dict(re.findall(r"^  (-\w), (--[\w-]+)", text, re.M)).items() >= LONG_NAMES.items()
    assert "--json" in text and "--eal" in text


def test_the_defaults_are_upstreams(pair):
    for end in pair("--json"):
        report = end.finish().json
        assert [report[key] for key in ("device", "size", "mtu", "iters", "checked")] == [
            "shm", 4096, 1024, 1000, False]


def test_long_and_short_names_agree(pair, port):
    flags = ["-p", port, "-d", "shm:x", "-i", 1, "-s", 300, "-m", 256, "-r", 7, "-n", 30, "-l", 3,
             "-e", "-g", 1, "-c", "-t", "-N", "-o", "-O", "-P"]
    for end in pair("--json", server=flags, client=[LONG_NAMES.get(word, word) for word in flags]):
        report = verified(end, 30)
        assert [report[key] for key in ("device", "size", "mtu")] == ["shm:x", 300, 256]
        assert "completion_cycles" in report and "GID ::1\n" in end.read("stderr")


@pytest.mark.parametrize("text, size", [("0", 0), ("1", 1), ("0x3d", 61), ("4k", 4096),
                                        ("4KiB", 4096), ("1M", 1 << 20), ("3MiB", 3 << 20)])
def test_sizes_may_have_units(pair, text, size):
    for end in pair("--json", "-c", "-n", 5, "-s", text):
        assert verified(end, 5)["size"] == size


@pytest.mark.parametrize("mtu", [256, 512, 1024, 2048, 4096])
def test_the_mtu_cuts_messages_into_packets(local, tmp_path, mtu):
    capture = tmp_path / "capture"
    local.pingpong("-d", f"loop,capture={capture}", "-c", "-n", 1, "-s", 8193, "-m", mtu).finish()
    sends = [frame for frame in well_formed(capture, "udp.length", "infiniband.bth.opcode")
             if int(frame["infiniband.bth.opcode"]) <= 2]
    udp_bth_icrc = 8 + 12 + 4
    assert {int(frame["udp.length"]) - udp_bth_icrc for frame in sends} == {mtu, 4}


@pytest.mark.parametrize("depth", [1, 2, 65536])
def test_any_receive_depth_keeps_up(pair, depth):
    for end in pair("--json", "-c", "-r", depth):
        verified(end)


def test_the_service_level_is_the_vlan_priority(local, tmp_path):
    capture = tmp_path / "capture"
    local.pingpong("-d", f"loop,vlan=7,capture={capture}", "-n", 3, "-l", 13).finish()
    frames = well_formed(capture, "vlan.id", "vlan.priority")
    assert {(frame["vlan.id"], frame["vlan.priority"]) for frame in frames} == {("7", "5")}


@pytest.mark.parametrize("index, gid", [(0, "::ffff:127.0.0.1"), (1, "::1")])
def test_the_server_follows_the_clients_gid(pair, index, gid):
    for end in pair("-c", client=["-g", index]):
        assert re.findall(r"GID (.*)", end.finish().out) == [gid, gid]


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1", "::1"])
def test_every_name_for_this_machine_means_shm(pair, host):
    for end in pair("--json", "-c", host=host):
        verified(end)


@pytest.mark.parametrize("side", ["server", "client"])
def test_either_end_can_ask_for_checks(pair, side):
    for end in pair("--json", **{side: ["-c"]}):
        verified(end)


def test_timestamps_give_upstreams_lines(local):
    text = local.pingpong("-d", "loop", "-t").finish().out
    cycles = dict(re.findall(r"^(\w+) receive completion clock cycles = ([\d.]+)$", text, re.M))
    assert 0 < float(cycles["Min"]) <= float(cycles["Average"]) <= float(cycles["Max"])


@pytest.mark.parametrize("flags, state", [([], "R"), (["-e"], "S")])
def test_only_events_make_an_idle_end_sleep(local, port, flags, state):
    server = local.pingpong("-p", port, *flags).wait_listening()
    with socket.create_connection(("127.0.0.1", port)) as connection:
        greet(connection, Address(1 << 20, 0, as_gid("127.0.0.1")))
        server.wait_for_output("remote address")
    server.wait_for(lambda: server.status_field("State") == state, f"state {state}")

    before, states = int(server.status_field("voluntary_ctxt_switches")), []
    for _ in range(40):
        states.append(server.status_field("State"))
        time.sleep(0.005)
    assert states.count(state) > 30
    assert int(server.status_field("voluntary_ctxt_switches")) - before < 30, "it only naps"


@pytest.mark.parametrize("sleepers", [["server"], ["client"], ["server", "client"]], ids="+".join)
def test_a_packet_wakes_a_sleeping_end(pair, sleepers):
    for end in pair("--json", "-c", "-n", 5000, **{side: ["-e"] for side in sleepers}):
        verified(end, 5000)


def test_a_packet_wakes_a_sleeping_lcore(local):
    verified(local.pingpong("--json", "-c", "-n", 5000, "-e", "-d", "loop"), 5000)


def test_eal_arguments_override_roves(local):
    result = local.pingpong("-d", "loop", "--eal", "--no-huge --log-level=lib.eal:debug").finish()
    assert "EAL: " in result.err


def test_the_environment_names_the_device_unless_a_flag_does(local):
    local.env["ROVE_DEVICE"] = "loop,vlan=3"
    assert local.pingpong("--json").finish().json["device"] == "loop"
    local.env["ROVE_DEVICE"] = "no-such-device"
    assert local.pingpong("--json", "-d", "loop").finish().json["device"] == "loop"


@pytest.mark.parametrize("size", [0, 61, "1M"])
def test_on_demand_regions_carry_every_byte(pair, size):
    for end in pair("--json", "-c", "-n", 5, "-s", size, server=["-o"], client=["-O"]):
        verified(end, 5)


@pytest.mark.parametrize("flags", ["-o", "-O", "-oP", "-OP"])
def test_on_demand_pages_are_untouched_unless_prefetched(local, port, flags):
    server = local.pingpong("-p", port, "-s", "64M", flags, "--eal=--no-huge").wait_listening()
    buffer_kib = 2 * 64 * 1024
    assert (int(server.status_field("RssAnon")) >= buffer_kib) == ("P" in flags)
