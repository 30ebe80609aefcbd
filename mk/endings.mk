# SPDX-License-Identifier: BSD-2-Clause
#
# The independent witnesses of the tests of crashes and hangs.

PACKAGES_test += elfutils gdb
