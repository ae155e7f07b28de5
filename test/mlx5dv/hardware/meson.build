# SPDX-License-Identifier: BSD-3-Clause
# The programs that on-hardware runs.
hardware_programs = [
    executable('questions', files('../no_fork_support.c', 'questions.c', 'root_rules.c'),
        c_args: mlx5dv_features, export_dynamic: true, include_directories: '..',
        link_with: mlx5dv_fixture, dependencies: [runner, frames, mlx5dv_test_deps, hca_verbs]),
    executable('measure', files('../no_fork_support.c', 'measure.c'),
        export_dynamic: true,
        dependencies: [dpdk, frames, mlx5.partial_dependency(compile_args: true)]),
]

# The sanitized tests of the driver cover the same paths.
if not sanitized
    test('mlx5dv-on-hardware', pytest, args: [pytest_args, files('../test_on_hardware.py')],
        suite: 'mlx5dv', env: test_env,
        kwargs: mlx5dv_test + {'depends': mlx5dv_test['depends'] + hardware_programs})
endif
