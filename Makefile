# Each target first installs the system packages that it needs and that are missing.

PREFIX ?= /usr/local
# Only bash expands the tilde in `make install PREFIX=~/.local`.
override PREFIX := $(patsubst ~/%,$(HOME)/%,$(PREFIX))
SYSTEM_PREFIX := $(filter /usr /usr/local,$(PREFIX))
BINDIR ?= $(PREFIX)/bin
DATADIR ?= $(PREFIX)/share
ZSHDIR ?= $(DATADIR)/zsh/site-functions
# Under a home folder, such as ~/.local, systemd looks in share and not in lib.
UNITDIR ?= $(PREFIX)/$(if $(SYSTEM_PREFIX),lib,share)/systemd/user

# More arguments for `swift build` and `swift test`, for `swift test` alone, and for the benchmark.
SWIFTFLAGS ?=
TESTFLAGS ?=
BENCHFLAGS ?=

# Without this, SwiftPM lets a target import a module that it has not declared.
CHECK_IMPORTS := --explicit-target-dependency-import-check error
BINARY := .build/release/p2pcp
STATIC := .build/static/p2pcp
AS_ROOT := $(if $(filter 0,$(shell id -u)),,sudo)

# The crash backtracer can hold a dying test for half a minute.
export SWIFT_BACKTRACE := enable=no

.PHONY: all static demo test compat lint tsan soak bench install uninstall deb clean
.NOTPARALLEL:

all: .build/release.stamp static

static: $(STATIC)

# The stamp spares `sudo make install` a build as root. It depends on the binary, so that one which was linked by a
# plain `swift build -c release` is replaced. The C++ runtime is linked in too, since to load it takes an eighth of the
# program's start.
.build/release.stamp: Makefile Package.swift $(shell find Sources) $(BINARY)
	@Tools/packages build
	@mkdir -p .build/runtime && ln -sf "$$(clang -print-file-name=libstdc++.a)" .build/runtime/
	swift build -c release --product p2pcp --static-swift-stdlib --disable-local-rpath $(CHECK_IMPORTS) \
	  -Xswiftc -L.build/runtime -Xswiftc -Xclang-linker -Xswiftc -static-libgcc \
	  -Xlinker --no-export-dynamic $(SWIFTFLAGS)
	@touch $@

$(BINARY): ;

# The link lets the program in the build folder find its helper as an installed one does.
$(STATIC): .build/release.stamp $(wildcard Tools/static/*)
	Tools/static/link .build/release $@
	@mkdir -p .build/release/../libexec/p2pcp && ln -sfr $@ .build/release/../libexec/p2pcp/p2pcp

demo: all
	@Tools/demo $(BINARY)

test:
	@Tools/packages build test
	swift test $(CHECK_IMPORTS) $(SWIFTFLAGS) $(TESTFLAGS)

# Checks the library's API against the release's, runs the two binaries against each other, and opens the samples in
# Fixtures/ of what each release has stored.
SAMPLE_TESTS := HomeTests|KeyFileTests|UnitTests.PairingTests|UnfinishedTests|WebFormatTests|FrameTests|RoomTests
compat:
	Tools/compat/run api $(SWIFTFLAGS)
	released=$$(Tools/compat/run binary) && \
	  P2PCP_RELEASED=$$released $(MAKE) test TESTFLAGS="--filter 'CompatibilityTests|$(SAMPLE_TESTS)' $(TESTFLAGS)"

lint:
	@Tools/packages lint
	@Tools/lint

tsan:
	@Tools/packages build test
	TSAN_OPTIONS=halt_on_error=1 swift test $(CHECK_IMPORTS) --sanitize thread --scratch-path .build/tsan $(SWIFTFLAGS) \
	  --filter '^CommandTests\.' $(TESTFLAGS)

# The simulation would take a core from the tests that assert times.
soak: all
	P2PCP_SOAK=1 P2PCP_BINARY="$(CURDIR)/$(BINARY)" $(MAKE) test
	P2PCP_SIMULATION=0+10000 $(MAKE) test TESTFLAGS="--filter SimulationTests $(TESTFLAGS)"
	Tools/fuzz/run 600
	$(MAKE) tsan

# sudo would reset PATH, where the benchmark looks for wdt.
bench: all
	@Tools/packages bench
	$(AS_ROOT) env PATH="$$PATH" python3 -B Tools/bench run --p2pcp $(BINARY) $(BENCHFLAGS)
	$(AS_ROOT) python3 -B Tools/bench get --p2pcp $(BINARY)
	$(AS_ROOT) python3 -B Tools/bench watch --p2pcp $(BINARY) --only saves --only large

PROGRAM = $(DESTDIR)$(BINDIR)/p2pcp
HELPER = $(DESTDIR)$(dir $(BINDIR:/=))libexec/p2pcp/p2pcp
MAN1 = $(DESTDIR)$(DATADIR)/man/man1/p2pcp.1
MAN7 = $(DESTDIR)$(DATADIR)/man/man7/p2pcp-protocol.7
BASH_COMPLETION = $(DESTDIR)$(DATADIR)/bash-completion/completions/p2pcp
ZSH_COMPLETION = $(DESTDIR)$(ZSHDIR)/_p2pcp
FISH_COMPLETION = $(DESTDIR)$(DATADIR)/fish/vendor_completions.d/p2pcp.fish
UNIT = $(DESTDIR)$(UNITDIR)/p2pcp.service
# The system services are installed only where systemd looks for one.
SYSTEM_UNIT = $(DESTDIR)$(PREFIX)/lib/systemd/system/p2pcp.service
RELAY_UNIT = $(DESTDIR)$(PREFIX)/lib/systemd/system/p2pcp-relay.service
SYSTEM_ACCOUNT = $(DESTDIR)$(PREFIX)/lib/sysusers.d/p2pcp.conf
SYSTEM_CONFIG = $(DESTDIR)/etc/p2pcp/config
DOCS = $(DESTDIR)$(DATADIR)/doc/p2pcp
INSTALLED = "$(PROGRAM)" "$(HELPER)" "$(MAN1)" "$(MAN7)" \
  "$(BASH_COMPLETION)" "$(ZSH_COMPLETION)" "$(FISH_COMPLETION)" "$(UNIT)" "$(SYSTEM_UNIT)" "$(RELAY_UNIT)" \
  "$(SYSTEM_ACCOUNT)"

# Writes what a command prints to a file, and fails if the command does.
generate = text=$$($(1)) && printf '%s\n' "$$text" | install -D -m 644 /dev/stdin "$(2)"

install: all
	install -D -s $(BINARY) "$(PROGRAM)"
	install -D $(STATIC) "$(HELPER)"
	install -D -m 644 man/p2pcp.1 "$(MAN1)"
	install -D -m 644 man/p2pcp-protocol.7 "$(MAN7)"
	$(call generate,$(BINARY) completions bash,$(BASH_COMPLETION))
	$(call generate,$(BINARY) completions zsh,$(ZSH_COMPLETION))
	$(call generate,$(BINARY) completions fish,$(FISH_COMPLETION))
	$(call generate,sed 's|@BINDIR@|$(BINDIR)|' Tools/packaging/user.service.in,$(UNIT))
ifneq ($(SYSTEM_PREFIX),)
	$(call generate,sed 's|@BINDIR@|$(BINDIR)|' Tools/packaging/system.service.in,$(SYSTEM_UNIT))
	$(call generate,sed 's|@BINDIR@|$(BINDIR)|' Tools/packaging/relay.service.in,$(RELAY_UNIT))
	install -D -m 644 Tools/packaging/sysusers.conf "$(SYSTEM_ACCOUNT)"
	test -e "$(SYSTEM_CONFIG)" || install -D -m 644 Tools/packaging/system.config "$(SYSTEM_CONFIG)"
endif
	install -D -m 644 -t "$(DOCS)" README.md CHANGELOG.md Tools/packaging/copyright
	install -D -m 644 -t "$(DOCS)/docs" docs/*

uninstall:
	rm -f $(INSTALLED)
	rm -rf "$(DOCS)"
# A config file that has been edited stays.
ifneq ($(SYSTEM_PREFIX),)
	@if cmp -s Tools/packaging/system.config "$(SYSTEM_CONFIG)"; then \
	  rm "$(SYSTEM_CONFIG)" && rmdir --ignore-fail-on-non-empty "$(DESTDIR)/etc/p2pcp"; \
	fi
endif
# Folders under the prefix that are now empty go too, unless they are the running system's.
ifeq ($(if $(DESTDIR),,$(SYSTEM_PREFIX)),)
	@for path in $(INSTALLED) "$(DOCS)"; do \
	  while path=$${path%/*}; [ "$${path#"$(DESTDIR)$(PREFIX)/"}" != "$$path" ] && rmdir "$$path" 2>/dev/null; \
	  do :; done; \
	done
endif

deb: all
	@Tools/packages deb
	+@Tools/packaging/build-deb

clean:
	rm -rf .build
