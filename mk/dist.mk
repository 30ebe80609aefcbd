# SPDX-License-Identifier: BSD-2-Clause
#
# make dist: an archive and an RPM that need nothing of the node but its kernel.

MACHINE = $(if $(filter arm64,$(ARCH)),aarch64,x86_64)
DIST_NAME = accelsnoop-$(VERSION)-linux-$(MACHINE)
DIST_DIR ?= $(BUILD)
DIST_WORK = $(abspath $(DIST_DIR))/dist
DIST_TREE = $(DIST_WORK)/$(DIST_NAME)
DIST_CC = $(CC) $(USER_CPPFLAGS) $(CPPFLAGS) $(USER_CFLAGS) $(CFLAGS) $(LDFLAGS)

PACKAGES_dist = $(PACKAGES_build) scdoc rpm
PACKAGES_test += rpm procps

.PHONY: dist dist-files

dist: deps-dist
	+@$(call then_give_back,$(SUBMAKE) dist-files)

# Unlike a RUNPATH, an RPATH also holds for what the libraries need.
dist-files: all
	$(Q)rm -rf $(DIST_WORK)
	+$(Q)$(MAKE) -s install PREFIX=/usr/local DESTDIR=$(DIST_WORK)/root
	$(Q)mv $(DIST_WORK)/root/usr/local $(DIST_TREE)
	$(Q)$(DIST_CC) -s -static-pie tools/dist/launcher.c -o $(DIST_TREE)/bin/accelsnoop
	$(Q)$(DIST_CC) -Wl,-z,relro,-z,now,--wrap=posix_spawn,--disable-new-dtags,-rpath,'$$ORIGIN' \
		tools/dist/bundled.c $(BUILD)/user/main.o $(ARCHIVE) $(LIBS) -o $(DIST_WORK)/program
	$(Q)tools/dist/bundle $(DIST_TREE) $(DIST_WORK)/program $(filter %-dev,$(PACKAGES_build))
	$(Q)tar -C $(DIST_WORK) --owner=0 --group=0 --sort=name \
		-czf $(DIST_DIR)/$(DIST_NAME).tar.gz $(DIST_NAME)
	$(Q)rpmbuild --quiet -bb tools/dist/accelsnoop.spec -D 'tree $(DIST_TREE)' \
		-D 'accelsnoop_version $(VERSION)' -D '_topdir $(DIST_WORK)/rpm' \
		-D '_dbpath $(DIST_WORK)/rpm/db' -D '_buildhost localhost'
	$(Q)mv $(DIST_WORK)/rpm/RPMS/*/*.rpm $(DIST_DIR)
	@ls $(DIST_DIR)/$(DIST_NAME).tar.gz $(DIST_DIR)/accelsnoop-$(VERSION)-*.rpm
