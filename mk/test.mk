# SPDX-License-Identifier: BSD-2-Clause
#
# The test targets; see docs/testing.md. PYTEST_FLAGS='-k storm -x' narrows a run.

PYTHON ?= /usr/bin/python3
PYTEST_FLAGS ?=
FUZZ_SECONDS ?= 30
SOAK_SECONDS ?= 600
PREFIXES ?= $(BUILD)/prefixes
MPI_BUILDS := openmpi-4.1.6 openmpi-5.0 mpich-3.4 mpich-4.2 mpich-4.3 mpich-5.0 mvapich-4.1 \
	impi_rt-2021.17
# HIP brings the ROCr of its own version.
ROCR_BUILDS := rocr-runtime-6.1 hip-runtime-amd-6.3.3 debian-hip-7.2
NCCL_BUILDS := nccl-2 debian-rccl-5.4
PYTHON_BUILDS := python-3.9 python-3.10 python-3.12 python-3.13 python-3.14
OTHER_BUILDS := sysroot_linux-64-2.28 apptainer-1.4
MATRIX ?= $(MPI_BUILDS) $(ROCR_BUILDS) $(NCCL_BUILDS) $(PYTHON_BUILDS) $(OTHER_BUILDS)

UNIT_TESTS := $(basename $(wildcard tests/unit/test_*.c))
FUZZERS := $(basename $(wildcard tests/fuzz/*.c))

SUBMAKE = $(MAKE) --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))
SANITIZED := BUILD=$(BUILD)/asan SANITIZE=address,undefined
BOTH_UNIT_TESTS := $(foreach dir,$(BUILD) $(BUILD)/asan,$(UNIT_TESTS:%=$(dir)/%))
RUN_TESTS = ACCELSNOOP_FIXTURES=$(abspath $(BUILD))/fixtures $(PYTHON) -B tests/run.py
# $(call then_give_back,COMMAND) keeps the command's status.
then_give_back = $(1); status=$$?; $(GIVE_BACK); exit $$status

.PHONY: test test-unit test-sanitize test-matrix soak fuzz unit-programs fuzz-programs

test: deps-test
	+@$(call then_give_back,$(SUBMAKE) all fixtures unit-programs && \
		$(SUBMAKE) $(SANITIZED) unit-programs)
	@ACCELSNOOP=$(BUILD)/accelsnoop $(RUN_TESTS) $(BOTH_UNIT_TESTS) -- tests/e2e $(PYTEST_FLAGS)

test-unit: deps-unit
	+@$(call then_give_back,$(SUBMAKE) unit-programs && $(SUBMAKE) $(SANITIZED) unit-programs)
	@$(RUN_TESTS) $(BOTH_UNIT_TESTS)

test-sanitize: deps-test
	+@$(call then_give_back,$(SUBMAKE) fixtures && $(SUBMAKE) $(SANITIZED) all)
	@ACCELSNOOP=$(BUILD)/asan/accelsnoop $(RUN_TESTS) -- tests/e2e -m 'not slow' \
		--ignore=tests/e2e/test_install.py $(PYTEST_FLAGS)

test-matrix: deps-test $(MATRIX:%=$(PREFIXES)/%)
	+@$(call then_give_back,$(SUBMAKE) all fixtures)
	@ACCELSNOOP=$(BUILD)/accelsnoop ACCELSNOOP_PREFIXES='$(MATRIX:%=$(PREFIXES)/%)' \
		$(RUN_TESTS) -- tests/e2e -m matrix $(PYTEST_FLAGS)

soak: deps-test
	+@$(call then_give_back,$(SUBMAKE) all fixtures)
	@ACCELSNOOP=$(BUILD)/accelsnoop SOAK_SECONDS=$(SOAK_SECONDS) \
		$(RUN_TESTS) -- $(wildcard tests/e2e/soak*.py) -s $(PYTEST_FLAGS)
	+@$(if $(PYTEST_FLAGS),,$(SUBMAKE) test-sanitize && $(SUBMAKE) test-matrix)

# clang, unlike gcc, objects to the arithmetic on a null pointer in glibc's obstack macros.
FUZZING := BUILD=$(BUILD)/fuzz CC=$(CLANG) SANITIZE=fuzzer-no-link,address,undefined \
	CFLAGS='$(CFLAGS) -fno-sanitize=pointer-overflow'

# Each fuzzer's corpus grows in the build folder, from any seeds in tests/fuzz/corpus/NAME/.
fuzz: deps-fuzz
	+@$(call then_give_back,$(SUBMAKE) fuzz-seeds && $(SUBMAKE) $(FUZZING) fuzz-programs)
	@$(call then_give_back,tests/fuzz.sh $(FUZZ_SECONDS) $(FUZZERS:%=$(BUILD)/fuzz/%))

# The folder NAME-VERSION holds that package. Prefixes cannot be moved, so a failed one is removed.
$(PREFIXES)/%:
	@command -v micromamba >/dev/null || \
		{ echo "make test-matrix needs micromamba on the PATH" >&2; exit 1; }
	$(call say,CONDA)
	$(Q)micromamba create -qy -p $(abspath $@) --override-channels -c conda-forge \
		"$$(echo $* | sed 's/-\([^-]*\)$$/=\1/')" || { rm -rf $@; exit 1; }

unit-programs: $(UNIT_TESTS:%=$(BUILD)/%)
	@:

fuzz-programs: $(FUZZERS:%=$(BUILD)/%)
	@:

$(UNIT_TESTS:%=$(BUILD)/%): %: %.o $(ARCHIVE)
	$(call say,LINK)
	$(Q)$(CC) $(USER_CFLAGS) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -lcmocka -o $@

$(FUZZERS:%=$(BUILD)/%): %: %.o $(ARCHIVE)
	$(call say,LINK)
	$(Q)$(CC) $(USER_CFLAGS) -fsanitize=fuzzer $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -o $@

-include $(wildcard $(BUILD)/tests/*/*.d)
