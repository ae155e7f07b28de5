# SPDX-License-Identifier: BSD-3-Clause
"""An ordinary user who has configured nothing."""

import os

import pytest
from harness.host import AS_NOBODY, Host
from harness.verbs import rove_run

PRIVATE = "ip link set lo up; mount -t tmpfs shm /dev/shm; echo ready; exec sleep 900"


class User(Host):
    def __init__(self, prefix, rove):
        super().__init__(prefix)
        self.rove = rove
        self.env = {"PATH": "/usr/sbin:/usr/bin", "UBSAN_OPTIONS": "halt_on_error=1"}

    def verbs(self, *arguments):
        return self.start(*rove_run(*arguments, rove=self.rove), cwd="/")


@pytest.fixture(scope="session")
def unprivileged():
    """The prefix that makes root such a user, on a loopback and a /dev/shm of the suite's own."""
    if os.geteuid() != 0:
        yield []
        return
    holder = Host(["unshare", "--net", "--mount"])
    process = holder.start("sh", "-ec", PRIVATE).wait_for_output("ready")
    yield ["nsenter", "--net", "--mount", "--target", process.popen.pid, *AS_NOBODY]
    holder.close()


@pytest.fixture
def user(unprivileged, public_rove):
    host = User(unprivileged, public_rove)
    yield host
    host.close()
