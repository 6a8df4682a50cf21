# Tests, benchmarks and linters. Included by the Makefile.

# The distribution's, which has the packages that scripts/setup installs.
PYTHON ?= /usr/bin/python3
DOTNET_DIR := build/dotnet
# The SDK needs neither ICU nor a resident compiler server here.
DOTNET = DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 DOTNET_NOLOGO=1 DOTNET_CLI_TELEMETRY_OPTOUT=1 "$$(scripts/find-dotnet)"
DOTNET_FLAGS := --disable-build-servers --nologo -v quiet

WORKLOAD := $(DOTNET_DIR)/Workload/Workload.dll
DOTNET_PROGRAMS := $(WORKLOAD) $(DOTNET_DIR)/Web/Web.dll $(DOTNET_DIR)/Oracle/Oracle.dll $(DOTNET_DIR)/Aot/Aot \
	$(DOTNET_DIR)/AotWeb/AotWeb $(DOTNET_DIR)/self-contained/Bundled $(DOTNET_DIR)/single-file/Bundled $(DOTNET_DIR)/musl/dotnet \
	$(DOTNET_DIR)/Web-r2r-8/published $(DOTNET_DIR)/Web-r2r-10/published
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/test_*.c tests/unit/*/test_*.c))
IMAGE_TESTS := run/$(BUILD)/tests/unit/test_r2r
E2E_HELPERS := $(BUILD)/tests/main-profiler.so $(BUILD)/tests/musl-dlopen $(BUILD)/tests/libbroken-chain.so \
	$(BUILD)/tests/name-addresses $(BUILD)/tests/libmischief.so $(BUILD)/tests/embedder $(BUILD)/tests/other-version.so \
	$(BUILD)/tests/libset_clock.so $(BUILD)/tests/libleaks.so
E2E_NEEDS := all $(DOTNET_PROGRAMS) $(DOTNET_DIR)/unpacked $(E2E_HELPERS) build/prometheus/unpacked
TEST_ENV = env PYTHONDONTWRITEBYTECODE=1 PYTHONPATH=tests/e2e GCTRACE_BUILD=$(abspath $(BUILD)) \
	GCTRACE_SDK="$$(scripts/find-dotnet)" GCTRACE_BPFTOOL=$(BPFTOOL) CI=$(CI) RUNTIME=$(RUNTIME) SANITIZE=$(SANITIZE) $(TEST_OPTIONS)
AS_TESTER = $(SUDO) $(TEST_ENV)
# Tests wait much, so there is one more at a time than there are cores.
JOBS ?= $(shell echo $$(($$(nproc) + 1)))
PYTEST = $(PYTHON) -m pytest -p no:cacheprovider -q -rs --durations=5

.PHONY: test test-programs test-quick test-unit test-replay test-pages test-e2e test-statistics test-kubernetes test-releases test-installs test-corpus test-gcdumps test-incidents soak soak-native bench lint format
test:
	$(Q)scripts/setup test
	$(Q)$(MAKE) test-unit test-replay test-e2e

# All that the tests run, for building it in parallel.
test-programs: $(UNIT_TESTS) $(BUILD)/tests/manual-tables $(E2E_NEEDS)

# What needs neither root nor .NET.
test-quick:
	$(Q)scripts/setup quick
	$(Q)$(MAKE) test-replay $(filter-out $(IMAGE_TESTS),$(UNIT_TESTS:%=run/%))

test-unit: $(UNIT_TESTS:%=run/%)

run/%: %
	$(Q)$<

# It reads the runtimes' precompiled images.
$(IMAGE_TESTS): | $(DOTNET_DIR)/unpacked

# UPDATE=1 writes the expected output anew, to be reviewed in the diff.
test-replay: $(BUILD)/gctrace $(BUILD)/tests/manual-tables
	$(Q)env PYTHONDONTWRITEBYTECODE=1 GCTRACE_BUILD=$(abspath $(BUILD)) UPDATE=$(UPDATE) $(PYTEST) tests/replay $(TESTS)

build/geckodriver/bin/geckodriver:
	$(call say,FETCH,build/geckodriver)
	$(Q)scripts/conda-install build/geckodriver geckodriver

build/axe/node_modules/axe-core/axe.min.js:
	$(Q)npm install --silent --no-audit --no-fund --prefix build/axe axe-core@4

test-pages: $(BUILD)/gctrace build/geckodriver/bin/geckodriver build/axe/node_modules/axe-core/axe.min.js
	$(Q)env PYTHONDONTWRITEBYTECODE=1 PYTHONPATH=tests/replay:tests/e2e GCTRACE_BUILD=$(abspath $(BUILD)) $(PYTEST) tests/pages -n 2 $(TESTS)

# TESTS chooses some, as in TESTS='-k bpftrace'. RUNTIME=11 or RUNTIME=musl runs them on that one alone.
test-e2e: $(E2E_NEEDS)
	$(Q)$(AS_TESTER) $(PYTEST) tests/e2e -m 'not statistical' -n $(JOBS) $(TESTS)

test-statistics: $(E2E_NEEDS)
	$(Q)$(AS_TESTER) $(PYTEST) tests/e2e -m statistical $(TESTS)

# A real API server, which no distribution packages.
build/kubernetes/bin/kube-apiserver:
	$(call say,FETCH,build/kubernetes)
	$(Q)scripts/conda-install build/kubernetes kubernetes-server kubernetes-client etcd

test-kubernetes: build/kubernetes/bin/kube-apiserver
	$(Q)$(AS_TESTER) $(PYTEST) tests/e2e/kubernetes.py

# The commits that were releases. Each is built from the repository's history.
RELEASES := 9b2640d 5cd056b

build/releases/%/build/gctrace:
	$(Q)rm -rf build/releases/$* && mkdir -p build/releases/$* && git archive $* | tar -x -C build/releases/$*
	$(Q)$(MAKE) -C build/releases/$* BUILD=build all

test-releases: $(E2E_NEEDS) $(RELEASES:%=build/releases/%/build/gctrace)
	$(Q)$(AS_TESTER) $(PYTEST) tests/e2e/releases.py

test-installs: $(E2E_NEEDS)
	$(Q)$(AS_TESTER) $(PYTEST) tests/e2e/installs.py

test-corpus: $(E2E_NEEDS)
	$(Q)$(AS_TESTER) env CORPUS='$(CORPUS)' $(PYTEST) tests/e2e/corpus.py

test-gcdumps: $(E2E_NEEDS)
	$(Q)$(AS_TESTER) env CORPUS='$(CORPUS)' $(PYTEST) tests/e2e/gcdump_corpus.py

# PROGRAMS chooses some, as in PROGRAMS='cards compiler'.
RUNS ?= 3
test-incidents: $(E2E_NEEDS)
	$(Q)$(AS_TESTER) $(PYTHON) tests/bench/corpus_table.py $(RUNS) $(PROGRAMS)

CYCLES ?= 2000
SEED ?= 1

soak: $(E2E_NEEDS)
	$(Q)$(AS_TESTER) $(PYTHON) tests/bench/soak.py $(CYCLES) $(SEED)

soak-native: $(E2E_NEEDS)
	$(Q)$(AS_TESTER) $(PYTHON) tests/bench/soak_native.py $(CYCLES) $(SEED)

# BENCH chooses some, as in BENCH=control.
bench:
	$(Q)scripts/setup test
	$(Q)$(MAKE) $(E2E_NEEDS)
	$(Q)$(AS_TESTER) $(PYTHON) tests/bench/main.py $(BENCH)

$(UNIT_TESTS): $(BUILD)/%: $(BUILD)/obj/%.o $(BUILD)/libcore.a
	$(call say,LINK,$@)
	$(Q)mkdir -p $(@D) && $(CC) $(CFLAGS) $(LDFLAGS) $(filter %.o,$^) $(filter %.a,$^) $(LIBS) -lcmocka -pthread -o $@

$(BUILD)/tests/unit/test_staging: $(call objects,obj,user/probe/staging.c user/probe/pacing.c user/probe/consumers.c)
$(BUILD)/tests/unit/test_native_sampler: $(call objects,obj,user/probe/native/sampler.c user/probe/native/live_blocks.c)
$(BUILD)/tests/unit/test_machine_code: $(call objects,obj,user/probe/stacks/machine_code.c)
$(BUILD)/tests/unit/test_steering: $(call objects,obj,user/probe/plan.c user/probe/consumers.c user/probe/sessions.c \
	user/probe/gc/tick_cycle.c)

$(BUILD)/tests/main-profiler.so: tests/e2e/main_profiler.c user/probe/runtime/corprof.h
	$(call say,CC,$@)
	$(Q)mkdir -p $(@D) && $(CC) $(C_FLAGS) -O2 -fPIC -shared $< -o $@

$(BUILD)/tests/other-version.so: $(call objects,probe,tests/e2e/other_version.c $(filter-out %/consumers.c,$(PROBE_SOURCES)))
	$(call say,LINK,$@)
	$(Q)mkdir -p $(@D) && $(CC) $(CFLAGS) $(LDFLAGS) $(PROBE_LDFLAGS) $^ -o $@

$(BUILD)/tests/libbroken-chain.so: tests/e2e/broken_chain.c
	$(call say,CC,$@)
	$(Q)mkdir -p $(@D) && $(CC) -shared -Wl,-z,noexecstack $< -o $@

$(BUILD)/tests/name-addresses: $(BUILD)/obj/tests/e2e/name_addresses.o
$(BUILD)/tests/manual-tables: $(BUILD)/obj/tests/replay/manual_tables.o
$(BUILD)/tests/name-addresses $(BUILD)/tests/manual-tables: $(BUILD)/libcore.a
	$(call say,LINK,$@)
	$(Q)mkdir -p $(@D) && $(CC) $(CFLAGS) $(LDFLAGS) $(filter %.o,$^) $(filter %.a,$^) $(LIBS) -o $@

$(BUILD)/tests/lib%.so: tests/e2e/%.c
	$(call say,CC,$@)
	$(Q)mkdir -p $(@D) && $(CC) $(C_FLAGS) -O2 -fPIC -shared $< -o $@

$(BUILD)/tests/libleaks.so: tests/e2e/leaks.c
	$(call say,CC,$@)
	$(Q)mkdir -p $(@D) && $(CC) $(C_FLAGS) -O2 -fomit-frame-pointer -fPIC -shared -Wl,--build-id $< -lstdc++ -o $@

$(BUILD)/tests/embedder: $(BUILD)/obj/tests/e2e/embedder.o $(BUILD)/$(SONAME)
	$(call say,LINK,$@)
	$(Q)mkdir -p $(@D) && $(CC) $(CFLAGS) $(LDFLAGS) $(SANITIZE_FLAGS) $^ -Wl,-rpath,'$$ORIGIN/..' -o $@

# Unpacked and not installed, which would start a server.
build/prometheus/unpacked:
	$(call say,FETCH,$(@D))
	$(Q)scripts/unpack-debs $(@D) prometheus promtool && touch $@

$(BUILD)/tests/musl-dlopen: tests/e2e/dlopen.c
	$(call say,CC,$@)
	$(Q)mkdir -p $(@D) && musl-gcc $(WARNINGS) $< -o $@

.SECONDEXPANSION:
$(DOTNET_DIR)/%.dll: $$(wildcard tests/workloads/$$(*D)/*) tests/workloads/Directory.Build.props
	$(call say,DOTNET,$@)
	$(Q)$(DOTNET) publish tests/workloads/$(*D) -c Release -o $(@D) $(DOTNET_FLAGS) && touch $@

$(DOTNET_DIR)/Aot/Aot $(DOTNET_DIR)/AotWeb/AotWeb: $$(wildcard tests/workloads/$$(@F)/*)
	$(call say,DOTNET,$@)
	$(Q)$(DOTNET) publish tests/workloads/$(@F) --use-current-runtime -o $(@D) $(DOTNET_FLAGS) && touch $@

# Each major version of .NET runs only its own ReadyToRun code.
$(DOTNET_DIR)/Web-r2r-%/published: $(DOTNET_DIR)/Web/Web.dll
	$(call say,DOTNET,$(@D))
	$(Q)$(DOTNET) publish tests/workloads/Web --use-current-runtime --no-self-contained -p:PublishReadyToRun=true \
		-p:Framework=net$*.0 -p:RunAnalyzers=false -o $(@D) $(DOTNET_FLAGS) --artifacts-path $(DOTNET_DIR)/artifacts/r2r-$* && touch $@

$(DOTNET_DIR)/%/Bundled: $(wildcard tests/workloads/Bundled/* tests/workloads/Workload/*)
	$(call say,DOTNET,$@)
	$(Q)$(DOTNET) publish tests/workloads/Bundled --use-current-runtime -o $(@D) $(DOTNET_FLAGS) \
		-p:PublishSingleFile=$(if $(filter single-file,$*),true,false) --artifacts-path $(DOTNET_DIR)/artifacts/$* && touch $@

$(DOTNET_DIR)/musl/dotnet: tests/e2e/musl_host.c tests/e2e/glibc_extras.c $(DOTNET_DIR)/unpacked
	$(call say,CC,$@)
	$(Q)for name in libstdc++.so.6 libgcc_s.so.1; do cp -L "$$($(CC) -print-file-name=$$name)" $(@D); done
	$(Q)musl-gcc -D_GNU_SOURCE $(WARNINGS) -fPIC -shared tests/e2e/glibc_extras.c -o $(@D)/ld-linux-x86-64.so.2
	$(Q)musl-gcc -D_GNU_SOURCE $(WARNINGS) $< -Wl,-rpath,'$$ORIGIN' -o $@

$(DOTNET_DIR)/unpacked: tests/workloads/Packages/Packages.csproj scripts/unpack-dotnet
	$(call say,DOTNET,$@)
	$(Q)rm -rf $(DOTNET_DIR)/packages
	$(Q)$(DOTNET) restore $< --packages $(DOTNET_DIR)/packages $(DOTNET_FLAGS)
	$(Q)scripts/unpack-dotnet $(DOTNET_DIR)/packages $(DOTNET_DIR) && touch $@

C_FILES := $(wildcard bpf/*.[ch] examples/*.c vmlinux/*.h include/*.h include/*/*.h user/*/*.[ch] user/*/*/*.[ch] tests/*/*.[ch] \
	tests/unit/*/*.[ch])
TIDY_TARGETS := $(patsubst %,tidy/%,$(filter %.c,$(C_FILES)))

NODE_TOOLS := build/node/node_modules/.bin

$(NODE_TOOLS)/tsc:
	$(Q)npm install --silent --no-audit --no-fund --prefix build/node eslint@8 typescript@5 @types/dygraphs@2

# The scripts that each page has, besides page.js and clock.js.
PAGE_SCRIPTS := timeline,collections,gc_table,report timeline,comparison flame heap

lint: $(TIDY_TARGETS) $(NODE_TOOLS)/tsc
	$(Q)scripts/check-folders
	$(Q)clang-format --dry-run --Werror $(C_FILES)
	$(Q)$(NODE_TOOLS)/eslint user/format/html/web
	$(Q)for page in $(PAGE_SCRIPTS); do $(NODE_TOOLS)/tsc --noEmit --checkJs --strict --target es2021 --skipLibCheck \
		--moduleResolution node --baseUrl build/node/node_modules/@types \
		$$(printf 'user/format/html/web/%s.js ' page clock $$(echo $$page | tr , ' ')) || exit 1; done
	$(Q)shellcheck .ci/run scripts/* deploy/completion.bash deploy/debian/p*
	$(Q)$(PYTHON) -m black -q -l 120 --check --diff tests
	$(Q)$(PYTHON) -m flake8 --max-line-length 120 --extend-ignore E203 tests
	$(Q)MYPYPATH=tests/e2e $(PYTHON) -m mypy --strict --ignore-missing-imports --cache-dir $(BUILD)/mypy tests/bench
	$(Q)$(DOTNET) format whitespace --folder tests/workloads --verify-no-changes

# How far clang's analyzer follows the paths of one function. This is its default, and most of the linters' time.
ANALYZER_NODES ?= 225000
TIDY_FLAGS := -fno-caret-diagnostics -Xclang -analyzer-config -Xclang max-nodes=$(ANALYZER_NODES)

tidy/bpf/%: bpf/%
	$(Q)clang-tidy --quiet $< -- $(BPF_FLAGS) $(TIDY_FLAGS)

tidy/%: % | $(GENERATED)
	$(Q)clang-tidy --quiet $< -- $(C_FLAGS) $(TIDY_FLAGS)

format:
	$(Q)clang-format -i $(C_FILES)
	$(Q)$(PYTHON) -m black -q -l 120 tests
	$(Q)$(DOTNET) format whitespace --folder tests/workloads
