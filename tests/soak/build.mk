# `make soak [DURATION=180] [SEED=1] [KERNELS="6.1 6.12"] [KVM=1] [PLANT=NAME]` runs the release
# build in virtual machines, and reports into build/soak/. docs/soak.md says more.

KERNELS ?= 6.1 6.12
SOAK_IMAGES := $(KERNELS:%=build/kernels/%/initramfs)
SOAK_GUEST_PROGRAMS := $(OUT)/sluiced $(OUT)/sluicectl $(OUT)/soak/bpf_census
SOAK_FLAGS = $(if $(DURATION),--duration=$(DURATION)) $(if $(SEED),--seed=$(SEED)) \
	$(if $(KVM),--kvm) $(if $(PLANT),--plant=$(PLANT))

.PHONY: soak soak-short
soak-short: SOAK_FLAGS += --short
soak soak-short:
	@scripts/install-packages build soak
	@+$(SUBMAKE) MODE=release $(SOAK_IMAGES)
	@PYTHONPATH=tests /usr/bin/python3 -B -m soak $(SOAK_FLAGS) $(KERNELS)

build/kernels/%/vmlinuz:
	tests/soak/fetch-kernel $* $(@D)

build/kernels/%/initramfs: build/kernels/%/vmlinuz tests/soak/pack-initramfs \
		$(wildcard tests/soak/guest/*) $(SOAK_GUEST_PROGRAMS)
	@tests/soak/pack-initramfs $(@D)/modules $(SOAK_GUEST_PROGRAMS) >$@

$(OUT)/soak/bpf_census: $(OUT)/obj/tests/soak/bpf_census.o
	@mkdir -p $(@D)
	@$(LINK)
