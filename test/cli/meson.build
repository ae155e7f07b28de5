# SPDX-License-Identifier: BSD-3-Clause
crowd = meson.current_source_dir() / 'test_shm.py'
test('cli', pytest, args: [pytest_args, meson.current_source_dir(), '--ignore', crowd],
    env: test_env, depends: [rove, rping_example], protocol: 'tap', priority: 1, timeout: 600)
# Alone, since its 64 processes would starve any other test.
test('shm', pytest, args: [pytest_args, crowd],
    env: test_env, depends: rove, protocol: 'tap', is_parallel: false, priority: -1, timeout: 300)
