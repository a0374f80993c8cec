# `make install [PREFIX=/usr/local] [DESTDIR=]`, `make deb`, and `make check-fresh [ROOT=FOLDER]`.

PREFIX ?= /usr/local
SYSCONFDIR ?= /etc
UNITDIR ?= $(PREFIX)/lib/systemd/system
ZSHDIR ?= $(PREFIX)/share/zsh/site-functions
SHARE = $(DESTDIR)$(PREFIX)/share

# Writes the output of a command to a file that everyone may read.
install_output = install -D -m 644 /dev/null "$(2)" && $(1) >"$(2)"
with_paths = sed -e 's|@PREFIX@|$(PREFIX)|g; s|@SYSCONFDIR@|$(SYSCONFDIR)|g; s|@VERSION@|$(VERSION)|g'

.PHONY: install deb check-fresh
install: all
	install -D -m 755 -t "$(DESTDIR)$(PREFIX)/sbin" $(OUT)/sluiced
	install -D -m 755 -t "$(DESTDIR)$(PREFIX)/bin" $(OUT)/sluicectl
	$(call install_output,$(with_paths) packaging/sluice.service,$(DESTDIR)$(UNITDIR)/sluice.service)
	$(call install_output,$(with_paths) packaging/sluiced.8,$(SHARE)/man/man8/sluiced.8)
	$(call install_output,$(OUT)/sluicectl manual,$(SHARE)/man/man1/sluicectl.1)
	$(call install_output,$(OUT)/sluicectl completion bash,$(SHARE)/bash-completion/completions/sluicectl)
	$(call install_output,$(OUT)/sluicectl completion zsh,$(DESTDIR)$(ZSHDIR)/_sluicectl)
	$(call install_output,$(OUT)/sluicectl completion fish,$(SHARE)/fish/vendor_completions.d/sluicectl.fish)
	find $(wildcard README.md CHANGELOG.md) LICENSE docs examples \
		\( -name state -o -name __pycache__ \) -prune -o -type f -print | \
		xargs -I {} install -D -m 644 {} "$(SHARE)/doc/sluice/{}"
	test -e "$(DESTDIR)$(SYSCONFDIR)/sluice/sluice.json" || \
		install -D -m 640 -t "$(DESTDIR)$(SYSCONFDIR)/sluice" packaging/sluice.json

deb:
	@scripts/install-packages build deb
	@rm -rf build/deb
	@+$(SUBMAKE) --silent MODE=release install DESTDIR=build/deb/debian/sluice PREFIX=/usr \
		SYSCONFDIR=/etc UNITDIR=/lib/systemd/system ZSHDIR=/usr/share/zsh/vendor-completions
	@packaging/build-deb $(VERSION)

check-fresh:
	@scripts/install-packages fresh
	@scripts/check-fresh $(or $(ROOT),build/fresh) $(STEPS)
