# SPDX-License-Identifier: BSD-3-Clause
"""rove pingpong against the unmodified ibv_rc_pingpong on Soft-RoCE."""

import re

from cases import MIB, each_case, each_role, lose_one_percent
from harness.network import address
from harness.pingpong import complaint, verified

GUEST_GID = {"ipv4": 1, "ipv6": 2}


def start_ends(lab, role, family, *flags, ours=(), theirs=()):
    upstream = ["ibv_rc_pingpong", "-g", GUEST_GID[family], "-c", *flags, *theirs]
    rove = ["-d", "eth0", "-c", *flags, *ours]
    if role == "server":
        server = lab.host.pingpong(*rove).wait_listening()
        return server, lab.guest.start(*upstream, address(family, lab.host.number))
    server = lab.guest.start(*upstream)
    lab.guest.run("sh", "-c", "until ss -ltn | grep -q 18515; do sleep 0.02; done")
    # The upstream server listens on IPv4 only, so here the host's address cannot choose the GID.
    gid = [] if family == "ipv4" else ["-g", 2]
    return lab.host.pingpong(*rove, *gid, address("ipv4", lab.guest.number)), server


def exchange(lab, role, family, size, mtu, iters, ours=(), theirs=()):
    rove, upstream = start_ends(lab, role, family, "-s", size, "-m", mtu, "-n", iters,
                                ours=["--json", *ours], theirs=theirs)
    report, text = verified(rove, iters), upstream.finish().out
    assert (report["peer"], report["role"]) == ("upstream", role)
    assert report["counters"]["drop_bad_icrc"] == 0
    assert re.search(rf"remote address: .*[ :]{address(family, lab.host.number)}$", text, re.M)
    assert f"{2 * size * iters} bytes in" in text and "invalid data" not in text
    return report


@each_case
def test_messages_are_echoed_intact(lab, role, family, size, mtu):
    exchange(lab, role, family, size, mtu, iters=2 if size == MIB else 50)


@each_role
def test_both_ends_recover_from_loss(lab, role):
    # ibv_rc_pingpong exits without waiting, so nothing could make up for its last ACK.
    lose_one_percent(lab, "udp length > 100")
    report = exchange(lab, role, "ipv4", 65536, 1024, iters=40)
    assert all(lab.network.matches())
    assert report["counters"]["retransmits"] and report["counters"]["tx_sequence_naks"]


@each_role
def test_both_ends_may_sleep(lab, role):
    exchange(lab, role, "ipv4", 4096, 1024, iters=50, ours=["-e"], theirs=["-e"])


def test_the_result_lines_are_upstreams(lab):
    def layout(text):
        lines = [re.sub(r"0x\w+|GID .*|[\d.]+", "N", line) for line in text.splitlines()]
        return lines[:4]

    rove, upstream = start_ends(lab, "server", "ipv4", "-n", 20)
    ours = rove.finish().out
    assert layout(ours) == layout(upstream.finish().out)
    assert "its own -c checks one byte a page" in ours


def test_a_larger_message_from_upstream_is_explained(lab):
    rove, _ = start_ends(lab, "server", "ipv4", ours=["-s", 64], theirs=["-s", 128])
    assert "give both ends the same -s" in complaint(rove)


def test_upstream_without_a_gid_is_explained(lab):
    rove = lab.host.pingpong("-d", "eth0").wait_listening()
    lab.guest.start("ibv_rc_pingpong", address("ipv4", lab.host.number))
    assert "give ibv_rc_pingpong -g" in complaint(rove)
