# SPDX-License-Identifier: BSD-2-Clause
#
# `sudo make bench` prints the table of docs/performance.md. ROWS='loader storm' picks rows, and
# ROUNDS=N replaces each row's own number of rounds.

ROWS ?=
BENCH_DIR := $(BUILD)/bench

PACKAGES_bench = $(PACKAGES_demo) bpftrace hpcc libmpich12 python3-pytest python3-jsonschema \
	python3-msgpack time elfutils gdb libamdhip64-dev clang-tools chromium chromium-driver \
	python3-selenium
# From conda-forge.
BENCH_BUILDS = $(NCCL_BUILDS) duckdb-cli-1.5

.PHONY: bench bench-programs

bench: deps-bench
	+@$(call then_give_back,$(SUBMAKE) bench-programs $(BENCH_BUILDS:%=$(PREFIXES)/%))
	@ACCELSNOOP=$(BUILD)/accelsnoop ACCELSNOOP_FIXTURES=$(abspath $(FIXTURE_DIR)) \
		ACCELSNOOP_PREFIXES='$(BENCH_BUILDS:%=$(PREFIXES)/%)' \
		PYTHONPATH=tests/e2e $(PYTHON) -B tests/bench/run.py $(ROWS)

bench-programs: all hsa-fixtures adump-fixtures $(addprefix $(BENCH_DIR)/,mpi exceptions floor) \
		$(BENCH_DIR)/hip-launch $(BUILD)/fixtures/blas.bundle
	@:

$(BENCH_DIR)/hip-launch: tests/fixtures/hsa/hip-launch.c
	$(call say,CC)
	$(Q)$(CC) -D__HIP_PLATFORM_AMD__ $(FIXTURE_LINK) -lamdhip64

$(BENCH_DIR)/mpi: tests/bench/mpi.c
	$(call say,CC)
	$(Q)$(CC) $(FIXTURE_LINK) $(OPENMPI_FLAGS)

# Built as Ubuntu and Fedora build: each function starts with endbr64 and a push.
$(BENCH_DIR)/libascend_dump.so: $(addprefix tests/fixtures/adump/,tensors.cpp hooks.cpp)
	$(call say,CXX)
	$(Q)$(CXX) -shared -fPIC $(FIXTURE_LINK) -fcf-protection -fno-omit-frame-pointer -O1

$(BENCH_DIR)/exceptions: tests/bench/exceptions.cpp $(BENCH_DIR)/libascend_dump.so
	$(call say,CXX)
	$(Q)$(CXX) $(FIXTURE_LINK) -L$(@D) -Wl,-rpath,'$$ORIGIN' -lascend_dump

$(BENCH_DIR)/floor.bpf.o: tests/bench/floor.bpf.c
	$(call say,BPF)
	$(Q)$(CLANG) $(BPF_CFLAGS) -c $< -o $@

$(BUILD)/floor.skel.h: $(BENCH_DIR)/floor.bpf.o
	$(call say,SKEL)
	$(Q)$(BPFTOOL) gen skeleton $< > $@

$(BENCH_DIR)/floor: tests/bench/floor.c $(BUILD)/floor.skel.h
	$(call say,CC)
	$(Q)$(CC) -isystem $(BUILD) $(FIXTURE_LINK) -lbpf

tidy/tests/bench/floor.c: $(BUILD)/floor.skel.h
tidy/tests/bench/mpi.c: TIDY_FLAGS = -D_GNU_SOURCE $(OPENMPI_INCLUDES)
tidy/tests/bench/exceptions.cpp: TIDY_FLAGS =
