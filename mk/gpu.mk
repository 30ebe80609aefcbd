# SPDX-License-Identifier: BSD-2-Clause
#
# The GPU libraries that the tests use, and the check on a real GPU.

PACKAGES_test += librocrand1
PACKAGES_soak += librocsparse0
soak: deps-soak

# PREFIXES is set by a later file, hence the patterns.
%/debian-hip-7.2:
	$(call say,APT)
	$(Q)tests/vm/unpack.sh $@ experimental amd64 tree libamdhip64-7 +libamdhip64-dev

%/debian-rccl-5.4:
	$(call say,APT)
	$(Q)tests/vm/unpack.sh $@ trixie amd64 tree librccl1

# `sudo make check-gpu` holds a recording on this machine's own GPU to the runtime's answers.
ROCM ?= $(wildcard /opt/rocm)

.PHONY: check-gpu
check-gpu: deps-test
	+@$(call then_give_back,$(SUBMAKE) all hsa-fixtures)
	@ACCELSNOOP=$(BUILD)/accelsnoop ROCM=$(ROCM) $(RUN_TESTS) -- tests/e2e/check_gpu.py $(PYTEST_FLAGS)
