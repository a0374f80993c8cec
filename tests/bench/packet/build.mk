# The packet rows' BPF programs, embedded in the program that times them.

build/generated/contenders.skel.h: build/bpf/tests/bench/packet/contenders.bpf.o
	@mkdir -p $(@D)
	@$(BPFTOOL) gen skeleton $< name contenders_bpf > $@

$(call objects,tests/bench/packet/packet_cost.c): build/generated/contenders.skel.h

$(OUT)/bench/packet_cost: $(call objects,tests/bench/packet/packet_cost.c tests/support/packet.c) \
		$(LIBRARY)
	@mkdir -p $(@D)
	@$(LINK)

$(OUT)/bench/bare_pass.o: build/bpf/tests/bench/packet/bare_pass.bpf.o
	@install -D -m 644 $< $@

bench-programs: $(OUT)/bench/packet_cost $(OUT)/bench/bare_pass.o
