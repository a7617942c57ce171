PYTHON ?= python3
BIN := .venv/bin
# An editable install compiles nothing. Where Python may not cache bytecode, every process would.
COMPILE := $(BIN)/python -m compileall -q \
	rhapsode service tasks books models migrations store configs rhapsode_schema

# Test servers installed by `make servers` come before the system's. conda-forge has no PgBouncer,
# so its tests need the system's package, which .ci/run installs.
export PATH := $(CURDIR)/.servers/bin:$(PATH)

.PHONY: demo test quick lint servers

demo: .venv/.base
	@$(COMPILE)
	$(BIN)/rhapsode render examples/the-night-ferry.csv -o out/demo \
		--cast Narrator=en_US-ljspeech-medium \
		--cast Ferryman=en_US-john-medium \
		--cast Traveller=en_GB-cori-high

test: lint servers
	$(COMPILE) tests/support
	$(BIN)/pytest -n 2 --dist worksteal

quick: .venv/.dev
	$(BIN)/pytest -q -n 2 --dist worksteal -m "not (database or servers or weights or processes)"

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

servers:
	@if [ -e .servers/.installed ]; then :; \
	elif command -v micromamba >/dev/null; then \
		micromamba create -y -q -p $(CURDIR)/.servers --override-channels -c conda-forge \
			redis-server postgresql seaweedfs docker-compose rclone sqlite && touch .servers/.installed; \
	else echo "No micromamba: tests that need a server which is not on PATH will be skipped."; fi

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
		"Rhapsode needs Python 3.11 or newer. Name one, as in: make demo PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml | $(BIN)/pip
	@echo "Installing Rhapsode into .venv"
	$(BIN)/pip install -q -e .
	@touch $@

.venv/.dev: pyproject.toml | $(BIN)/pip
	@echo "Installing Rhapsode, torch and the test tools into .venv (several GB)"
	$(BIN)/pip install -q -e '.[torch,dev]'
	$(BIN)/pip install -q --no-deps omnivoice==0.2.1 voxcpm==2.0.3
	$(BIN)/pip download -q --no-deps --ignore-requires-python -d .venv/wheels vllm-omni==0.30.0
	@touch $@ .venv/.base
