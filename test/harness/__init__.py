# SPDX-License-Identifier: BSD-3-Clause
"""What the black-box tests share: hosts that run programs, networks of them, and frames."""
