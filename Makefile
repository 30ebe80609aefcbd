# SPDX-License-Identifier: BSD-2-Clause
#
# This file builds the binary. The other targets (deps, test, lint, install, ...) are in mk/.

VERSION := 0.1.0

BUILD ?= build
CLANG ?= clang
BPFTOOL ?= $(or $(shell command -v bpftool),/usr/sbin/bpftool)
CFLAGS ?= -O2 -g
# For example: make BUILD=build/asan SANITIZE=address,undefined
SANITIZE ?=

ARCH := $(if $(findstring aarch64,$(shell $(CC) -dumpmachine 2>/dev/null)),arm64,x86)
WARNINGS := -Wall -Wextra -Werror
USER_CPPFLAGS := -D_GNU_SOURCE -DVERSION='"$(VERSION)"' -Iuser -Iinclude -isystem $(BUILD)
USER_CFLAGS := -std=gnu11 -pthread $(WARNINGS) -Wshadow -Wmissing-prototypes \
	-fno-strict-aliasing -fstack-protector-strong \
	$(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)
# v2 is the newest instruction set whose atomic add Linux 5.10 accepts from every clang.
# A shorter program loads faster, so loops stay loops.
BPF_CFLAGS := -target bpf -mcpu=v2 -O2 -g -fno-unroll-loops -fno-strict-aliasing $(WARNINGS) \
	-D__TARGET_ARCH_$(ARCH) -Iinclude -Ivmlinux -Ivmlinux/$(ARCH)
# msgpack-c changed its library's name in version 6.
MSGPACK := $(if $(wildcard $(shell $(CC) -print-file-name=libmsgpack-c.so 2>/dev/null)),msgpack-c,msgpackc)
# The shared libarchive brings libxml2 and ICU, which would take 3 MB in each collector process.
LIBARCHIVE := $(or $(wildcard $(shell $(CC) $(LDFLAGS) -print-file-name=libarchive.a 2>/dev/null)),-larchive) \
	-lzstd -llzma -lbz2
LIBS := -lbpf -ldw -lelf -lZydis -liberty -l$(MSGPACK) -lmicrohttpd $(LIBARCHIVE) -lnettle \
	-lseccomp -lz -lm

BPF_SOURCES := $(wildcard bpf/*.bpf.c)
SOURCES := $(sort $(shell find user -name '*.c'))
BPF_OBJECTS := $(BPF_SOURCES:%.c=$(BUILD)/%.o)
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)
SKELETON := $(if $(BPF_SOURCES),$(BUILD)/accelsnoop.skel.h)
# Everything but main(), for the unit tests and the fuzzers to link against.
ARCHIVE := $(BUILD)/libaccelsnoop.a

Q := $(if $(V),,@)
say = @printf '  %-7s %s\n' $(1) $@; mkdir -p $(@D)

.PHONY: all clean
.DELETE_ON_ERROR:

all: $(BUILD)/accelsnoop

$(BUILD)/bpf/%.o: bpf/%.c Makefile
	$(call say,BPF)
	$(Q)$(CLANG) $(BPF_CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/accelsnoop.bpf.o: $(BPF_OBJECTS)
	$(call say,LINK)
	$(Q)$(BPFTOOL) gen object $@ $^

$(BUILD)/accelsnoop.skel.h: $(BUILD)/accelsnoop.bpf.o
	$(call say,SKEL)
	$(Q)$(BPFTOOL) gen skeleton $< name accelsnoop_bpf > $@

$(BUILD)/user/trace/kernel/kernel.o: $(SKELETON)

$(BUILD)/%.o: %.c Makefile
	$(call say,CC)
	$(Q)$(CC) $(USER_CPPFLAGS) $(CPPFLAGS) $(USER_CFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(ARCHIVE): $(filter-out %/main.o,$(OBJECTS))
	$(call say,AR)
	$(Q)rm -f $@ && $(AR) qcs $@ $^

$(BUILD)/accelsnoop: $(BUILD)/user/main.o $(ARCHIVE)
	$(call say,LINK)
	$(Q)$(CC) $(USER_CFLAGS) $(CFLAGS) $(LDFLAGS) -Wl,-z,relro,-z,now $^ $(LIBS) -o $@

clean:
	rm -rf $(BUILD)

include $(sort $(wildcard mk/*.mk))
-include $(OBJECTS:.o=.d) $(BPF_OBJECTS:.o=.d)
