# SPDX-License-Identifier: BSD-3-Clause
member = executable('member', 'member.c', dependencies: [rove_dep, objects])
sender = executable('sender', 'sender.c', dependencies: [rove_dep, objects])
slow_link = shared_module('slow_link', 'slow_link.c', dependencies: [dpdk, dependency('dl')],
    override_options: ['b_sanitize=none'])
old_kernel = shared_module('old_kernel', 'old_kernel.c', dependencies: dependency('dl'),
    override_options: ['b_sanitize=none'])
hugepages = meson.current_source_dir() / 'test_hugepages.py'
test('net', pytest, args: [pytest_args, meson.current_source_dir(), '--ignore', hugepages],
    env: test_env, depends: [rove, member, sender, slow_link, old_kernel], protocol: 'tap',
    suite: 'root', priority: 1, timeout: 600)
# Alone, since any running Rove would take the pages that it reserves.
test('hugepages', pytest, args: [pytest_args, hugepages], env: test_env,
    depends: [rove, build_verbs ? librove_verbs : []],
    protocol: 'tap', suite: 'root', is_parallel: false, priority: -1, timeout: 300)
