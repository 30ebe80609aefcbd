# SPDX-License-Identifier: BSD-2-Clause
#
# `sudo make demo` traces a program of each runtime. It needs no GPU.

OPENMPI_INCLUDES = $(addprefix -isystem ,$(shell mpicc.openmpi --showme:incdirs))
OPENMPI_FLAGS = $(OPENMPI_INCLUDES) $(shell mpicc.openmpi --showme:link)
MPI_DEMOS := $(addprefix $(BUILD)/fixtures/,solver halo)

.PHONY: demo demo-programs

demo: deps-demo
	+@$(call then_give_back,$(SUBMAKE) demo-programs && tests/demo/demo.sh $(BUILD))

demo-programs: all $(MPI_DEMOS) hsa-fixtures adump-fixtures
	@:

$(MPI_DEMOS): $(BUILD)/fixtures/%: tests/demo/%.c
	$(call say,CC)
	$(Q)$(CC) $(FIXTURE_LINK) $(OPENMPI_FLAGS)

tidy/tests/demo/%.c: TIDY_FLAGS = $(OPENMPI_INCLUDES)
