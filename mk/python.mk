# SPDX-License-Identifier: BSD-2-Clause
#
# What the tests of Python's frames need.

PACKAGES_test += libpython3.11
