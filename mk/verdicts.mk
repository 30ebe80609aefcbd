# SPDX-License-Identifier: BSD-2-Clause
#
# The real applications whose verdicts tests/e2e/test_endings.py checks.

PACKAGES_test += lammps libpetsc-real3.18
PACKAGES_soak += python3-torch
