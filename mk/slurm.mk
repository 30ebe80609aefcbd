# SPDX-License-Identifier: BSD-2-Clause
#
# `make test-slurm` runs jobs on Debian's Slurm, with the hook; see docs/testing.md.

PACKAGES_slurm = $(PACKAGES_demo) slurmctld slurmd slurm-client munge libpmix-dev mpich \
	libmpich-dev libnss-extrausers sudo procps python3-pytest python3-jsonschema python3-msgpack

.PHONY: test-slurm

test-slurm: deps-slurm
	+@$(call then_give_back,$(SUBMAKE) all)
	@ACCELSNOOP=$(BUILD)/accelsnoop $(RUN_TESTS) -- tests/slurm $(PYTEST_FLAGS)
