# SPDX-License-Identifier: BSD-3-Clause
# A sanitizer has nothing to find here. The suite "install" builds Rove again, for each route.
if not sanitized
    test('package', pytest,
        args: [pytest_args, files('test_abi.py', 'test_headers.py', 'test_includes.py',
            'test_manual.py')],
        env: test_env, depends: [librove, net_mlx5dv, reference, command_pages], protocol: 'tap',
        timeout: 300)
    test('install', pytest, args: [pytest_args, files('test_install.py')], env: test_env,
        protocol: 'tap', suite: ['root', 'install'], is_parallel: false, timeout: 1800)
endif
