bench-programs: $(OUT)/bench/record

$(OUT)/bench/record: $(call objects,tests/bench/monitor/record.c tests/support/verdicts.c) $(LIBRARY)
	@mkdir -p $(@D)
	@$(LINK)
