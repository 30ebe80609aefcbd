# SPDX-License-Identifier: BSD-2-Clause
#
# `make test-vm` boots Debian's kernels under QEMU; see docs/testing.md. KERNELS=6.1 picks one.

KERNELS ?= 6.1 6.12 7 5.10 6.1-arm64
# Downloads are kept here.
VM_DIR ?= $(BUILD)/vm

WITH_ARM64 = $(filter %-arm64,$(KERNELS))
PACKAGES_vm = $(PACKAGES_demo) qemu-system-x86 qemu-user busybox-static cpio llvm python3-pytest \
	python3-jsonschema python3-msgpack $(if $(WITH_ARM64),qemu-system-arm g++-aarch64-linux-gnu)

ARM64_ROOT = $(abspath $(VM_DIR))/arm64-root
ARM64_MPI = $(ARM64_ROOT)/usr/lib/aarch64-linux-gnu/openmpi
# Open MPI's headers come alone, or they would bring a Fortran compiler.
ARM64_PACKAGES = $(filter %-dev,$(PACKAGES_build)) busybox-static openmpi-bin +libopenmpi-dev \
	libhsa-runtime-dev python3.11
ARM64_BUILD = BUILD=$(BUILD)/arm64 CC=aarch64-linux-gnu-gcc CXX=aarch64-linux-gnu-g++ \
	CPPFLAGS=--sysroot=$(ARM64_ROOT) LDFLAGS=--sysroot=$(ARM64_ROOT) \
	OPENMPI_FLAGS='-I$(ARM64_MPI)/include -L$(ARM64_MPI)/lib -lmpi'

.PHONY: test-vm vm-programs arm64-programs guest-programs

test-vm: deps-vm
	+@$(call then_give_back,$(SUBMAKE) vm-programs)
	@ACCELSNOOP=$(BUILD)/accelsnoop VM_DIR=$(VM_DIR) KERNELS='$(KERNELS)' \
		$(RUN_TESTS) -- tests/vm $(PYTEST_FLAGS)

vm-programs: guest-programs $(KERNELS:%=$(VM_DIR)/linux-%) $(if $(WITH_ARM64),arm64-programs)
	@:

arm64-programs: $(ARM64_ROOT)
	+@$(MAKE) --no-print-directory $(ARM64_BUILD) guest-programs

guest-programs: demo-programs $(addprefix $(FIXTURE_DIR)/,ending jostle detacher.so)
	@:

$(FIXTURE_DIR)/ending: tests/fixtures/collector/ending.cc $(FIXTURE_DIR)/libascend_dump.so
	$(call say,CXX)
	$(Q)$(CXX) $< $(FIXTURE_LINK) -O1 $(WITH_ADUMP)

$(FIXTURE_DIR)/jostle: tests/fixtures/collector/jostle.c $(FIXTURE_DIR)/libascend_dump.so
	$(call say,CC)
	$(Q)$(CC) $(FIXTURE_LINK) $(WITH_ADUMP)

$(FIXTURE_DIR)/detacher.so: tests/fixtures/collector/detacher.c
	$(call say,CC)
	$(Q)$(CC) -shared -fPIC $(FIXTURE_LINK) -lbpf

$(VM_DIR)/linux-%:
	$(call say,APT)
	$(Q)tests/vm/unpack.sh $@ $(if $(filter 5.%,$*),bullseye,$(if $(filter 6.%,$*),bookworm,sid)) \
		$(if $(filter %-arm64,$*),arm64,amd64) kernel $(*:%-arm64=%)

$(ARM64_ROOT):
	$(call say,APT)
	$(Q)tests/vm/unpack.sh $@ bookworm arm64 tree $(ARM64_PACKAGES)
