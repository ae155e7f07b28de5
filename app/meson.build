# SPDX-License-Identifier: BSD-3-Clause
jansson = dependency('jansson')

# What the subcommands share. The benchmarks measure with it too.
app_includes = include_directories('.')
app_parts = static_library('rove_app', files(
        'cli/interrupt.c',
        'cli/option.c',
        'cli/report.c',
        'measure/chart.c',
        'measure/histogram.c',
        'measure/pattern.c',
        'peer/both.c',
        'peer/channel.c',
        'peer/endpoint.c',
        'peer/manager.c',
        'peer/meet.c',
        'peer/rc_stream.c',
        'peer/waiter.c',
    ), dependencies: [rove_dep, dpdk, jansson])
app_dep = declare_dependency(link_with: app_parts, include_directories: app_includes,
    dependencies: [dpdk, jansson, cc.find_library('m')])

rove = executable('rove', files(
        'cmpost/cmpost.c',
        'cmpost/options.c',
        'cmpost/run.c',
        'doctor/doctor.c',
        'doctor/host.c',
        'doctor/memory.c',
        'doctor/port.c',
        'main.c',
        'perf/bandwidth.c',
        'perf/latency.c',
        'perf/managed.c',
        'perf/message.c',
        'perf/options.c',
        'perf/perf.c',
        'perf/perftest.c',
        'perf/plot.c',
        'perf/setup.c',
        'perf/table.c',
        'perf/terms.c',
        'pingpong/exchange.c',
        'pingpong/handshake.c',
        'pingpong/options.c',
        'pingpong/pingpong.c',
        'pingpong/results.c',
        'run/middleware.c',
        'run/run.c',
        'stat/describe.c',
        'stat/print.c',
        'stat/process.c',
        'stat/stat.c',
        'stat/watch.c',
    ), dependencies: [app_dep, rove_dep, dependency('numa')], include_directories: run_includes,
    install: true,
    install_rpath: get_option('prefix') == '/usr' ? '' : get_option('prefix') / get_option('libdir'))
