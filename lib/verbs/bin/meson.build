# SPDX-License-Identifier: BSD-3-Clause
import('fs').copyfile('rdma', install: true, install_dir: verbs_dir / 'bin')
