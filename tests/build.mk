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
