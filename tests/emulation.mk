# Tests on other kernels and on arm64, under QEMU. Included by the Makefile.

KERNELS ?= 6.1 6.12
KERNEL_TESTS ?= $(addprefix tests/e2e/,causes/test_injected.py deployment/test_limits.py::test_a_cgroup_over_16_levels_deep \
	deployment/test_recorder.py::test_an_oom_kill_is_seen_from_either_pid_namespace \
	memory/test_running_out.py::test_a_kill_names_its_limit_and_the_part_that_grew \
	objects/test_native.py::test_each_function_of_a_library_that_is_loaded_later[glibc] \
	memory/test_container_account.py::test_the_containers_account_is_the_kernels)

.PHONY: test-kernels test-arm64
build/kernels/%/initramfs: scripts/fetch-kernel scripts/guest-init
	$(call say,KERNEL,$(@D))
	$(Q)scripts/fetch-kernel $* $(@D)

test-kernels:
	$(Q)scripts/setup kernels
	$(Q)$(MAKE) $(E2E_NEEDS) $(KERNELS:%=build/kernels/%/initramfs)
	$(Q)for series in $(KERNELS); do scripts/in-kernel build/kernels/$$series $(TEST_ENV) $(PYTEST) $(KERNEL_TESTS) \
		$(TESTS) || exit 1; done

ARM64 := build/arm64
ARM64_ROOT := $(abspath build/kernels/arm64/root)
ARM64_UNIT_TESTS := $(UNIT_TESTS:$(BUILD)/%=$(ARM64)/%)
ARM64_TESTS ?= $(addprefix tests/e2e/,$(shell cat tests/e2e/arm64.txt))

build/kernels/arm64/initramfs: $(ARM64_ROOT)/unpacked
$(ARM64_ROOT)/unpacked: scripts/fetch-arm64-root
	$(call say,FETCH,$(@D))
	$(Q)rm -rf $(@D) && scripts/fetch-arm64-root $(@D) && touch $@

# NuGet has no `dotnet` program for arm64, so a script of that name runs the workload's self-contained form.
$(ARM64)/dotnet/10/dotnet: $(wildcard tests/workloads/Bundled/* tests/workloads/Workload/*)
	$(call say,DOTNET,$@)
	$(Q)$(DOTNET) publish tests/workloads/Bundled -r linux-arm64 -o $(@D) $(DOTNET_FLAGS) --artifacts-path $(ARM64)/artifacts
	$(Q)printf '#!/bin/sh\nshift\nexec "$${0%%/*}/Bundled" "$$@"\n' > $@ && chmod +x $@

test-arm64:
	$(Q)scripts/setup arm64
	$(Q)$(MAKE) build/kernels/arm64/initramfs $(ARM64)/dotnet/10/dotnet $(DOTNET_DIR)/unpacked
	$(Q)$(MAKE) BUILD=$(ARM64) CC='aarch64-linux-gnu-gcc --sysroot=$(ARM64_ROOT)' WERROR=1 all $(ARM64_UNIT_TESTS) \
		$(ARM64)/tests/libbroken-chain.so $(ARM64)/tests/libleaks.so
	$(Q)scripts/in-kernel build/kernels/arm64 sh -ec 'for test in $(ARM64_UNIT_TESTS); do $$test; done; exec "$$@"' - \
		$(TEST_ENV) GCTRACE_BUILD=$(abspath $(ARM64)) GCTRACE_DOTNET=$(abspath $(ARM64)/dotnet) $(PYTEST) $(ARM64_TESTS) $(TESTS)
