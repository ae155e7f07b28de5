# SPDX-License-Identifier: BSD-3-Clause
"""Counts the library's instructions for each message with Callgrind, which does not vary."""

import re
import tempfile

from programs import BUILD, output

MESSAGES = 32000
ROUNDS = 1000
KINDS = {"udp4": "UDP over IPv4", "tcp4": "TCP over IPv4", "udp6": "UDP over IPv6",
         "vlan": "IPv4 on Rove's VLAN"}


def collect(function, program, *arguments):
    """The instructions within one function of a program, and what that printed."""
    with tempfile.NamedTemporaryFile("r") as file:
        out = output(["valgrind", "--tool=callgrind", f"--toggle-collect={function}",
                      f"--callgrind-out-file={file.name}", str(BUILD / "test/bench" / program),
                      *map(str, arguments)])
        return int(re.search(r"^totals: (\d+)", file.read(), re.M)[1]), out.strip()


def count(operation):
    """The instructions of the sender and of the receiver, and the ICRC variant."""
    manner = "lone" if operation == "lone" else "burst"
    (sender, variant), (receiver, _) = (collect(f"{side}_{manner}", "bursts", operation, MESSAGES)
                                        for side in ("send", "receive"))
    return sender / MESSAGES, receiver / MESSAGES, variant


def guest_round(kind, foreign, own):
    return collect("guest_round", "foreign", kind, foreign, own, ROUNDS)[0] / ROUNDS


def report_guest():
    print("Instructions that a guest adds to each packet that is not its own")
    for kind, name in KINDS.items():
        alone = guest_round(kind, 32, 0) / 32
        mixed = (guest_round(kind, 31, 1) - guest_round(kind, 0, 1)) / 31
        print(f"  {name:<20} {alone:.1f} in bursts of 32, the idle poll included; "
              f"{mixed:.1f} behind a packet of Rove's", flush=True)


def report():
    print("Instructions for each 64 B message on loop, with its post and completion")
    for operation in "send", "write":
        sender, receiver, variant = count(operation)
        print(f"  {operation.upper():<6} sender {sender:.0f}, receiver {receiver:.0f}, "
              f"in bursts of 32, with the {variant} ICRC", flush=True)
    sender, receiver, _ = count("lone")
    print(f"  A lone SEND: {sender:.0f} from its post to its frame, {receiver:.0f} from its frame "
          "to its completion")
