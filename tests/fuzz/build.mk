# A fuzz target is tests/fuzz/NAME_fuzz.c, with seeds in corpus/NAME/ and perhaps a NAME.dict.
# `make fuzz [TARGET=NAME] [SECONDS=60]` runs libFuzzer, and keeps what it finds in build/fuzz/.
# In the other modes a target is linked to replay.c, which is how `make test` runs the seeds.

FUZZ_NAMES := $(patsubst tests/fuzz/%_fuzz.c,%,$(sort $(wildcard tests/fuzz/*_fuzz.c)))
FUZZ_MAIN := $(if $(filter fuzz,$(MODE)),,$(OUT)/obj/tests/fuzz/replay.o)
FUZZ_SECONDS := $(if $(filter command line,$(origin SECONDS)),$(SECONDS),60)

$(OUT)/tests/fuzz/%_fuzz: $(OUT)/obj/tests/fuzz/%_fuzz.o $(FUZZ_MAIN) $(TEST_SUPPORT) $(LIBRARY)
	@mkdir -p $(@D)
	@$(LINK) -lcmocka $(if $(FUZZ_MAIN),,-fsanitize=fuzzer)

.PHONY: fuzz replay-seeds
fuzz:
	@scripts/install-packages build fuzz
	@+$(SUBMAKE) --output-sync=none MODE=fuzz $(addprefix fuzz/,$(or $(TARGET),$(FUZZ_NAMES)))

fuzz/%: $(OUT)/tests/fuzz/%_fuzz
	@mkdir -p $(OUT)/corpus/$* $(OUT)/faults
	$< -max_total_time=$(FUZZ_SECONDS) -timeout=10 -verbosity=0 -print_final_stats=1 \
		-artifact_prefix=$(OUT)/faults/$*- $(addprefix -dict=,$(wildcard tests/fuzz/$*.dict)) \
		$(OUT)/corpus/$* tests/fuzz/corpus/$*

replay-seeds: $(addprefix replay/,$(FUZZ_NAMES))

replay/%: $(OUT)/tests/fuzz/%_fuzz
	@scripts/run-c-test $< $(wildcard tests/fuzz/corpus/$*/*)
