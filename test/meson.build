# SPDX-License-Identifier: BSD-3-Clause
# Every test speaks TAP. The suite "root" needs root, and "rxe" a Soft-RoCE guest as well.
cmocka = dependency('cmocka', required: get_option('tests'))
pytest = find_program('pytest-3', 'pytest', required: get_option('tests'))
if not cmocka.found() or not pytest.found()
    subdir_done()
endif

test_env = {
    'CMOCKA_MESSAGE_OUTPUT': 'TAP',
    'PYTHONDONTWRITEBYTECODE': '1',
    'ROVE_BUILD': meson.project_build_root(),
    'ROVE_SANITIZED': sanitized ? '1' : '',
    'UBSAN_OPTIONS': 'halt_on_error=1:print_stacktrace=1',
}
# The usual arguments of test().
tap = {'protocol': 'tap', 'env': test_env, 'timeout': 300}
pytest_args = ['--tap', '-q', '--tb=short', '-p', 'no:cacheprovider']

subdir('support')
subdir('unit')
subdir('sim')
subdir('fuzz')
subdir('embed')
subdir('bench')
subdir('cli')
subdir('net')
subdir('interop')

if build_drivers
    subdir('hca')
    subdir('mlx5dv')
    subdir('adapter')
    subdir('net_rove')
    subdir('package')
endif
subdir('observe')
if build_verbs
    subdir('verbs')
    subdir('peers')
endif
