# Each target sets up what it needs in .venv.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile
PLUGINS := $(dir $(wildcard plugins/*/pyproject.toml))

.PHONY: demo workbench test lowest lint docs bench accuracy field text plugin_speed

demo: $(VENV)/.core
	$(BIN)/cbr demo

workbench: $(VENV)/.serve
	$(BIN)/cbr demo --serve

test: $(VENV)/.dev
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest -q -n auto --dist worksteal $(PYTEST_FLAGS)

# The tests again, with each dependency at the lowest version that a pyproject.toml allows.
LOWEST ?= .venv-lowest
lowest:
	mkdir -p $(LOWEST)
	grep -ohE '"[[:alnum:]_-]+(\[[a-z,]+\])?>=[0-9.]+' pyproject.toml plugins/*/pyproject.toml \
		| sed -E 's/"|\[.*\]//g; s/>=/==/' | sort -rV | awk -F== '!seen[$$1]++' > $(LOWEST)/pins.txt
	PIP_CONSTRAINT=$(abspath $(LOWEST))/pins.txt $(MAKE) test VENV=$(LOWEST)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.dev
	$(BIN)/python -m mkdocs build

accuracy: $(VENV)/.core
	for tables in twenty other letter; do $(BIN)/python benchmarks/accuracy.py --tables $$tables || exit; done
	$(BIN)/python benchmarks/regression.py

# These need the plugins.
text plugin_speed: $(VENV)/.dev
	$(BIN)/python benchmarks/$@.py

field: $(VENV)/.core
	$(PIP) catboost
	$(BIN)/python benchmarks/field.py
	$(BIN)/python benchmarks/trust.py

# The peers have an environment of their own, because cbrkit needs a newer Python than cbr does.
PYTHONS = $(PYTHON) python3.13 python3.14 $(wildcard $(HOME)/.pyenv/versions/3.1*/bin/python)
BENCH_PYTHON ?= $(shell for each in $(PYTHONS); do \
	$$each -c 'import sys; sys.exit(sys.version_info < (3, 13))' 2>/dev/null && echo $$each && break; done)
bench: .venv-bench/.peers
	.venv-bench/bin/python benchmarks/speed.py
	.venv-bench/bin/python benchmarks/kernels.py
	.venv-bench/bin/python benchmarks/serving.py

.venv-bench/.peers: pyproject.toml benchmarks/requirements.txt
	$(or $(BENCH_PYTHON),$(error The peers need Python 3.13 or later: set BENCH_PYTHON)) -m venv .venv-bench
	.venv-bench/bin/python -m pip install --quiet -e '.[onnx,plot,serve]' -r benchmarks/requirements.txt
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: pyproject.toml | $(BIN)/python
	$(PIP) -e .
	touch $@

$(VENV)/.serve: pyproject.toml | $(BIN)/python
	$(PIP) -e '.[serve]'
	touch $@ $(VENV)/.core

$(VENV)/.dev: pyproject.toml $(addsuffix pyproject.toml,$(PLUGINS)) | $(BIN)/python
	$(PIP) -e '.[dev]' $(addprefix -e ./,$(PLUGINS))
	touch $@ $(VENV)/.core $(VENV)/.serve
