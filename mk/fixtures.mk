# SPDX-License-Identifier: BSD-2-Clause
#
# The programs, stand-ins and GPU code that the tests, the demo and the benchmarks trace.

FIXTURE_DIR := $(BUILD)/fixtures

# Built as users build: optimised and without frame pointers. Never with sanitizers.
FIXTURE_FLAGS := -O2 -g -fomit-frame-pointer -pthread $(WARNINGS) -Wno-unused-parameter \
	-D_GNU_SOURCE -DLITTLEENDIAN_CPU
FIXTURE_LINK = $(FIXTURE_FLAGS) $(CPPFLAGS) $(LDFLAGS) $(filter %.c %.cpp,$^) -o $@
# RUNPATH rather than RPATH, so that LD_LIBRARY_PATH can choose another build of a library.
WITH_ADUMP := -L$(FIXTURE_DIR) -Wl,--enable-new-dtags,-rpath,'$$ORIGIN',--no-as-needed -lascend_dump

HSA_FIXTURES := $(addprefix $(FIXTURE_DIR)/,libsimkfd.so topology/gfx900 hsa-driver blas.co \
	fill.co blas-gfx90a.co)
ADUMP_FIXTURES := $(addprefix $(FIXTURE_DIR)/,libascend_dump.so adump_plugin.so adump-host)
FIXTURES := $(HSA_FIXTURES) $(ADUMP_FIXTURES) $(addprefix $(FIXTURE_DIR)/, \
	topology/gfx900+gfx900 topology/gfx900+gfx90a hip-driver \
	blas.o blas-v3.co blas-v5.co blas-v6.co blas-xnack.co blas-gfx1030.co \
	blas-stripped.co blas.bundle foreign.bundle \
	minimal/libascend_dump.so adump-host-late)

.PHONY: fixtures hsa-fixtures adump-fixtures
fixtures: $(FIXTURES)
hsa-fixtures: $(HSA_FIXTURES)
adump-fixtures: $(ADUMP_FIXTURES)

$(FIXTURE_DIR)/libsimkfd.so: $(wildcard tests/fixtures/kfd/*.[ch])
	$(call say,CC)
	$(Q)$(CC) -shared -fPIC -fvisibility=hidden -Itests/fixtures/kfd/include $(FIXTURE_LINK)

$(FIXTURE_DIR)/topology/%: tests/fixtures/kfd/topology.sh
	$(call say,GEN)
	$(Q)rm -rf $@ && $< $@ $(subst +, ,$*)

$(FIXTURE_DIR)/hsa-driver: $(addprefix tests/fixtures/hsa/,driver.c coroutine.c launch.c load.c \
		query.c driver.h)
	$(call say,CC)
	$(Q)$(CC) $(FIXTURE_LINK) -lhsa-runtime64

$(FIXTURE_DIR)/hip-driver: tests/fixtures/hsa/hip-driver.c
	$(call say,CC)
	$(Q)$(CC) -D__HIP_PLATFORM_AMD__ $(FIXTURE_LINK) -lamdhip64

# Code objects: for gfx900 and of version 4, unless their name says otherwise.
GPU_CLANG = $(CLANG)
GPU_LLD = ld.lld
GPU_TARGET = gfx900
GPU_VERSION = 4
GPU_COMPILE = $(GPU_CLANG) -target amdgcn-amd-amdhsa -mcpu=$(GPU_TARGET) -nogpulib -cl-std=CL2.0 \
	-mcode-object-version=$(GPU_VERSION) -O2 -g -c $< -o $@

$(FIXTURE_DIR)/blas-v%.o: GPU_VERSION = $(patsubst blas-v%.o,%,$(@F))
# Version 19 is the first in Debian that knows code object versions 5 and 6.
$(FIXTURE_DIR)/blas-v5.o $(FIXTURE_DIR)/blas-v6.o: GPU_CLANG = clang-19 -w
$(FIXTURE_DIR)/blas-v5.co $(FIXTURE_DIR)/blas-v6.co: GPU_LLD = ld.lld-19
$(FIXTURE_DIR)/blas-gfx%.o: GPU_TARGET = $(patsubst blas-%.o,%,$(@F))
$(FIXTURE_DIR)/blas-xnack.o: GPU_TARGET = gfx900:xnack+
# Version 3 cannot say that either xnack setting will do.
$(FIXTURE_DIR)/blas-v3.o: GPU_TARGET = gfx900:xnack-

$(FIXTURE_DIR)/blas.o $(FIXTURE_DIR)/fill.o: $(FIXTURE_DIR)/%.o: tests/fixtures/kernels/%.cl
	$(call say,GPU)
	$(Q)$(GPU_COMPILE)

.PRECIOUS: $(FIXTURE_DIR)/blas-%.o
$(FIXTURE_DIR)/blas-%.o: tests/fixtures/kernels/blas.cl
	$(call say,GPU)
	$(Q)$(GPU_COMPILE)

$(FIXTURE_DIR)/%.co: $(FIXTURE_DIR)/%.o
	$(call say,LINK)
	$(Q)$(GPU_LLD) -shared $< -o $@

$(FIXTURE_DIR)/blas-stripped.co: $(FIXTURE_DIR)/blas.o
	$(call say,LINK)
	$(Q)ld.lld -shared --strip-all $< -o $@

$(FIXTURE_DIR)/blas.bundle: $(FIXTURE_DIR)/blas-gfx90a.co $(FIXTURE_DIR)/blas-gfx900.co
$(FIXTURE_DIR)/foreign.bundle: $(FIXTURE_DIR)/blas-gfx90a.co $(FIXTURE_DIR)/blas-gfx1030.co
$(FIXTURE_DIR)/%.bundle:
	$(call say,BUNDLE)
	$(Q)clang-offload-bundler-14 -type=o -bundle-align=4096 -outputs=$@ \
		-targets=host-x86_64-unknown-linux -inputs=/dev/null \
		$(foreach object,$^,-inputs=$(object) \
			-targets=$(patsubst blas-%.co,hipv4-amdgcn-amd-amdhsa--%,$(notdir $(object))))

$(FIXTURE_DIR)/libascend_dump.so: tests/fixtures/adump/hooks.cpp
$(FIXTURE_DIR)/libascend_dump.so $(FIXTURE_DIR)/minimal/libascend_dump.so: \
		tests/fixtures/adump/tensors.cpp tests/fixtures/adump/adump.h
	$(call say,CXX)
	$(Q)$(CXX) -shared -fPIC -s -Wl,-soname,$(@F) $(FIXTURE_LINK)

$(FIXTURE_DIR)/adump_plugin.so: tests/fixtures/adump/plugin.cpp $(FIXTURE_DIR)/libascend_dump.so
	$(call say,CXX)
	$(Q)$(CXX) -shared -fPIC -fno-optimize-sibling-calls $(FIXTURE_LINK) $(WITH_ADUMP)

$(FIXTURE_DIR)/adump-host: tests/fixtures/adump/host.c $(FIXTURE_DIR)/libascend_dump.so
	$(call say,CC)
	$(Q)$(CC) $(FIXTURE_LINK) $(WITH_ADUMP)

# This one gets the library only with the plugin.
$(FIXTURE_DIR)/adump-host-late: tests/fixtures/adump/host.c
	$(call say,CC)
	$(Q)$(CC) $(FIXTURE_LINK)
