# SPDX-License-Identifier: BSD-3-Clause
# Not in parallel with others: a pair of polling ends wants two CPUs.
test('cli', pytest, args: pytest_args + meson.current_source_dir(), env: test_env,
    depends: rove, protocol: 'tap', is_parallel: false, timeout: 600)
