# SPDX-License-Identifier: BSD-3-Clause
"""What a new user types first, with no privilege and nothing configured."""

import os
import re

import pytest
from harness.host import AS_NOBODY, ROVE, Host
from harness.pingpong import NOTE

ONE_PAIR = "rove pingpong -c & rove pingpong -c localhost && wait $!"
# Root has more to give up, and can have the default port and shm directory to itself.
ISOLATED = ["unshare", "--net", "--mount", "sh", "-ec",
            'ip link set lo up; mount -t tmpfs shm /dev/shm; exec "$@"', "sh", *AS_NOBODY]


@pytest.fixture
def user(public_rove):
    host = Host(ISOLATED if os.geteuid() == 0 else [])
    host.env = {"PATH": f"{public_rove.parent}:/usr/sbin:/usr/bin"}
    yield host
    host.close()


@pytest.mark.parametrize("pairs", [1, 3])
def test_pairs_need_no_privilege_and_no_flags(user, pairs):
    result = user.run("bash", "-c", f"for _ in $(seq {pairs}); do ({ONE_PAIR}; echo status $?) & "
                      "done; wait")
    assert result.out.count("status 0") == pairs
    assert result.out.count("Checked every byte of the 1000 messages received\n") == 2 * pairs
    assert set(result.err.splitlines()) <= {NOTE}


def test_loop_needs_no_privilege(user):
    assert "1000 iters in" in user.run("rove", "pingpong", "-c", "-d", "loop").out


@pytest.mark.parametrize("word", ["--help", "-h", "help"])
def test_help_lists_the_commands(local, word):
    assert re.search(r"^  pingpong ", local.run(ROVE, word).out, re.M)


def test_no_command_is_a_wrong_call(local):
    result = local.run(ROVE, status=2)
    assert result.out == "" and result.err.startswith("Usage: rove")


def test_an_unknown_command_points_to_the_help(local):
    assert re.fullmatch(r"rove: .*'pong'.*--help.*\n", local.run(ROVE, "pong", status=2).err)


def test_version(local):
    assert re.fullmatch(r"rove \d+\.\d+\.\d+\n", local.run(ROVE, "--version").out)
