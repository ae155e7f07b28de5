# SPDX-License-Identifier: BSD-3-Clause
"""A port on a TAP device talks to the kernel, in a network namespace of the test's own."""


def test_the_kernel_pings_testpmd(model, local):
    testpmd = model.start_testpmd([0], ["set fwd icmpecho", "start"], run=["--tap", "mlx5_0=tap0"],
                                  prefix=["unshare", "--net"])
    testpmd.wait_for(lambda: model.values(0)["root_rules"], "its rules")
    script = """
        ip address add 198.18.0.1/24 dev tap0
        ip link set tap0 up
        ping -q -c 3 -i 0.05 -s 1400 -w 30 198.18.0.2
        ip neighbour
    """
    result = local.run("nsenter", "--net", f"--target={testpmd.popen.pid}", "sh", "-ec", script)
    assert "198.18.0.2 dev tap0 lladdr 02:00:00:00:c6:00" in result.out
    assert model.values(1)["rx_wire_packets"] == 0
    model.finish(testpmd, "quit\n")
