# SPDX-License-Identifier: BSD-3-Clause
peers_programs = [
    executable('kills', 'kills.c', dependencies: [rove_dep, dpdk, objects]),
    executable('native', 'native.c', dependencies: [rove_dep, objects]),
    executable('same-host', 'same_host.c', dependencies: [rove_dep, runner, objects]),
    executable('victim', 'victim.c', dependencies: rdmacm),
]
test('peers', pytest, args: [pytest_args, meson.current_source_dir()], env: test_env,
    depends: [rove, librove_verbs, peers_programs], protocol: 'tap', suite: 'root', timeout: 600)
