# `make` builds both programs into build/. MODE=asan, tsan or fuzz builds into build/MODE.
# Each build.mk that is included below adds the targets of its own folder.

VERSION := 0.1.0
MODE ?= release
OUT := $(if $(filter release,$(MODE)),build,build/$(MODE))

LIBRARIES := libuv libbpf libcjson sqlite3 hiredis openssl libnghttp2 libsodium libcap liburing zlib
WARNINGS := -Wall -Wextra -Wconversion -Wshadow -Wformat=2 -Wstrict-prototypes \
	-Wmissing-prototypes -Wvla -Wundef -Wwrite-strings -Wimplicit-fallthrough

release_FLAGS := -O2 -flto=auto -fno-plt -D_FORTIFY_SOURCE=2 -fstack-protector-strong
asan_FLAGS := -Og -Werror -fsanitize=address,undefined -fno-sanitize-recover=all \
	-fno-omit-frame-pointer
tsan_FLAGS := -O1 -fsanitize=thread
fuzz_FLAGS := -O1 -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all
ifeq ($(MODE),fuzz)
CC := clang
endif

# Debian 12 has llhttp only as sources. Outside strict mode, version 8 accepts smuggled requests.
ifeq ($(shell pkg-config --exists libllhttp 2>/dev/null && echo found),found)
LIBRARIES += libllhttp
else
LLHTTP_FLAGS := -isystem /usr/share/include/llhttp -DLLHTTP_STRICT_MODE=1
LLHTTP_OBJECTS := $(patsubst %,$(OUT)/obj/llhttp/%.o,api http llhttp)
endif

SOURCE_FLAGS := -std=gnu11 -D_GNU_SOURCE -DSLUICE_VERSION='"$(VERSION)"' -Idaemon -Iinclude \
	-Itests -isystem build/generated $(LLHTTP_FLAGS) \
	$(patsubst -I%,-isystem %,$(shell pkg-config --cflags-only-I $(LIBRARIES) 2>/dev/null))
BUILD_FLAGS := -g -pthread $($(MODE)_FLAGS)
LINK_FLAGS := -Wl,--as-needed,-z,relro,-z,now $(shell pkg-config --libs $(LIBRARIES) 2>/dev/null) -lm

COMPILE = $(CC) $(SOURCE_FLAGS) $(WARNINGS) $(BUILD_FLAGS) $(CPPFLAGS) $(CFLAGS) -MD -MP -c -o $@ $<
LINK = $(CC) $(BUILD_FLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.o %.a,$^) $(LINK_FLAGS)
objects = $(patsubst %.c,$(OUT)/obj/%.o,$(1))

DAEMON_SOURCES := $(sort $(shell find daemon -name '*.c'))
LIBRARY := $(OUT)/libsluice.a

.PHONY: all clean
.SECONDARY:
.DELETE_ON_ERROR:
all: $(OUT)/sluiced $(OUT)/sluicectl

$(OUT)/sluiced: $(call objects,daemon/main/main.c) $(LIBRARY)
	$(LINK)

$(OUT)/sluicectl: $(call objects,daemon/cli/main.c) $(LIBRARY)
	$(LINK)

$(LIBRARY): $(call objects,$(filter-out %/main.c,$(DAEMON_SOURCES))) $(LLHTTP_OBJECTS)
	@rm -f $@
	@$(AR) qcs $@ $^

$(OUT)/obj/%.o: %.c
	@mkdir -p $(@D)
	@echo "cc $<"
	@$(COMPILE)

$(OUT)/obj/llhttp/%.o: /usr/share/llhttp/%.c
	@mkdir -p $(@D)
	$(CC) $(LLHTTP_FLAGS) $(BUILD_FLAGS) $(CFLAGS) -w -c -o $@ $<

clean:
	rm -rf build

include $(wildcard bpf/build.mk daemon/*/build.mk daemon/*/*/build.mk tests/build.mk tests/*/build.mk scripts/build.mk)
-include $(shell find $(OUT)/obj -name '*.d' 2>/dev/null)
