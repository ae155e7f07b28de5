# SPDX-License-Identifier: BSD-3-Clause
"""Reads and writes captures. tshark is the outside judge of what is on the wire."""

import json
import struct
import subprocess

from .process import TIMEOUT

# A zero UDP checksum is what RoCEv2 asks for, over IPv6 too.
OPTIONS = ["-n", "-o", "udp.ignore_ipv6_zero_checksum:TRUE", "-o", "ip.check_checksum:TRUE"]
# tshark guesses at what a payload holds, and calls the frame malformed when it guessed wrong.
OPTIONS += [f"--disable-heuristic={name}" for name in (
    "eth_over_ib", "fc_infiniband", "iser_infiniband", "lnet_ib", "mellanox_eoib", "nvme_rdma",
    "rpcrdma_infiniband", "sdp_infiniband", "smb_direct_infiniband", "smcr_infiniband")]
WARNING = 0x600000


def write_pcap(path, frames):
    records = (struct.pack("<4I", 0, 0, len(frame), len(frame)) + frame for frame in frames)
    path.write_bytes(struct.pack("<IHH4I", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 1) + b"".join(records))


def read_pcap(path):
    """The file may still be being written, or not yet be there."""
    data, at, frames = path.read_bytes() if path.exists() else b"", 24, []
    while at + 16 <= len(data):
        (length,) = struct.unpack_from("<I", data, at + 8)
        frames.append(data[at + 16:at + 16 + length])
        at += 16 + length
    return frames


def decode(capture, *fields):
    """A list for each frame, with all the values of each field. tshark checks the checksums."""
    command = ["tshark", "-n", "-r", capture, "-Tfields", "-oip.check_checksum:TRUE",
               "-otcp.check_checksum:TRUE", "-otcp.relative_sequence_numbers:FALSE"]
    text = subprocess.check_output(command + [f"-e{field}" for field in fields], text=True)
    return [line.split("\t") for line in text.splitlines()]


def dissect(capture, *fields):
    """A dict for each frame, with the first value of each of the fields that it has."""
    command = ["tshark", "-r", capture, *OPTIONS, "-T", "json", *(f"-e{name}" for name in fields)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT)
    assert done.returncode == 0, done.stderr
    return [{name: max(values) if name == "_ws.expert.severity" else values[0]
             for name, values in frame["_source"]["layers"].items()}
            for frame in json.loads(done.stdout)]


def well_formed(capture, *fields):
    """Checks that tshark objects to no frame, and returns the fields of those that are RoCE."""
    frames = dissect(capture, "frame.number", "frame.protocols", "_ws.malformed",
                     "_ws.expert.severity", "_ws.expert.message", *fields)
    for frame in frames:
        assert "_ws.malformed" not in frame, frame
        assert int(frame.get("_ws.expert.severity", 0)) < WARNING, frame
    roce = [frame for frame in frames if "infiniband" in frame["frame.protocols"]]
    assert roce, "the capture has no RoCE"
    return roce
