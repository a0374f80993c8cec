# A BPF program, NAME.bpf.c, becomes a skeleton header that embeds it. Every MODE shares them.

BPF_CLANG ?= clang
BPFTOOL ?= $(firstword $(shell command -v bpftool) /usr/sbin/bpftool)

# Version 3 of the instruction set has compare-and-swap.
BPF_FLAGS = -target bpf -mcpu=v3 -std=gnu11 -O2 -g -Wall -Wextra -Iinclude \
	-idirafter /usr/include/$(shell $(CC) -print-multiarch)
FILTER_SKELETON := build/generated/filter.skel.h

build/bpf/%.bpf.o: %.bpf.c $(wildcard bpf/*.h include/*.h)
	@mkdir -p $(@D)
	@echo "bpf $<"
	@$(BPF_CLANG) $(BPF_FLAGS) -c -o $@.full $<
	@$(BPFTOOL) gen object $@ $@.full

$(FILTER_SKELETON): build/bpf/bpf/filter.bpf.o
	@mkdir -p $(@D)
	@$(BPFTOOL) gen skeleton $< name filter_bpf > $@

$(call objects,daemon/kernel/program.c): $(FILTER_SKELETON)
