# Needs only make and Python 3.11 or later. Each target sets up what it needs in .venv.

PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --constraint constraints.txt
PIN := $(BIN)/uv pip compile pyproject.toml --python $(BIN)/python --upgrade --quiet --no-header --no-annotate

.PHONY: demo test test-flower lint kafka constraints

demo: .venv/product
	$(BIN)/soc-triage demo $(ARGS)

# A process for each core. A file's tests stay together and in order, since they share fixtures.
# Each process computes in one thread, or their thread pools would spin on each other's cores.
test: .venv/dev
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 \
		--dist loadfile --no-loadscope-reorder $(ARGS)

# Flower holds FastAPI back, so it gets an environment of its own.
test-flower: | $(BIN)/uv
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python .venv-flower
	$(BIN)/uv pip install --quiet --compile-bytecode --python .venv-flower \
		--constraint constraints-flower.txt --editable '.[flower]' pytest
	.venv-flower/bin/pytest tests/system/test_flower.py

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# A broker on 127.0.0.1:9092 to try things against. Needs Java 17 and Maven.
kafka: .venv/product
	$(BIN)/python -m tests.servers.kafka

# Pin the newest versions that pyproject.toml allows.
constraints: $(BIN)/uv
	$(PIN) --extra dev --output-file constraints.txt
	$(PIN) --extra flower --output-file constraints-flower.txt

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv

.venv/product: pyproject.toml constraints.txt | $(BIN)/uv
	@echo "Installing soc-triage into .venv. PyTorch is large, so the first run takes a while."
	$(INSTALL) --editable .
	@touch $@

.venv/dev: pyproject.toml constraints.txt | $(BIN)/uv
	@echo "Installing soc-triage and its test tools into .venv."
	$(INSTALL) --editable '.[dev]'
	@touch $@
