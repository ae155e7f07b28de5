adapter_test = {'suite': 'adapter', 'protocol': 'tap', 'timeout': 300,
    'depends': hca_targets + [net_mlx5dv, rove]}

adapter_extbuf = executable('extbuf', 'extbuf.c',
    dependencies: [rove_dep, runner, objects, threads, hca_model])
test('adapter-extbuf', hca_run, args: adapter_extbuf,
    env: test_env + {'ASAN_OPTIONS': 'detect_leaks=1'}, kwargs: adapter_test)
adapter_steering = executable('steering', 'steering.c', link_with: pair,
    dependencies: [rove_dep, dpdk, runner, objects, hca_model])
test('adapter-steering', hca_run, args: adapter_steering, env: test_env, kwargs: adapter_test)
beside_kernel = meson.current_source_dir() / 'test_beside_kernel.py'
test('adapter', pytest, args: [pytest_args, meson.current_source_dir(), '--ignore', beside_kernel],
    env: test_env, kwargs: adapter_test)
test('adapter-kernel', pytest, args: [pytest_args, beside_kernel], env: test_env,
    kwargs: adapter_test + {'suite': ['adapter', 'root']})
if counts_apply
    test('adapter-counts', pytest, args: [pytest_args, counts_test, '-k', 'adapter'], env: test_env,
        kwargs: adapter_test + {'depends': adapter_test['depends'] + bursts})
endif
