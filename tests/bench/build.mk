# `make bench [ROWS="forward tls"] [QUICK=1]` measures the release build, into build/bench/.
# Each programs/NAME.c becomes build/bench/NAME. A folder with other needs has its own build.mk,
# which adds prerequisites to bench-programs.

.PHONY: bench bench-programs
bench:
	@scripts/install-packages build bench
	@+$(SUBMAKE) MODE=release all bench-programs
	@SLUICE_BUILD=build PYTHONPATH=tests /usr/bin/python3 -B -m bench $(if $(QUICK),--quick) $(ROWS)

bench-programs: $(patsubst tests/bench/programs/%.c,$(OUT)/bench/%,$(wildcard tests/bench/programs/*.c))

$(OUT)/bench/%: $(OUT)/obj/tests/bench/programs/%.o
	@mkdir -p $(@D)
	@$(LINK)

include $(wildcard tests/bench/*/build.mk)
