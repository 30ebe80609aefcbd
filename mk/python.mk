# SPDX-License-Identifier: BSD-2-Clause
#
# What the tests and the benchmark of Python's frames need.

PACKAGES_test += libpython3.11
PACKAGES_bench += python3-mpi4py
