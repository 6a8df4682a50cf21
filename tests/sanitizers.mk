# Fuzzing, and the tests under sanitizers. Included by the Makefile. Each has a build folder of its own.

FUZZ_TARGETS ?= $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_SECONDS ?= 600
# No input is over 1 MiB.
FUZZ_LIMITS := -timeout=10 -malloc_limit_mb=32 -rss_limit_mb=1536

.PHONY: fuzz fuzzers test-sanitizers test-threads
fuzz:
	$(Q)$(MAKE) build/fuzz/seeds/made
	$(Q)$(MAKE) BUILD=build/fuzz CC=$(CLANG) CFLAGS='-O1 -g' SANITIZE=fuzzer-no-link,address,undefined fuzzers
	$(Q)$(MAKE) -k $(FUZZ_TARGETS:%=fuzz/%)

fuzzers: $(FUZZ_TARGETS:%=$(BUILD)/fuzz_%)

build/fuzz/seeds/made: tests/fuzz/seeds.py | $(E2E_NEEDS)
	$(call say,SEEDS,$(@D))
	$(Q)mkdir -p $(@D) && $(AS_TESTER) $(PYTHON) $< $(@D)/new && touch $@

# What a target finds of interest stays in its corpus, for the next run.
fuzz/%:
	$(Q)mkdir -p build/fuzz/corpus/$*
	$(Q)build/fuzz/fuzz_$* -max_total_time=$(FUZZ_SECONDS) $(FUZZ_LIMITS) -artifact_prefix=build/fuzz/$*- build/fuzz/corpus/$* \
		build/fuzz/seeds/new/$* > build/fuzz/$*.log 2>&1 || { tail -n 60 build/fuzz/$*.log; exit 1; }
	$(Q)echo "$*: $$(tail -n 1 build/fuzz/$*.log)"

$(BUILD)/fuzz_%: $(call objects,obj,tests/fuzz/fuzz_%.c tests/fuzz/fuzz.c tests/fuzz/outputs.c) $(BUILD)/libcore.a
	$(call say,LINK,$@)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) -fsanitize=fuzzer $(filter %.o,$^) $(filter %.a,$^) $(LIBS) -o $@

$(BUILD)/fuzz_ipc: $(call objects,obj,user/probe/usdt_probes.c user/probe/runtime/rundown_stream.c)
$(BUILD)/fuzz_control: $(call objects,obj,user/probe/consumers.c)

# A report fails the run even if it comes from a process whose status no test looks at.
test-sanitizers:
	$(Q)rm -rf build/asan/reports && mkdir -p build/asan/reports && chmod 777 build/asan/reports
	$(Q)$(MAKE) BUILD=build/asan SANITIZE=address,undefined \
		TEST_OPTIONS='$(foreach tool,A UB,$(tool)SAN_OPTIONS=verify_asan_link_order=0:log_path=$(abspath build/asan/reports)/report)' test-unit test-replay test-e2e
	$(Q)! grep -r . build/asan/reports

test-threads:
	$(Q)$(MAKE) BUILD=build/tsan SANITIZE=thread build/tsan/tests/unit/test_staging
	$(Q)setarch -R build/tsan/tests/unit/test_staging
