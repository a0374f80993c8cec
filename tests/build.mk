# A C test is tests/*/**/NAME_test.c. It links the library and the helpers in tests/support/.

C_TESTS := $(patsubst %.c,$(OUT)/%,$(sort $(shell find tests -name '*_test.c')))
TEST_SUPPORT := $(OUT)/libsupport.a

$(TEST_SUPPORT): $(call objects,$(wildcard tests/support/*.c))
	@rm -f $@
	@$(AR) qcs $@ $^

$(OUT)/tests/%_test: $(OUT)/obj/tests/%_test.o $(TEST_SUPPORT) $(LIBRARY)
	@mkdir -p $(@D)
	@$(LINK) -lcmocka

# A make in another MODE, on every CPU unless the caller chose a number of jobs.
JOBS ?= $(shell nproc)
SUBMAKE = $(MAKE) --no-print-directory --output-sync=target \
	$(if $(filter -j%,$(MAKEFLAGS)),,--jobs=$(JOBS))

# Most end-to-end tests wait more than they compute.
PYTEST_JOBS ?= $(shell echo $$(($(JOBS) > 4 ? 8 : 2 * $(JOBS))))
PYTEST = /usr/bin/python3 -B -m pytest --quiet --numprocesses=$(PYTEST_JOBS) $(PYTEST_FLAGS)
THREADED_TESTS = $(shell grep -rl --include='*_test.c' -e pthread_create -e uv_thread_create tests)

# Packages come first and the build is a second make, since a make asks pkg-config as it starts.
.PHONY: test test-c test-threads
test:
	@scripts/install-packages build test
	@+$(SUBMAKE) MODE=asan --keep-going all test-c replay-seeds
	@SLUICE_BUILD=build/asan $(PYTEST)

# GCC 12's ThreadSanitizer cannot start under the wider address randomisation of newer kernels.
test-threads:
	@scripts/install-packages build test
	@+setarch -R $(SUBMAKE) MODE=tsan --keep-going all $(THREADED_TESTS:%.c=run/%)
	@SLUICE_BUILD=build/tsan setarch -R $(PYTEST) -m threads

test-c: $(C_TESTS:$(OUT)/%=run/%)

run/%_test: $(OUT)/%_test
	@scripts/run-c-test $<
