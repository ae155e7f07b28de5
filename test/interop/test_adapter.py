"""Rove on a modelled adapter against ibv_rc_pingpong on Soft-RoCE, bare and through VXLAN."""

import pytest
from harness.model import Model, adapter, rdma_core_version
from harness.network import address, prefix
from harness.pingpong import DEFAULT_PORT, verified

ADAPTER_NUMBER = 111
INNER = 7  # the subnet


@pytest.fixture
def model(lab, tmp_path_factory):
    model = Model(tmp_path_factory.mktemp("hca"), "--tap", "mlx5_0=tap0", prefix=lab.host.prefix)
    try:
        model.plug_tap(lab.host, lab.network, "tap0")
        yield model
    finally:
        model.close()


@pytest.fixture
def tunnelled_guest(lab):
    """The flags that make ibv_rc_pingpong use Soft-RoCE on a vxlan device."""
    search = "grep -rls ffff:c612 /sys/class/infiniband/rxe7/ports/1/gids"  # for 198.18
    found = lab.guest.run("sh", "-ec", f"""
        ip link add vxlan type vxlan id 42 remote {address("ipv4", ADAPTER_NUMBER)} dstport 4789
        ip link set vxlan mtu 8950 up
        rdma link add rxe7 type rxe netdev vxlan
        ip address add {prefix("ipv4", lab.guest.number, INNER)} dev vxlan
        until {search} | grep .; do sleep 0.02; done
    """)
    yield ["-d", "rxe7", "-g", found.out.split("/")[-1].strip()]
    lab.guest.run("sh", "-ec", "rdma link delete rxe7; ip link delete vxlan")


def exchange(lab, model, options, theirs, *ours):
    """Returns Rove's counters. Soft-RoCE checks the ICRC of each zero-copy payload."""
    flags = ["-c", "-s", 5001, "-m", 2048, "-n", 20]
    rove = model.serve(DEFAULT_PORT, "pingpong", "--json", *flags, *ours,
                       "-d", f"{adapter(0, ADAPTER_NUMBER)},mtu=9000{options}")
    text = lab.guest.run("ibv_rc_pingpong", *flags, *theirs, address("ipv4", lab.host.number)).out
    assert "20 iters in" in text and "invalid data" not in text
    counters = verified(rove, 20)["counters"]
    assert counters["tx_zero_copy_packets"] >= 40 and counters["drop_bad_icrc"] == 0
    return counters


@pytest.mark.parametrize("flags", ["", "-j -t"])
def test_soft_roce_accepts_what_the_adapter_sends(lab, model, flags):
    exchange(lab, model, "", ["-d", "rxe0", "-g", 1], *flags.split())


def test_soft_roce_may_be_behind_a_linux_vxlan_device(lab, model, tunnelled_guest):
    options = (f",vxlan=42@{address('ipv4', lab.guest.number)}"
               f",inner={prefix('ipv4', ADAPTER_NUMBER, INNER)}")
    counters = exchange(lab, model, options, tunnelled_guest)
    assert counters["rx_adapter_decap_packets"] >= counters["rx_packets"]
    assert (counters["tx_adapter_encap_packets"] > 0) == (rdma_core_version() >= 46)
