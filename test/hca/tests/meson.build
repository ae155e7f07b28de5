# SPDX-License-Identifier: BSD-3-Clause
hca_fixture = static_library('hca_fixture', 'fixture.c', 'rules.c',
    dependencies: [runner, frames, dpdk_headers, hca_model, hca_verbs])

# Software encap ICM came with this, in rdma-core 50.
have_software_encap = cc.has_header_symbol('infiniband/mlx5dv.h', 'MLX5DV_CONTEXT_MASK_REG_C0',
    dependencies: hca_verbs)

foreach name : ['devx', 'events', 'refusals', 'steering', 'strictness', 'traffic']
    program = executable('test_' + name, 'test_' + name + '.c',
        c_args: '-DHAVE_SOFTWARE_ENCAP=@0@'.format(have_software_encap.to_int()),
        link_with: hca_fixture, dependencies: [runner, frames, dpdk_headers, hca_model, hca_verbs])
    test('model_' + name, hca_run, args: program, depends: hca_targets,
        env: test_env + {'ASAN_OPTIONS': 'detect_leaks=1'}, suite: 'model', protocol: 'tap',
        timeout: 120)
endforeach

# Python is slow under ASan, and the other tests reach most of the same code.
plain_only = sanitized ? {} : {'pyverbs': ['root']}
foreach name, suites : {'launcher': [], 'tap': ['root'], 'upstream': []} + plain_only
    test('model_' + name, pytest, args: pytest_args + files('test_' + name + '.py'),
        depends: hca_targets, env: test_env, suite: ['model'] + suites, protocol: 'tap',
        timeout: 240)
endforeach
