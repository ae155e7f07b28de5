# SPDX-License-Identifier: BSD-3-Clause
interrupts = executable('interrupts', 'interrupts.c', dependencies: [dpdk, runner])
test('net_rove', pytest, args: [pytest_args, meson.current_source_dir()], env: test_env,
    depends: hca_targets + [net_rove, net_mlx5dv, rove, interrupts], protocol: 'tap', suite: 'root',
    priority: 1, timeout: 600)
