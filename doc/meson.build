# SPDX-License-Identifier: BSD-3-Clause
# The reference is made from the headers, and the command's pages and completion from its --help.
python = [find_program('python3'), '-B']
pages_module = files('../tools/manual/page.py')

reference = custom_target('reference', output: ['man3', 'reference.md'],
    input: '../tools/manual/reference.py',
    command: [python, '@INPUT@', meson.project_version(), '@OUTPUT@', public_headers, pmd_headers],
    depend_files: pages_module, install: true, install_tag: ['man', 'doc'],
    install_dir: [get_option('mandir'), get_option('datadir') / 'doc/rove'])

if meson.can_run_host_binaries()
    command_pages = custom_target('command-pages', output: ['man1', 'rove'],
        input: '../tools/manual/commands.py', command: [python, '@INPUT@', rove, '@OUTPUT@'],
        depend_files: [pages_module, '../tools/manual/completion.sh'],
        install: true, install_tag: ['man', 'runtime'],
        install_dir: [get_option('mandir'), get_option('datadir') / 'bash-completion/completions'])
endif

install_subdir('.', install_dir: get_option('datadir') / 'doc/rove', install_tag: 'doc',
    strip_directory: true, exclude_files: 'meson.build')
