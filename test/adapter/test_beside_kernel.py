"""Without ip=, Rove has the addresses of the adapter's kernel interface, and only its UDP port."""

import pytest
from harness.host import ROVE
from harness.network import address
from harness.pingpong import verified

FIRST_IFINDEX = 0x7fffc600  # the model's


@pytest.mark.parametrize("tunnel", [False, True])
def test_the_kernel_resolves_and_the_adapter_carries(network, model, tunnel):
    """Netlink does not see the model's interfaces, so a veth pair stands in for them."""
    hosts = network.namespace(), network.namespace()
    ends = [f"hca{index} index {FIRST_IFINDEX + index} address 02:00:00:00:c6:0{index}"
            for index in (0, 1)]
    hosts[0].ip(f"link add {ends[0]} type veth peer name {ends[1]} netns {hosts[1].name}")
    for index, host in enumerate(hosts):
        host.ip(f"link set hca{index} up")
    adapters, running = model(), []
    for index, host in enumerate(hosts):
        host.add_addresses(f"hca{index}", index + 1)
    for index, host in enumerate(hosts):
        options = f",vxlan=42@{address('ipv4', 2 - index)}" if tunnel else ""
        host.env = adapters.env
        running.append(host.start(*adapters.prefix, ROVE, "pingpong", "--json", "-c", "-n", 20,
                                  "-d", f"mlx5dv:mlx5_{index}{options}",
                                  *[address("ipv4", 1)] * index))
        if index == 0:
            running[0].wait_for(lambda: host.run("ss", "-Hltn").out, "its listening socket")
    for process in running[::-1]:
        counters = verified(process, 20)["counters"]
        assert counters["tx_zero_copy_packets"] >= 80
        assert (counters["neighbour_packets"] > 0) == tunnel
    assert adapters.counters(0)["rx_packets"] >= 80
