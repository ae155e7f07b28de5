# SPDX-License-Identifier: BSD-3-Clause
"""A 64-byte message takes no more instructions than doc/performance.md says, within 3%."""

import instructions
import pytest

MARGIN = 1.03
# Of the sender and of the receiver.
COUNTS = {"send": (274, 294), "write": (293, 224), "lone": (652, 722)}


@pytest.mark.parametrize("operation", COUNTS)
def test_instructions_stay_down(operation):
    for counted, recorded in zip(instructions.count(operation), COUNTS[operation]):
        assert recorded / 2 < counted <= recorded * MARGIN
