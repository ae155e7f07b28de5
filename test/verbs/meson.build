# SPDX-License-Identifier: BSD-3-Clause
verbs_test = {'protocol': 'tap', 'env': test_env, 'timeout': 600, 'depends': [rove, librove_verbs]}

test('verbs-programs', pytest, args: [pytest_args, files('test_programs.py')], suite: 'verbs',
    kwargs: verbs_test)
test('verbs-exports', pytest, args: [pytest_args, files('test_exports.py')], suite: 'verbs',
    kwargs: verbs_test)
test('verbs-middleware', pytest, args: [pytest_args, files('test_middleware.py')],
    suite: ['verbs', 'root'], kwargs: verbs_test)
