# SPDX-License-Identifier: BSD-2-Clause
#
# What the tests and benchmarks of reading recordings need.

PACKAGES_test += bzip2 xz-utils zip zstd
