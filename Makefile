export LTOD_TOOLCHAIN ?= $(CURDIR)/.toolchain

# The toolchain's own Rust steps in where the machine has none, or one that is too old.
RUST_IS_RECENT := $(shell rustc --version 2>/dev/null | awk -F. '$$2 >= 95')
RUST := $(if $(RUST_IS_RECENT),,PATH="$(LTOD_TOOLCHAIN)/rust/bin:$$PATH")
CARGO := $(RUST) cargo
BENCH := $(RUST) target/release/ltod-bench

.PHONY: build check lint setup setup-tests test test-portable macos demo bench farm fuzz package

build: setup
	$(CARGO) build --locked --release
	ln -sf ld64-ltod target/release/ld64.ltod
	ln -sf ld64-ltod target/release/ld.ltod

ifeq ($(shell uname),Darwin)
export LLVM_SYS_221_PREFIX ?= $(shell brew --prefix)/opt/llvm@22

setup:
	@deploy/macos/setup.sh

# The end-to-end tests need Linux's /proc and the loader, so Xcode's compilers take their place.
test: build
	$(CARGO) test --locked --workspace --exclude ltod-tests --exclude ltod-debuginfo --no-fail-fast
	deploy/macos/programs.sh target/release

demo: build
	@deploy/macos/demo.sh target/release
else
setup:
	@deploy/setup.sh

setup-tests:
	@deploy/setup.sh --for-tests

test: setup-tests
	$(CARGO) build --locked --workspace --all-targets
	$(CARGO) test --locked --workspace --no-fail-fast

demo: build
	@$(BENCH) demo
endif

# Needs neither the set-up of the end-to-end tests nor their time.
check: lint
	$(CARGO) test --locked --workspace --lib

lint:
	$(CARGO) fmt --all --check
	git grep -lzE '^#!/.*\b(ba)?sh$$' -- ':!*.rs' ':!*.md' | xargs -0 shellcheck
	$(CARGO) clippy --quiet --locked --workspace --all-targets -- -D warnings

# make test-portable TESTS='shim:: scheduling::'
test-portable: setup-tests
	$(RUST) deploy/test-portable.sh $(TESTS)

macos: setup
	deploy/macos/cross.sh

# make bench ONLY=cold,edit PROGRAMS=libgit2 RUNS=1
bench: setup-tests build
	@$(BENCH) run $(if $(ONLY),--only $(ONLY)) $(if $(PROGRAMS),--programs $(PROGRAMS)) $(if $(LEVELS),--levels $(LEVELS)) $(if $(RUNS),--runs $(RUNS))

farm: setup-tests build
	@deploy/farm/demo.sh

fuzz: setup
	$(RUST) fuzz/run.sh

package: build
	deploy/package.sh target/release target/package
