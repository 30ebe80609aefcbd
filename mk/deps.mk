# SPDX-License-Identifier: BSD-2-Clause
#
# Debian 12 packages. `make deps` installs those for building, the demo and the tests.

# What the build needs, as COMMAND:PACKAGE and HEADER:PACKAGE, so that any distribution can be checked.
BUILD_COMMANDS = $(lastword $(CC)):gcc $(lastword $(CLANG)):clang $(BPFTOOL):bpftool
BUILD_HEADERS := stdio.h:libc6-dev bpf/libbpf.h:libbpf-dev libelf.h:libelf-dev \
	elfutils/libdwfl.h:libdw-dev zlib.h:zlib1g-dev Zydis/Zydis.h:libzydis-dev \
	libiberty/demangle.h:libiberty-dev msgpack.h:libmsgpack-dev uthash.h:uthash-dev \
	archive.h:libarchive-dev microhttpd.h:libmicrohttpd-dev nettle/sha2.h:nettle-dev \
	seccomp.h:libseccomp-dev zstd.h:libzstd-dev lzma.h:liblzma-dev bzlib.h:libbz2-dev

PACKAGES_build = $(foreach pair,$(BUILD_COMMANDS) $(BUILD_HEADERS),$(lastword $(subst :, ,$(pair))))
PACKAGES_demo = $(PACKAGES_build) g++ lld iproute2 openmpi-bin libopenmpi-dev libhsa-runtime-dev
PACKAGES_unit = $(PACKAGES_build) libcmocka-dev python3
PACKAGES_test = $(PACKAGES_demo) $(PACKAGES_unit) python3-pytest python3-jsonschema \
	gfortran mpich libmpich-dev python3-mpi4py hpcc dwz linux-perf llvm \
	prometheus scdoc debhelper dpkg-dev git man-db systemd python3-yaml time \
	clang-19 lld-19 clang-tools libamdhip64-dev python3-msgpack sudo libnss-extrausers pkgconf curl strace \
	$(PACKAGES_deb)
PACKAGES_fuzz = $(PACKAGES_build) libclang-rt-dev lld clang-tools-14
PACKAGES_lint = $(PACKAGES_test) clang-format clang-tidy flake8 shellcheck git

# Ends a recipe that may run under sudo, so that the user can still write to the build folder.
GIVE_BACK = if [ -n "$$SUDO_UID" ] && [ "$$(id -u)" = 0 ] && [ -d $(BUILD) ]; then \
	chown -hR "$$SUDO_UID:$$SUDO_GID" $(BUILD); fi

.PHONY: deps
deps: deps-test

# deps-NAME installs what is missing of PACKAGES_NAME. A target that needs it builds in a
# sub-make afterwards, which then sees the new tools.
deps-%:
	@mk/install-packages $(sort $(PACKAGES_$*))

$(OBJECTS) $(BPF_OBJECTS): | $(BUILD)/.tools-found

$(BUILD)/.tools-found:
	@missing=; \
	for pair in $(BUILD_COMMANDS); do \
		command -v $${pair%:*} >/dev/null || missing="$$missing $${pair#*:}"; \
	done; \
	for pair in $(BUILD_HEADERS); do \
		[ -e /usr/include/$${pair%:*} ] || \
		$(CC) $(CPPFLAGS) -E -include $${pair%:*} -xc /dev/null >/dev/null 2>&1 || \
			missing="$$missing $${pair#*:}"; \
	done; \
	if [ -n "$$missing" ]; then \
		echo "cannot build without these packages:$$missing (run: sudo make deps-build)" >&2; \
		exit 1; \
	fi
	@mkdir -p $(@D) && touch $@
