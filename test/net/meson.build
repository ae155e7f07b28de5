# SPDX-License-Identifier: BSD-3-Clause
# Not in parallel with others: it reserves hugepages, which any running Rove would take.
test('net', pytest, args: pytest_args + meson.current_source_dir(), env: test_env,
    depends: rove, protocol: 'tap', suite: 'root', is_parallel: false, timeout: 600)
