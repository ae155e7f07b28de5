# SPDX-License-Identifier: BSD-3-Clause
# A harness is one file that defines LLVMFuzzerTestOneInput(), with its number of runs in CI.
harnesses = {'channel': 600, 'connection': 8000, 'manager': 8000, 'packet': 12000, 'plain': 1000}

# Any build compiles them. Only the one that tools/fuzz makes, with Clang, links and runs them.
fuzzing = '-fsanitize=fuzzer-no-link' in get_option('c_args')
fuzz_stage = static_library('fuzz_stage', 'forge.c', 'frame.c', 'input.c', 'ledger.c', 'memory.c',
    'pool.c', 'post.c', 'program.c', 'rails.c', 'stage.c', dependencies: test_link)

fuzzers = []
foreach name, runs : harnesses
    if not fuzzing
        static_library('fuzz_' + name, name + '.c', dependencies: test_link)
        continue
    endif
    fuzzers += executable(name, name + '.c', link_with: fuzz_stage, dependencies: test_link,
        link_args: ['-fsanitize=fuzzer', '-Wl,--wrap=getrandom,--wrap=clock_gettime'])
    test('fuzz-' + name, find_program('seeded'), args: [fuzzers[-1], runs.to_string()],
        suite: 'fuzz', kwargs: tap)
endforeach
if fuzzing
    alias_target('fuzzers', fuzzers)
endif
