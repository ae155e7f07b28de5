# SPDX-License-Identifier: BSD-3-Clause
configure_file(input: 'rdma', output: 'rdma', copy: true, install_dir: verbs_dir / 'bin')
