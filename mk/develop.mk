# SPDX-License-Identifier: BSD-2-Clause
#
# For those who change the code; see CONTRIBUTING.md.

.PHONY: compile_commands.json lint-circles test-tsan

lint-style: lint-circles

lint-circles:
	@$(PYTHON) -B mk/find-circles user

# $(call compile_entries,COMMAND,FILES)
compile_entries = $(foreach source,$(2),{"directory": "$(CURDIR)", "file": "$(source)", \
	"command": "$(subst ",\",$(1)) -c $(source)"})

compile_commands.json: $(SKELETON)
	$(file >$@,[$(subst } {,}$(comma) {,$(strip \
		$(call compile_entries,$(CLANG) $(BPF_CFLAGS),$(BPF_SOURCES)) \
		$(call compile_entries,$(CC) $(USER_CPPFLAGS) $(CPPFLAGS) $(USER_CFLAGS), \
			$(SOURCES) $(addsuffix .c,$(UNIT_TESTS) $(FUZZERS)))))])
	@echo "wrote $@"

comma := ,

# The sanitizer's own thread makes glibc take over a signal that the command was to inherit.
test-tsan: deps-test
	+@$(call then_give_back,$(SUBMAKE) fixtures && \
		$(SUBMAKE) BUILD=$(BUILD)/tsan SANITIZE=thread all)
	@ACCELSNOOP=$(BUILD)/tsan/accelsnoop $(RUN_TESTS) -- tests/e2e -m 'not slow' \
		--ignore=tests/e2e/test_install.py -k 'not inherits_what_it_would' $(PYTEST_FLAGS)
