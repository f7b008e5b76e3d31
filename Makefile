# `make demo` and `make test` set up all that they need. PROFILE=dev builds quickly and runs slowly.
PROFILE ?= release
PREFIX ?= /usr/local

CARGO_TARGET_DIR ?= target
BUILT := $(CARGO_TARGET_DIR)/$(if $(filter dev,$(PROFILE)),debug,$(PROFILE))
MODULE := lib/lua/5.1/rcutorch.so
RCUTORCH := build/bin/rcutorch
ROCKSPEC := rcutorch-scm-1.rockspec
LUALS_VERSION := 3.17.1
LUALS_TREE := build/luals/$(LUALS_VERSION)
LUALS ?= $(LUALS_TREE)/bin/lua-language-server

.PHONY: build demo typecheck test test-large test-setup gpu-setup reference bench install rock clean

# Lays build/ out as an installed tree.
build:
	@tools/need cargo cc
	cargo build --workspace --locked --profile $(PROFILE)
	@install -D $(BUILT)/librcutorch.so build/$(MODULE)
	@install -D $(BUILT)/rcutorch $(RCUTORCH)
	@ln -sf rcutorch build/bin/th

# NVIDIA's libraries are fetched only where there is a card to use them.
gpu-setup: build
	@if ! $(RCUTORCH) doctor >build/doctor.txt 2>&1 && grep -q '^card 1 ' build/doctor.txt; then \
		tools/need pip && $(RCUTORCH) fetch-cuda && $(RCUTORCH) doctor; \
	fi

demo: gpu-setup
	$(RCUTORCH) examples/demo.lua

# The linters of Python, and the NumPy that the specs share tensors with.
build/python: .ci/requirements.txt
	@tools/need venv
	python3 -m venv $@
	$@/bin/pip install --quiet --disable-pip-version-check --requirement $< || { rm -r $@; false; }
	@touch $@

test-setup: gpu-setup build/python
	@tools/need luajit busted cmake git libluajit luarocks pip pkg-config
	$(RCUTORCH) fetch-cuda nvrtc

test: test-setup
	cargo test --workspace --locked
	LUA_CPATH="$(CURDIR)/build/lib/lua/5.1/?.so;$${LUA_CPATH:-;}" luajit spec/run.lua $(BUSTED)

# Tensors past 2^31 elements.
test-large: test-setup
	LUA_CPATH="$(CURDIR)/build/lib/lua/5.1/?.so;$${LUA_CPATH:-;}" luajit spec/run.lua --run large $(BUSTED)

# The Lua source against its annotations and types/. The specs are left alone.
typecheck: $(LUALS)
	$(LUALS) --check . --checklevel Warning --logpath build/luals/log --metapath build/luals/meta

$(LUALS):
	@tools/need micromamba
	micromamba create --yes --quiet --prefix $(CURDIR)/$(LUALS_TREE) --override-channels --channel conda-forge \
		lua-language-server=$(LUALS_VERSION)

# docs/api.md, docs/layers.md and types/.
reference: build
	$(RCUTORCH) tools/reference.lua

# Needs a GPU, and Python with PyTorch. Writes build/bench/*.tsv, and the tables and charts of docs/performance.md.
bench: gpu-setup
	bench/run $(RCUTORCH) build/bench
	python3 bench/report.py build/bench

install: build
	install -D build/$(MODULE) "$(PREFIX)/$(MODULE)"
	install -D $(RCUTORCH) "$(PREFIX)/bin/rcutorch"
	ln -sf rcutorch "$(PREFIX)/bin/th"

# A source rock of the last commit.
rock:
	@tools/need luarocks
	@mkdir -p build
	sed 's|^   url = .*|   url = [[git+file://$(CURDIR)]],|' rockspec/$(ROCKSPEC) >build/$(ROCKSPEC)
	cd build && luarocks --lua-version 5.1 pack $(ROCKSPEC)

clean:
	cargo clean
	rm -rf build
