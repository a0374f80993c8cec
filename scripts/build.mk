# `make run [PORT=8080]` starts a demonstration.

.PHONY: run
run:
	@scripts/install-packages build run
	@+$(SUBMAKE) MODE=release all
	@SLUICE_BUILD=build PYTHONPATH=tests exec /usr/bin/python3 -B scripts/demo.py $(PORT)

# `make lint` checks the tree, and `make lint FILES="a.c daemon/net"` only those.
# Each file has a stamp, so a second run checks only what changed.

.PHONY: lint lint-files
lint:
	@scripts/install-packages build lint
	@+$(SUBMAKE) MODE=asan --keep-going lint-files
	@echo "lint: clean"

ifneq ($(filter lint-files,$(MAKECMDGOALS)),)
FILES ?= .ci bpf daemon examples include packaging scripts tests
LINTED := $(sort $(shell find $(patsubst $(CURDIR)/%,%,$(abspath $(FILES))) \
	\( -name __pycache__ -o -name corpus -o -name state \) -prune -o -type f -print))
$(if $(filter 0,$(.SHELLSTATUS)),,$(error FILES names something that is not there))
with_first_line = $(shell awk 'FNR == 1 && /$(1)/ { print FILENAME } { nextfile }' $(LINTED))
SHELL_FILES := $(sort $(filter %.sh,$(LINTED)) $(call with_first_line,^#!.*sh$$))
PYTHON_FILES := $(sort $(filter %.py,$(LINTED)) $(call with_first_line,^#!.*python))
TYPED_FILES := $(foreach file,$(PYTHON_FILES),$(if $(filter test_%,$(notdir $(file))),,$(file)))
BPF_FILES := $(filter bpf/%.c %.bpf.c,$(LINTED))
stamps = $(patsubst %,build/lint/%.$(1),$(2))

# The analyser's default of 225,000 steps a function would take most of the time that CI has.
TIDY_FLAGS := -Wno-unknown-warning-option -Xclang -analyzer-config -Xclang max-nodes=12000
tidy = clang-tidy --quiet $< -- $(1) $(TIDY_FLAGS) >$@.log 2>&1 || { cat $@.log; exit 1; }

.PHONY: lint-layers lint-python
lint-files: lint-layers $(if $(PYTHON_FILES),lint-python) \
	$(call stamps,format,$(filter %.c %.h,$(LINTED))) $(call stamps,shell,$(SHELL_FILES)) \
	$(call stamps,bpf,$(BPF_FILES)) \
	$(call stamps,tidy,$(filter-out $(BPF_FILES),$(filter %.c,$(LINTED))))

lint-layers:
	@scripts/check-includes $(filter %.c %.h,$(LINTED))

lint-python:
	@black --quiet --diff --check $(PYTHON_FILES)
	@flake8 $(PYTHON_FILES)
	@$(if $(TYPED_FILES),mypy --no-error-summary $(TYPED_FILES))

build/lint/%.format: % .clang-format
	@mkdir -p $(@D)
	@clang-format --dry-run --Werror $<
	@touch $@

# The object is compiled with warnings as errors, and is rebuilt when any header it reads changes.
build/lint/%.c.tidy: %.c $(OUT)/obj/%.o .clang-tidy
	@mkdir -p $(@D)
	@echo "tidy $<"
	@$(call tidy,$(SOURCE_FLAGS) $(WARNINGS))
	@touch $@

build/lint/%.bpf: % $(wildcard bpf/*.h include/*.h include/*/*.h) .clang-tidy
	@mkdir -p $(@D)
	@echo "tidy $<"
	@$(call tidy,$(BPF_FLAGS) -Ibpf)
	@touch $@

build/lint/%.shell: %
	@mkdir -p $(@D)
	@shellcheck --external-sources $<
	@touch $@
endif

include packaging/build.mk
