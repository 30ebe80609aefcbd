# SPDX-License-Identifier: BSD-2-Clause
#
# What the tests of bystanders, containers and fair shares need.

PACKAGES_test += valgrind gdb qemu-user squashfs-tools squashfuse
PACKAGES_vm += xz-utils
