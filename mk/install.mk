# SPDX-License-Identifier: BSD-2-Clause
#
# make install [PREFIX=/usr/local] [DESTDIR=], make uninstall and make deb.

PREFIX ?= /usr/local
UNIT_DIR ?= $(PREFIX)/lib/systemd/system
SCDOC ?= scdoc

DEPLOY_FILES := $(filter-out %.in %.bash,$(wildcard deploy/*.* deploy/*/*))
DOC_FILES := $(wildcard README.md CONTRIBUTING.md docs/*.md docs/*.json)
ROOT_DIR = $(DESTDIR)$(PREFIX)
PACKAGES_deb = $(PACKAGES_build) build-essential debhelper scdoc

.PHONY: install uninstall deb

# `export` names the wrapper that lies beside the binary.
all: $(BUILD)/accelsnoop-objdump

$(BUILD)/accelsnoop-objdump: tools/accelsnoop-objdump
	$(Q)install -D $< $@

install: all
	install -D -t "$(ROOT_DIR)/bin" $(BUILD)/accelsnoop $(BUILD)/accelsnoop-objdump
	install -D -m 644 deploy/accelsnoop.bash \
		"$(ROOT_DIR)/share/bash-completion/completions/accelsnoop"
	install -D -m 644 -t "$(ROOT_DIR)/share/doc/accelsnoop" $(DOC_FILES)
	$(Q)for file in $(DEPLOY_FILES:deploy/%=%); do \
		install -D -m $$([ -x deploy/$$file ] && echo 755 || echo 644) deploy/$$file \
			"$(ROOT_DIR)/share/accelsnoop/$$file" || exit; \
	done
	sed 's|@PREFIX@|$(PREFIX)|' deploy/accelsnoop.service.in | \
		install -D -m 644 /dev/stdin "$(DESTDIR)$(UNIT_DIR)/accelsnoop.service"
	$(Q)if command -v $(SCDOC) >/dev/null; then \
		page=$$($(SCDOC) < docs/accelsnoop.1.scd) && printf '%s\n' "$$page" | \
			install -D -m 644 /dev/stdin "$(ROOT_DIR)/share/man/man1/accelsnoop.1"; \
	else \
		echo "left out the manual page (install scdoc, then run make install again)" >&2; \
	fi
	@$(GIVE_BACK)

uninstall:
	cd "$(ROOT_DIR)" && rm -rf bin/accelsnoop bin/accelsnoop-objdump share/accelsnoop \
		share/doc/accelsnoop share/bash-completion/completions/accelsnoop \
		share/man/man1/accelsnoop.1
	rm -f "$(DESTDIR)$(UNIT_DIR)/accelsnoop.service"

# In a copy, because dpkg-buildpackage writes into the source and beside it.
deb: deps-deb
	rm -rf $(BUILD)/deb && mkdir -p $(BUILD)/deb/source
	cp -r $(wildcard Makefile LICENSE README.md bpf debian deploy docs include mk tools user vmlinux) \
		$(BUILD)/deb/source
	$(call then_give_back,(cd $(BUILD)/deb/source && \
		env -u MAKEFLAGS -u MAKELEVEL -u BUILD dpkg-buildpackage -b --no-sign) && \
		mv $(BUILD)/deb/accelsnoop_*.deb $(BUILD)/ && ls $(BUILD)/accelsnoop_*.deb)
