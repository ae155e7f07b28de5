# SPDX-License-Identifier: BSD-3-Clause
"""A service of channels whose clients are killed."""

import re

from harness.host import BUILD

KILLS = 12


def test_a_service_outlives_its_clients_and_gets_every_mbuf_back(local):
    out = local.start(BUILD / "test/peers/kills", KILLS).finish().out
    assert re.fullmatch(rf"{KILLS} kills, \d+ channels, \d+ echoes for client 0, 0 mbufs in use\n",
                        out)
