# SPDX-License-Identifier: BSD-3-Clause
"""Counts the library's instructions for each message with Callgrind, which does not vary."""

import re
import tempfile

from programs import BUILD, output

MESSAGES = 32000


def count(*arguments):
    """The instructions of the sender and of the receiver, and the ICRC variant."""
    counts = []
    for side in "send", "receive":
        with tempfile.NamedTemporaryFile("r") as file:
            variant = output(["valgrind", "--tool=callgrind", f"--toggle-collect={side}_burst",
                              f"--callgrind-out-file={file.name}", str(BUILD / "test/bench/turns"),
                              *map(str, arguments), str(MESSAGES)])
            counts.append(int(re.search(r"^totals: (\d+)", file.read(), re.M)[1]) / MESSAGES)
    return *counts, variant.strip()


def report():
    print("Instructions for each 64 B message on loop, with its post and completion")
    for operation in "send", "write":
        sender, receiver, variant = count(operation)
        print(f"  {operation.upper():<6} sender {sender:.0f}, receiver {receiver:.0f}, "
              f"in bursts of 32, with the {variant} ICRC", flush=True)
