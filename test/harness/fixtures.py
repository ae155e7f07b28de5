# SPDX-License-Identifier: BSD-3-Clause
"""The fixtures that more than one suite uses."""

import os
import shutil
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from .host import BUILD, ROVE, Host
from .model import Model
from .network import Network


@pytest.fixture(scope="session")
def root():
    if os.geteuid() != 0:
        pytest.skip("needs root")


@pytest.fixture
def local():
    """This machine, with shm networks and telemetry sockets that no other test shares."""
    with tempfile.TemporaryDirectory(prefix="rove-") as directory:
        host = Host(ROVE_SHM_DIR=directory, RUNTIME_DIRECTORY=directory)
        yield host
        host.close()


@pytest.fixture
def network(root):
    network = Network()
    yield network
    network.delete()


@pytest.fixture
def hosts(network):
    return network.host(1), network.host(2)


@pytest.fixture
def model(tmp_path):
    if not (BUILD / "test/hca/libhca_model.so").exists():
        pytest.skip("the drivers are not built")
    with closing(Model(tmp_path)) as model:
        yield model


@pytest.fixture(scope="session")
def public_rove():
    """A copy of the command that any user can run, wherever the checkout is."""
    with tempfile.TemporaryDirectory(prefix="rove-", dir="/tmp") as name:
        top = Path(name)
        for file in (ROVE, *BUILD.glob("lib/librove.so.?"), *BUILD.glob("lib/verbs/*.so"),
                     *BUILD.glob("lib/verbs/bin/rdma")):
            copy = top / file.relative_to(BUILD)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, copy)
        for path in (top, *top.rglob("*")):
            path.chmod(0o755)
        yield top / ROVE.relative_to(BUILD)
