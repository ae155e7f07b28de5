# SPDX-License-Identifier: BSD-3-Clause
from contextlib import closing

import pytest

from cable import Cable


@pytest.fixture
def cable():
    with closing(Cable()) as cable:
        yield cable
