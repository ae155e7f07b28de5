# SPDX-License-Identifier: BSD-3-Clause
mlx5dv_test_deps = [net_mlx5dv_dep, bus_vdev, threads, mlx5.partial_dependency(compile_args: true),
    hca_model.partial_dependency(includes: true)]
mlx5dv_fixture = static_library('fixture', files('extbuf.c', 'fixture.c', 'rules.c'),
    c_args: mlx5dv_features, dependencies: [runner, frames, mlx5dv_test_deps])
mlx5dv_test = {'protocol': 'tap', 'timeout': 300, 'depends': hca_targets + [net_mlx5dv]}
# Unlike the programs of others, ours are checked for leaks on the model too.
mlx5dv_env = test_env + {'ASAN_OPTIONS': 'detect_leaks=1'}

foreach name : ['adapters', 'control', 'direct', 'egress', 'headers', 'heap', 'ingress', 'memory',
        'offload', 'port', 'receive', 'refusal', 'striding', 'transmit']
    # The tests of memory and of starting run with fork support, as an application would.
    program = executable('test_' + name,
        ['test_' + name + '.c', name in ['adapters', 'heap', 'memory'] ? [] : 'no_fork_support.c'],
        c_args: mlx5dv_features, export_dynamic: true,
        link_with: mlx5dv_fixture, dependencies: [runner, frames, mlx5dv_test_deps])
    if name == 'heap'
        test('mlx5dv-heap', find_program('with-hugepages'),
            args: ['80', hca_run.full_path(), program], is_parallel: false,
            suite: ['mlx5dv', 'root'], env: mlx5dv_env, kwargs: mlx5dv_test)
    else
        test('mlx5dv-' + name, hca_run, args: program,
            suite: 'mlx5dv', env: mlx5dv_env, kwargs: mlx5dv_test)
    endif
endforeach

foreach name, file : {'testpmd': 'testpmd', 'tshark': 'offloads', 'profiles': 'profiles', 'pci': 'pci'}
    test('mlx5dv-' + name, pytest, args: [pytest_args, files('test_@0@.py'.format(file))],
        suite: ['mlx5dv', name == 'pci' ? 'root' : []], env: test_env, kwargs: mlx5dv_test)
endforeach
test('mlx5dv-secondary', find_program('with-hugepages'),
    args: ['40', 'unshare', '--mount', pytest.full_path(), pytest_args, files('test_secondary.py')],
    is_parallel: false, suite: ['mlx5dv', 'root'], env: test_env, kwargs: mlx5dv_test)

# Other people's programs on the driver. They preload what ours link.
no_fork_support = shared_module('no_fork_support', 'no_fork_support.c',
    dependencies: mlx5.partial_dependency(compile_args: true))
judges = {'differential': []} + (sanitized ? {} : {'applications': 'root'})
foreach name, needs : judges
    test('mlx5dv-' + name, pytest, args: [pytest_args, files('test_@0@.py'.format(name))],
        suite: ['mlx5dv', needs], env: test_env,
        kwargs: mlx5dv_test + {'depends': mlx5dv_test['depends'] + no_fork_support})
endforeach

subdir('hardware')

bench_bursts = executable('bench_bursts', files('bench_bursts.c', 'no_fork_support.c'),
    export_dynamic: true,
    dependencies: [dpdk, frames, hca_model, mlx5.partial_dependency(compile_args: true)])
# Counts do not vary, so a test can pin their bounds. Callgrind cannot run a sanitized program.
if not sanitized
    test('mlx5dv-instructions', pytest, args: [pytest_args, files('test_instructions.py')],
        suite: 'mlx5dv', kwargs: tap,
        depends: hca_targets + [net_mlx5dv, bench_bursts])
endif
