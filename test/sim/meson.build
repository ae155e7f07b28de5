# SPDX-License-Identifier: BSD-3-Clause
sim_dep = declare_dependency(
    link_with: static_library('sim', 'dice.c', 'network.c', dependencies: rove_internal),
    link_args: '-Wl,--wrap=getrandom', include_directories: '.', dependencies: rove_internal)

mix = executable('mix', 'mix.c', 'script.c', dependencies: sim_dep)
test('mix', mix, args: sanitized ? '1000' : '10000', suite: 'sim', protocol: 'tap', env: test_env,
    timeout: 300)
