# SPDX-License-Identifier: BSD-3-Clause
"""Counts the library's instructions for each message with Callgrind, which does not vary."""

import tempfile
from pathlib import Path

from programs import BUILD, output

MESSAGES = 9600
MODEL = [str(Path(__file__).parents[1] / "hca/run")]
ROUNDS = 1000
LOSSY_MESSAGES = 1200
LOSSY_PACKETS = 16 * LOSSY_MESSAGES
KINDS = {"udp4": "UDP over IPv4", "tcp4": "TCP over IPv4", "udp6": "UDP over IPv6",
         "vlan": "IPv4 on Rove's VLAN"}


def collect(functions, program, *arguments, prefix=()):
    """The instructions within each of a program's functions, and what the program printed."""
    totals, function = dict.fromkeys(functions, 0), None
    with tempfile.NamedTemporaryFile("r") as file:
        out = output([*prefix, "valgrind", "--tool=callgrind", "--compress-strings=no",
                      "--compress-pos=no", *(f"--toggle-collect={name}" for name in functions),
                      f"--callgrind-out-file={file.name}", str(BUILD / "test/bench" / program),
                      *map(str, arguments)])
        # In a function's block, the lines of its calls carry the callees' whole cost.
        for line in file:
            if line.startswith("fn="):
                function = line[3:].strip()
            elif function in totals and line[0].isdigit():
                totals[function] += sum(map(int, line.split()[1:]))
    return list(totals.values()), out.strip()


def count(operation, prefix=()):
    """The instructions of the sender and of the receiver, and the ICRC variant."""
    manner = "alone" if operation == "lone" else "burst"
    (sender, receiver), variant = collect([f"send_{manner}", f"receive_{manner}"], "bursts",
                                          operation, MESSAGES, prefix=prefix)
    return sender / MESSAGES, receiver / MESSAGES, variant


def guest_round(kind, foreign, own):
    return collect(["guest_round"], "foreign", kind, foreign, own, ROUNDS)[0][0] / ROUNDS


def report_guest():
    print("Instructions that a guest adds to each packet that is not its own")
    for kind, name in KINDS.items():
        alone = guest_round(kind, 32, 0) / 32
        mixed = (guest_round(kind, 31, 1) - guest_round(kind, 0, 1)) / 31
        print(f"  {name:<20} {alone:.1f} in bursts of 32, the idle poll included; "
              f"{mixed:.1f} behind a packet of Rove's", flush=True)


def report_link(link, prefix=()):
    print(f"Instructions for each 64 B message on {link}, with its post and completion")
    for operation in "send", "write":
        sender, receiver, variant = count(operation, prefix)
        print(f"  {operation.upper():<6} sender {sender:.0f}, receiver {receiver:.0f}, "
              f"in bursts of 32, with the {variant} ICRC", flush=True)
    sender, receiver, _ = count("lone", prefix)
    print(f"  A lone SEND: {sender:.0f} from its post to its frame, {receiver:.0f} from its frame "
          "to its completion")


def report():
    report_link("loop")
    if (BUILD / "test/hca/libhca_model.so").exists():
        report_link("mlx5dv:, without the model's own", MODEL)


def lossy_work(operation, device, end):
    """For each packet: the instructions, and the bytes read into a first-level cache of 32 KiB."""
    with tempfile.NamedTemporaryFile("r") as file:
        out = output(["valgrind", "--tool=callgrind", f"--toggle-collect=poll_{end}",
                      "--cache-sim=yes", "--D1=32768,8,64", f"--callgrind-out-file={file.name}",
                      str(BUILD / "test/bench/lossy"), operation, device, str(LOSSY_MESSAGES)])
        fields = dict(line.split(":", 1) for line in file if line.startswith(("events", "totals")))
    counts = {event: int(total) / LOSSY_PACKETS
              for event, total in zip(fields["events"].split(), fields["totals"].split())}
    return counts["Ir"], 64 * counts["D1mr"], out.split()


def report_loss():
    print("Work for each 4 KiB packet of a 64 KiB message on loop, at the data's source and sink")
    for operation in "write", "read":
        for loss in "0", "0.1%", "1%":
            device = f"loop,loss={loss}"
            source = lossy_work(operation, device, "source")[0]
            sink, loaded, (variant, early, idle) = lossy_work(operation, device, "sink")
            print(f"  {operation.upper():<5} at {loss:>4} loss: {source:.0f} and {sink:.0f} "
                  f"instructions ({variant}); the sink loads each byte {loaded / 4096:.2f} times, "
                  f"buffers {float(early):.0%}, and idles {float(idle):.1%}", flush=True)
