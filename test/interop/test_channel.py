# SPDX-License-Identifier: BSD-3-Clause
"""A plain verbs program on Soft-RoCE is the peer of a channel, and answers its keepalives."""

import shutil

from harness.host import BUILD
from harness.network import address

KEEPALIVE_MS = 1500


def test_a_verbs_program_is_a_channels_peer(lab):
    service = lab.host.start(BUILD / "test/interop/channel-service", "eth0", KEEPALIVE_MS)
    shutil.copy(BUILD / "test/interop/channel-client", lab.share)
    service.wait_for_output("listening")
    lab.guest.start("/share/channel-client", address("ipv4", lab.host.number)).wait_for_output(
        "echoed")
    before = service.read("stderr").count("answered")
    service.wait_for(lambda: service.read("stderr").count("answered") >= before + 2, "keepalives")
    assert "down" not in service.read("stderr")
