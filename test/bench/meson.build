# SPDX-License-Identifier: BSD-3-Clause
executable('bare', 'bare.c', dependencies: [rove_internal, app_dep])
