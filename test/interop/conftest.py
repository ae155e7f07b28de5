# SPDX-License-Identifier: BSD-3-Clause
"""Boots one Soft-RoCE guest for the whole suite, on a switch with a host for Rove."""

import fcntl
import hashlib
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest
from harness.host import BUILD, Host
from harness.network import FAMILIES, Network, prefix

RXE_PEER = Path(__file__).with_name("rxe-peer")
IMAGE = Path("/var/cache/rove/rxe")
ROVE_NUMBER, GUEST_NUMBER = 1, 2


def make_image():
    """The image holds this machine's libraries, so it is made again when they change."""
    versions = subprocess.check_output(["dpkg-query", "-W", "libc6", "libibverbs1", "perftest"])
    key = hashlib.sha256(RXE_PEER.read_bytes() + versions).hexdigest()
    IMAGE.mkdir(parents=True, exist_ok=True)
    with open(IMAGE / "key", "a+") as stamp:
        fcntl.flock(stamp, fcntl.LOCK_EX)
        stamp.seek(0)
        if stamp.read() != key:
            stamp.truncate(0)
            subprocess.run([RXE_PEER, "build", IMAGE], check=True, timeout=600)
            stamp.write(key)


@pytest.fixture(scope="session")
def booted(root):
    make_image()
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="rove-rxe-")))
        for name in ("vmlinuz", "initramfs"):
            (directory / name).symlink_to(IMAGE / name)
        (directory / "share").mkdir()
        shutil.copy(BUILD / "test/interop/verbs-peer", directory / "share")

        network = Network()
        stack.callback(network.delete)
        host = network.host(ROVE_NUMBER)
        stack.callback(subprocess.run, [RXE_PEER, "stop", directory], check=True, timeout=60)
        subprocess.run(["env", f"RXE_PEER_MTU={network.mtu}", RXE_PEER, "start", directory,
                        network.switch.name, "guest",
                        *(prefix(family, GUEST_NUMBER) for family in FAMILIES)], check=True)
        network.switch.ip("link set guest master switch")
        network.wait_forwarding("guest")

        host.number = ROVE_NUMBER
        guest = Host([RXE_PEER, "exec", directory])
        guest.number = GUEST_NUMBER
        # Its NIC's filter would follow a join too late for the first datagrams.
        guest.run("ip", "link", "set", "eth0", "allmulticast", "on")
        yield SimpleNamespace(network=network, host=host, guest=guest, share=directory / "share")


@pytest.fixture
def lab(booted):
    """`host` has eth0 for Rove, `guest` has rxe0, and `network` joins them."""
    yield booted
    booted.guest.close()
    booted.host.close()
    booted.network.filter()
    booted.network.switch.close()
