PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: run test lint stack servers chaos bench

# Scan the bundled sample. Needs no servers.
run: $(VENV)/.installed
	@$(BIN)/streamtfidf scan --report --stories streamtfidf/sample.jsonl

# Many tests wait for a server's timeout, so three files run at once.
test: $(VENV)/.installed-dev
	$(BIN)/python -m pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Kafka, Redis and a worker on loopback, until Ctrl-C.
stack: $(VENV)/.installed-servers
	@$(BIN)/python -m servers.stack $(ARGS)

# Only Kafka and Redis, for a worker of your own.
servers: $(VENV)/.installed-servers
	@$(BIN)/python -m servers.stack --bare

chaos: $(VENV)/.installed-dev
	$(BIN)/python -m tests.chaos $(ARGS)

bench: $(VENV)/.installed-servers $(VENV)/.installed-bench
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

$(VENV)/.installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[$*]'
	@touch $@ $(VENV)/.installed
