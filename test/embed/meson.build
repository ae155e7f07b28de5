# SPDX-License-Identifier: BSD-3-Clause
pair_sources = files('pair.c', '../unit/unit.c')
pair = static_library('pair', pair_sources, dependencies: [rove_dep, dpdk, cmocka])

foreach name : ['guest', 'mbufs', 'workers']
    program = executable(name, name + '.c', link_with: pair,
        dependencies: [rove_dep, dpdk, net_ring, threads, cmocka])
    test(name, program, suite: 'embed', protocol: 'tap', env: test_env, timeout: 300)
endforeach
