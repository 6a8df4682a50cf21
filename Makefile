# `make` builds; `make demo` and `make test` first install what is missing. V=1 shows the commands.
VERSION := 0.1.0
SONAME := libgctrace.so.0
PREFIX ?= /usr/local
BUILD ?= build
CLANG ?= clang
BPFTOOL ?= $(shell scripts/find-bpftool)
CFLAGS ?= -O2 -g
# The chart library, which goes into the pages.
DYGRAPHS ?= /usr/share/javascript/dygraphs/dygraph.min.js
OBJCOPY ?= $(shell $(CC) -print-prog-name=objcopy)
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)

Q := $(if $(V),,@)
say = $(if $(V),,@printf '  %-7s %s\n' $(1) $(2))
MAKEFLAGS += --no-print-directory --no-builtin-rules
.DELETE_ON_ERROR:
.SECONDARY:

# As in the names of Debian's include folders, which have no vendor.
MACHINE := $(subst -pc-,-,$(subst -unknown-,-,$(shell $(CC) -dumpmachine 2>/dev/null)))
SYSROOT := $(shell $(CC) -print-sysroot 2>/dev/null)
BPF_ARCH := $(if $(filter aarch64%,$(MACHINE)),arm64,x86)
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wno-format-nonliteral -Wundef -Wvla $(if $(WERROR),-Werror)
C_FLAGS := -std=gnu11 -D_GNU_SOURCE -DGCTRACE_VERSION='"$(VERSION)"' -DDYGRAPHS='"$(DYGRAPHS)"' -Iinclude -Iuser \
	-isystem $(BUILD)/bpf -isystem $(BUILD)/proto -isystem $(BUILD)/lists $(WARNINGS)
BPF_FLAGS := -target bpf -mcpu=v3 -O2 -g -D__TARGET_ARCH_$(BPF_ARCH) -Iinclude -Ivmlinux \
	$(addprefix --sysroot=,$(SYSROOT)) -idirafter $(SYSROOT)/usr/include/$(MACHINE) $(WARNINGS) -Wno-unused-parameter
SANITIZE_LIBS := $(if $(SANITIZE),-fsanitize=$(SANITIZE))
API_LIBS := $(SANITIZE_LIBS) -lbpf -ldw -lelf -ljson-c -lz -lsupc++ -lm -pthread
LIBS := $(API_LIBS) -lmicrohttpd -lprotobuf-c -lncursesw -ltinfo

SANITIZE_FLAGS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)
# The core also goes into libgctrace, which must not abort its host by the assertions in utlist.h.
CORE_FLAGS := -fPIC -fvisibility=hidden -DNDEBUG $(SANITIZE_FLAGS)

# The probe library names no C library and uses nothing that only one of them has, so that one build loads under
# glibc and musl. It binds at load, so a missing symbol fails the load and not, later, the process.
PROBE_FLAGS := -fPIC -fvisibility=hidden -fno-omit-frame-pointer -U_FORTIFY_SOURCE \
	$(if $(filter arm64,$(BPF_ARCH)),-mno-outline-atomics)
# It cannot bring a sanitizer's runtime into a process, so there undefined behaviour is a trap.
PROBE_FLAGS += $(if $(findstring undefined,$(SANITIZE)),-fsanitize=undefined -fsanitize-undefined-trap-on-error)
PROBE_LDFLAGS := -shared -nostdlib -Wl,-z,nodelete,-z,now,-z,noexecstack

PROBE_SOURCES := $(wildcard user/probe/*.c user/probe/*/*.c) user/clr/pairing.c user/clr/enums.c user/clr/code_header.c \
	user/nettrace/blocks.c user/base/buffer.c user/base/map.c user/symbols/ecma.c
CLI_SOURCES := $(wildcard user/cli/*.c)
CORE_SOURCES := $(filter-out user/probe/% user/cli/%,$(wildcard user/*/*.c user/*/*/*.c))
SKELETONS := $(patsubst bpf/%.bpf.c,$(BUILD)/bpf/%.skel.h,$(wildcard bpf/*.bpf.c))
FINDINGS := $(filter-out findings remedies,$(basename $(notdir $(wildcard user/analysis/advice/*.c))))
GENERATED := $(SKELETONS) $(BUILD)/lists/findings.def $(BUILD)/proto/profile.pb-c.c
objects = $(patsubst %.c,$(BUILD)/$(1)/%.o,$(2))

.PHONY: all clean demo
all: $(addprefix $(BUILD)/,gctrace libgctrace-probe.so libgctrace.a $(SONAME))

$(BUILD)/bpf/%.bpf.o: bpf/%.bpf.c Makefile
	$(call say,BPF,$@)
	$(Q)mkdir -p $(@D) && $(CLANG) $(BPF_FLAGS) -MMD -MP -c $< -o $@

# Linking through bpftool drops the DWARF and keeps the BTF.
$(BUILD)/bpf/%.skel.h: $(BUILD)/bpf/%.bpf.o
	$(call say,SKEL,$@)
	$(Q)$(BPFTOOL) gen object $(<:.o=.linked.o) $<
	$(Q)(echo '// NOLINTBEGIN' && $(BPFTOOL) gen skeleton $(<:.o=.linked.o) name $*_bpf && echo '// NOLINTEND') > $@

$(BUILD)/proto/%.pb-c.c: user/format/pprof/%.proto
	$(call say,PROTO,$@)
	$(Q)mkdir -p $(@D) && protoc-c --proto_path=$(<D) --c_out=$(@D) $<

# The folder's time changes when a file is added or removed.
$(BUILD)/lists/findings.def: user/analysis/advice
	$(Q)mkdir -p $(@D) && printf 'FINDING(%s)\n' $(FINDINGS) > $@

$(BUILD)/obj/%.o: %.c Makefile | $(GENERATED)
	$(call say,CC,$@)
	$(Q)mkdir -p $(@D) && $(CC) $(C_FLAGS) $(CPPFLAGS) $(CFLAGS) $(CORE_FLAGS) -MD -MP -c $< -o $@

$(BUILD)/probe/%.o: %.c Makefile
	$(call say,CC,$@)
	$(Q)mkdir -p $(@D) && $(CC) $(C_FLAGS) $(CPPFLAGS) $(CFLAGS) $(PROBE_FLAGS) -MD -MP -c $< -o $@

# The assembler includes these, unseen by the compiler's dependency list.
$(call objects,obj,$(wildcard user/format/html/*.c)): $(wildcard user/format/html/web/*) $(DYGRAPHS)

$(BUILD)/libcore.a: $(call objects,obj,$(CORE_SOURCES) $(BUILD)/proto/profile.pb-c.c)
	$(call say,AR,$@)
	$(Q)rm -f $@ && $(AR) qcs $@ $^

$(BUILD)/gctrace: $(call objects,obj,$(CLI_SOURCES)) $(BUILD)/libcore.a
	$(call say,LINK,$@)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -o $@

# What the API needs of the core, as one object in which only the API's names can be seen.
$(BUILD)/libgctrace.o: $(call objects,obj,$(wildcard user/api/*.c)) $(BUILD)/libcore.a
	$(call say,LINK,$@)
	$(Q)$(CC) -r -nostdlib $^ -o $@ && $(OBJCOPY) --localize-hidden $@

$(BUILD)/libgctrace.a: $(BUILD)/libgctrace.o
	$(call say,AR,$@)
	$(Q)rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/$(SONAME): $(BUILD)/libgctrace.o
	$(call say,LINK,$@)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-soname,$(SONAME),--exclude-libs,ALL $^ $(API_LIBS) -o $@

# Processes may have the old file mapped, so it is replaced and never written over.
$(BUILD)/libgctrace-probe.so: $(call objects,probe,$(PROBE_SOURCES))
	$(call say,LINK,$@)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) $(PROBE_LDFLAGS) $^ -o $@.new && chmod 755 $@.new && mv $@.new $@

clean:
	$(Q)rm -rf $(BUILD)

demo:
	$(Q)scripts/setup demo
	$(Q)$(MAKE) all $(WORKLOAD)
	$(SUDO) $(BUILD)/gctrace run -- "$$(scripts/find-dotnet)" $(WORKLOAD) demo

include deploy/deploy.mk tests/tests.mk tests/sanitizers.mk tests/emulation.mk

-include $(shell find $(BUILD)/bpf $(BUILD)/obj $(BUILD)/probe -name '*.d' 2>/dev/null)
