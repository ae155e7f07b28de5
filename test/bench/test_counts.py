# SPDX-License-Identifier: BSD-3-Clause
"""A 64-byte message takes no more instructions than doc/performance.md says, within 3%."""

import instructions
import pytest

MARGIN = 1.03
# Of the sender and of the receiver.
COUNTS = {"send": (231, 284), "write": (245, 213), "lone": (611, 673)}
ADAPTER_TO_LOOP = 1.1


@pytest.mark.parametrize("operation", COUNTS)
def test_instructions_stay_down(operation):
    for counted, recorded in zip(instructions.count(operation), COUNTS[operation]):
        assert recorded / 2 < counted <= recorded * MARGIN


@pytest.mark.parametrize("operation", ["send", "write"])
def test_an_adapter_costs_about_what_loop_does(operation):
    for counted, on_loop in zip(instructions.count(operation, instructions.MODEL),
                                COUNTS[operation]):
        assert on_loop / 2 < counted <= on_loop * ADAPTER_TO_LOOP
