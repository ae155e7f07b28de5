"""vxlan= on the modelled adapters: who adds the header, and that the cable cannot tell."""

import struct
from pathlib import Path

import pytest
from harness.dissect import well_formed
from harness.model import adapter, rdma_core_version
from harness.network import FAMILIES, address

TOP = Path(__file__).parents[2]
HAS_ICM = rdma_core_version() >= 50
FIRST_MAC = bytes.fromhex("02000000c600")
# Software steering needs this privilege, so Rove must do without the adapter's help.
NO_STEERING = "cap_sys_rawio=0"

needs_icm = pytest.mark.skipif(not HAS_ICM, reason="needs rdma-core 50: use --in trixie")


def ends(family="ipv4", options=""):
    return {role: f"{adapter(index, family=family)},vxlan=42@{address(family, 2 - index)}{options}"
            for index, role in enumerate(["server", "client"])}


def outer_headers(capture, length):
    """The first adapter's, for each length of frame."""
    data, at, found = capture.read_bytes(), 24, set()
    while at < len(data):
        size, = struct.unpack_from("I", data, at + 8)
        frame, at = data[at + 16:at + 16 + size], at + 16 + size
        if frame[6:12] == FIRST_MAC and frame[length - 14:length - 12] == (4789).to_bytes(2, "big"):
            found.add((size, frame[:length]))
    return found


def test_software_adds_the_header_where_the_adapter_cannot(model, tmp_path):
    """On Debian 12 it never can."""
    lacking = ["--set", NO_STEERING] if rdma_core_version() >= 46 else []
    adapters = model(*lacking, "--capture", tmp_path / "cable")
    for report in adapters.exchange(**ends()):
        counters = report["counters"]
        assert counters["tx_adapter_encap_packets"] == 0
        assert counters["rx_adapter_decap_packets"] >= counters["rx_packets"] > 0
        assert counters["tx_zero_copy_packets"] > 0
    adapters.close()
    assert {each["vxlan.vni"] for each in well_formed(tmp_path / "cable", "vxlan.vni")} == {"42"}


@needs_icm
@pytest.mark.parametrize("profile, place, counter", [
    ("roce-off", "icm", "encap_from_icm"), ("switchdev", "icm", "encap_from_icm"),
    ("no-sw-encap", "firmware", "encap_from_fw")])
def test_the_adapter_says_where_it_keeps_the_header(model, profile, place, counter):
    adapters = model("--profile", profile)
    ours = adapters.exchange(**ends())[0]["counters"]
    assert ours[f"encap_{place}_headers"] == 1
    assert ours["encap_icm_headers"] + ours["encap_firmware_headers"] == 1
    theirs = adapters.counters(0)
    assert theirs[counter] == theirs["encap_from_icm"] + theirs["encap_from_fw"]
    assert theirs[counter] >= ours["tx_adapter_encap_packets"] > 80


@needs_icm
@pytest.mark.parametrize("family, options, length", [
    (FAMILIES[0], "", 50), (FAMILIES[1], "", 70), (FAMILIES[0], ",vlan=5", 54)])
def test_the_adapter_and_software_send_the_same_frames(model, tmp_path, family, options, length):
    """Each has the other as its peer."""
    headers = []
    for software in 0, 1:
        capture = tmp_path / f"cable{software}"
        adapters = model("--set", f"mlx5_{software}.{NO_STEERING}", "--capture", capture)
        reports = adapters.exchange("-s", 2109, **ends(family, options))
        assert reports[software]["counters"]["tx_adapter_encap_packets"] == 0
        assert reports[1 - software]["counters"]["tx_adapter_encap_packets"] > 60
        adapters.close()
        headers.append(outer_headers(capture, length))
    assert headers[0] == headers[1] and len(headers[0]) >= 3


def test_a_tunnel_carries_the_largest_packets_from_device_memory_with_timestamps(model):
    model().exchange("-m", 4096, "-s", 9000, "-j", "-t", **ends("ipv6", ",mtu=9000,vlan=5"))


def test_a_tunnel_leaves_the_adapters_own_roce_alone(model):
    model("--profile", "roce-on").exchange(**ends())


def test_the_command_that_the_demo_names_works(model):
    assert "./dev model --in trixie tools/demo-adapter" in (TOP / "tools/demo").read_text()
    out = model().run(TOP / "tools/demo-adapter", "-n", 20).out
    assert "20 iters in" in out and "VXLAN headers removed" in out
    assert ("1 header kept in software encap ICM" in out) == HAS_ICM
