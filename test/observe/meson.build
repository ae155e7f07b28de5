test('observe', pytest, args: [pytest_args, meson.current_source_dir()], env: test_env,
    depends: [rove, build_drivers ? hca_targets + [net_mlx5dv] : []],
    protocol: 'tap', suite: 'root', priority: 1, timeout: 600)
