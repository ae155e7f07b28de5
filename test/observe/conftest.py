"""Hosts whose telemetry no other test shares, in a namespace or beside modelled adapters."""

import tempfile
import uuid

import pytest
from harness.host import BUILD, Host
from harness.model import RUN


@pytest.fixture
def runtime():
    with tempfile.TemporaryDirectory(prefix="rove-") as directory:
        yield directory


@pytest.fixture
def hosts(network, runtime):
    pair = network.host(1), network.host(2)
    for host in pair:
        host.env["RUNTIME_DIRECTORY"] = runtime
    return pair


@pytest.fixture
def model(network, runtime):
    """model(OPTION...) gives a host whose commands share two adapters."""
    if not (BUILD / "test/hca/hca-model").exists():
        pytest.skip("the drivers are not built")
    made, namespace = [], network.namespace()

    def make(*options):
        made.append(Host([*namespace.prefix, RUN, "--share", uuid.uuid4().hex, *options],
                         ROVE_BUILD=str(BUILD), RUNTIME_DIRECTORY=runtime))
        return made[-1]

    yield make
    for host in made:
        host.close()
