# Python 3.14 has every extra. Look for 3.15 outside this directory, where pyenv ignores .python-version.
LOCATE := -c 'import sys; print(sys.executable)' 2>/dev/null
PYTHON ?= $(shell python3.14 $(LOCATE) || (cd / && python3.15 $(LOCATE)) || echo python3)
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint docs bench

demo: $(VENV)/.installed-run
	$(BIN)/regretlab tournament --out demo --plot demo/leaderboard.png
	$(BIN)/regretlab report demo

# QuantEcon compiles on its first import, and numba's cache of it breaks if two workers do so at once.
test: $(VENV)/.installed-test
	$(BIN)/python -c "import quantecon"
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile -rfEs $(TESTS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: $(VENV)/.installed-docs
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env docs site

bench: $(VENV)/.installed-bench
	$(BIN)/python benchmarks/run.py

$(BIN)/pip:
	"$(PYTHON)" -m venv $(VENV)

# `run` is the package alone; any other name is one of its extras.
$(VENV)/.installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check -e ".$(filter-out [run],[$*])"
	@touch $@
