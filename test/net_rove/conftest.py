# SPDX-License-Identifier: BSD-3-Clause
import pytest

from forwarder import Forwarder


@pytest.fixture
def testpmd():
    """Starts forwarders. Name it after the fixtures that give the hosts, so that it ends first."""
    started = []

    def start(*arguments, **options):
        started.append(Forwarder(*arguments, **options))
        return started[-1]

    yield start
    for each in started:
        each.kill()
