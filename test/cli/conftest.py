# SPDX-License-Identifier: BSD-3-Clause
"""Starts pairs of rove pingpong on this machine, each on a TCP port of its own."""

import pytest
from harness.pingpong import free_port


@pytest.fixture
def port():
    return free_port()


@pytest.fixture
def pair(local):
    """pair(FLAG..., server=[FLAG...], client=[FLAG...]) gives the server and the client."""
    def start(*flags, server=(), client=(), host="localhost"):
        both = ["-p", free_port(), *flags]
        return (local.pingpong(*both, *server).wait_listening(),
                local.pingpong(*both, *client, host))

    return start
