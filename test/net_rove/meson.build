# SPDX-License-Identifier: BSD-3-Clause
programs = []
foreach name : ['interrupts', 'lcores', 'released_peer']
    programs += executable(name, name + '.c', 'ports.c',
        dependencies: [rove_dep, dpdk, threads, runner])
endforeach
test('net_rove', pytest, args: [pytest_args, meson.current_source_dir()], env: test_env,
    depends: hca_targets + [net_rove, net_mlx5dv, rove] + programs, protocol: 'tap', suite: 'root',
    priority: 1, timeout: 600)
