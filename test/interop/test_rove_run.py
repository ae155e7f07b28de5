# SPDX-License-Identifier: BSD-3-Clause
"""The same unmodified program at both ends: one under rove run, and one on Soft-RoCE."""

import re
import shutil
from types import SimpleNamespace

import pytest
from cases import each_family, each_role
from harness.host import BUILD, ROVE
from harness.network import FAMILIES, address
from harness.verbs import (LIBRARY, PERFTESTS, counters, has_perftest_row, notices, rove_run,
                           succeed, wait_asleep)

GID = {"ipv4": 1, "ipv6": 2}
ITERATIONS = 20
TCP_LISTENER = "ss -ltn | grep -q 18515"
CM_LISTENER = "rdma res show cm_id | grep -q ' LISTEN '"


@pytest.fixture
def lab(lab):
    """With the subnet of Rove's host."""
    return SimpleNamespace(**vars(lab), subnet=0)


def exchange(lab, role, server, client, family="ipv4", over_cm=False):
    """Gives the results of the server and of the client, whose last word is the address."""
    on_rove = rove_run("-d", "eth0", "--counters")
    if role == "server":
        # perftest invites a second connection before it listens, so it must not lose the CPU.
        rove = lab.host.start("nice", "-n", -20, *on_rove, *server)
        wait_asleep(rove) if over_cm else rove.wait_listening()
        linux = lab.guest.start(*client, address(family, lab.host.number, lab.subnet))
    else:
        linux = lab.guest.start(*server)
        listens = CM_LISTENER if over_cm else TCP_LISTENER
        lab.guest.run("sh", "-c", f"until {listens}; do sleep 0.2; done")
        rove = lab.host.start(*on_rove, *client, address(family, lab.guest.number))
    ours, theirs = succeed(rove), succeed(linux)
    counted, = counters(ours)
    assert counted["rx_packets"] > 0 and counted["drop_bad_icrc"] == 0 and not notices(ours)
    return (ours, theirs) if role == "server" else (theirs, ours)


@each_family
@each_role
@pytest.mark.parametrize("program", ["ibv_rc_pingpong", "ibv_uc_pingpong"])
def test_pingpong(lab, role, family, program):
    # Its own exchange of addresses goes over IPv4 either way.
    command = [program, "-g", GID[family], "-c", "-s", 10000, "-n", ITERATIONS]
    for result in exchange(lab, role, command, command):
        assert f"{ITERATIONS} iters in" in result.out and "invalid data" not in result.out


@pytest.mark.parametrize("command", [["ibv_rc_pingpong", "-g", 1, "-c", "-s", 65536],
                                     ["ib_read_bw", "-F", "-x1", "-s", 65536, "-t", 4]],
                         ids=lambda command: command[0])
def test_offers_of_selective_recovery_do_no_harm(lab, command):
    lab.network.filter(f"udp dport 4791 @th,160,64 0x{b'RoveSACK'.hex()} counter",
                       "udp dport 4791 @th,64,8 >= 0xc0 counter",
                       "udp dport 4791 udp length > 100 numgen inc mod 100 == 99 drop")
    command = [*command, "-m", 1024, "-n", ITERATIONS]
    for result in exchange(lab, "client", command, command):
        assert "invalid data" not in result.out
    offers, own_opcodes = lab.network.matches()
    assert 0 < offers <= 8 and own_opcodes == 0


def ping(lab, role, family, in_guest=()):
    command = ["rping", "-V", "-v", "-C", ITERATIONS]
    listener = (address(family, lab.host.number, lab.subnet) if role == "server" else
                address(family, lab.guest.number))
    server, client = [*command, "-s", "-a", listener], [*command, "-c", "-a"]
    (client if role == "server" else server)[:0] = in_guest
    for result in exchange(lab, role, server, client, family, over_cm=True):
        assert result.out.count("ping data: rdma-ping-") == ITERATIONS


@each_family
@each_role
def test_rping(lab, role, family):
    ping(lab, role, family)


@pytest.mark.parametrize("program,flags", [("ib_write_bw", "-R")] +
                         [(each, "-x1") for each in PERFTESTS])
@each_role
def test_perftest(lab, role, program, flags):
    size = 8 if "atomic" in program else 5000
    command = [program, "-F", "-n", ITERATIONS, flags, *([] if size == 8 else ["-s", size])]
    _, client = exchange(lab, role, command, command, over_cm=flags == "-R")
    assert has_perftest_row(client, size, ITERATIONS)


@pytest.fixture(scope="class")
def beyond_router(booted):
    host = booted.network.host(1, subnet=1)
    host.number = 1
    booted.network.router({0: booted.guest, 1: host})
    yield host
    for version in "-4", "-6":
        booted.guest.run("ip", version, "route", "delete", "default")


class TestWithADefaultRoute:
    """The guest loses that route again before the other tests run."""

    @pytest.mark.parametrize("role, family", [("client", "ipv4"), ("server", "ipv6")])
    def test_across_a_router(self, lab, beyond_router, role, family):
        lab.host, lab.subnet = beyond_router, 1
        test_pingpong(lab, role, family, "ibv_rc_pingpong")
        ping(lab, role, family)
        test_perftest(lab, role, "ib_write_bw", f"-x{GID[family]}")


@pytest.fixture(scope="module")
def beside_rxe(booted):
    """The start of a command that runs in the guest, where rove0 is on shm."""
    top = booted.share / "run"
    (top / "verbs").mkdir(parents=True)
    shutil.copy(LIBRARY, top / "verbs")
    for file in (ROVE, *re.findall(r"=> (/\S+)", booted.host.run("ldd", ROVE).out)):
        shutil.copy(file, top)
    (top / "libc.so.6").unlink()
    return ["env", "LD_LIBRARY_PATH=/share/run", "ROVE_SHM_DIR=/tmp/rove", "/share/run/rove", "run"]


@each_role
def test_the_kernels_device_still_works_under_rove_run(lab, beside_rxe, role):
    ping(lab, role, "ipv4", beside_rxe)


def test_soft_roce_passes_the_tests_of_rdma_cm(lab):
    program = BUILD / "test/verbs/rdmacm"
    shutil.copy(program, lab.share)
    shutil.copy(re.search(r"/\S*libcmocka\S*", lab.host.run("ldd", program).out)[0], lab.share)
    lab.guest.run("env", "LD_LIBRARY_PATH=/share", "/share/rdmacm")


def test_a_wildcard_hears_on_the_kernels_device_and_on_rove0(lab, beside_rxe):
    binder, guests_binder = BUILD / "test/verbs/rdmacm-binder", "/share/rdmacm-binder"
    shutil.copy(binder, lab.share)
    lab.guest.start(*beside_rxe, guests_binder, "::", 7471, "listen")
    lab.guest.run("sh", "-c", f"until {CM_LISTENER}; do sleep 0.2; done")
    peer = address("ipv4", lab.guest.number)
    remote = lab.host.run(*rove_run("-d", "eth0", binder, peer, 7471, "connect"))
    local = lab.guest.run(*beside_rxe, guests_binder, "127.0.0.1", 7471, "connect")
    # The listener's program rejects each request that it hears.
    assert "REJECTED 28" in remote.out and "REJECTED 28" in local.out
    assert "EADDRNOTAVAIL" in lab.guest.run(guests_binder, "0.0.0.0", 7471).out


def test_the_service_level_follows_the_vlans_priority_map(lab, beside_rxe):
    shutil.copy(BUILD / "test/verbs/rdmacm-binder", lab.share)
    own = address("ipv4", lab.guest.number, 6)
    connect = ["/share/rdmacm-binder", own, 7471, "connect", "tos=106"]
    lab.guest.run("sh", "-ec", f"""
        ip link add link eth0 name mapped up type vlan id 6 egress-qos-map 0:1 2:5 4:3
        ip address add {own}/24 dev mapped
        until grep -sqx mapped /sys/class/infiniband/rxe0/ports/1/gid_attrs/ndevs/? &&
            grep -sq ^0000.*ffff:c612:06 /sys/class/infiniband/rxe0/ports/1/gids/?
        do sleep 0.02; done
        ip netns add mapped""")
    try:
        assert "service level 5" in lab.guest.run(*connect).out
        inside = ["ip", "netns", "exec", "mapped"]
        lab.guest.run("ip", "link", "set", "mapped", "netns", "mapped")
        lab.guest.run(*inside, "sh", "-ec", f"ip link set lo up; ip link set mapped up; "
                      f"ip address add {own}/24 dev mapped")
        assert "service level 5" in lab.guest.run(*inside, *beside_rxe, "-d", "mapped",
                                                  *connect).out
    finally:
        lab.guest.run("sh", "-c", "ip link delete mapped || ip -n mapped link delete mapped; "
                      "ip netns delete mapped")


def test_the_doctor_tests_the_path_to_soft_roce_and_finds_it_on_the_port(lab, beside_rxe):
    for family in FAMILIES:
        text = lab.host.run(ROVE, "doctor", address(family, lab.guest.number)).out
        assert "a RoCE stack answers" in text and "a path MTU of 4096 passes" in text
    text = lab.guest.run(*beside_rxe[:-1], "doctor", "-d", "eth0", "--eal=-m 32", status=1).out
    assert "Soft-RoCE holds UDP port 4791" in text and "rdma link delete" in text
