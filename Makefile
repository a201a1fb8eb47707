PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)
export DO_NOT_TRACK := 1
# Or every process that a test or a benchmark starts would compile trueup anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: setup demo test snapshots test-services lint bench lock

setup: .venv/.ready

.venv/.ready: requirements.lock pyproject.toml
	test -x $(BIN)/uv || { $(PYTHON) -m venv .venv && $(BIN)/python -m pip install --quiet uv; }
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode -r requirements.lock -e .
	touch $@

demo: setup
	$(BIN)/trueup demo

test: setup
	$(BIN)/pytest -n auto --dist loadgroup -m "not service" --durations=10

snapshots: setup
	rm -f tests/snapshots/*/*.sql
	UPDATE_SNAPSHOTS=1 $(BIN)/pytest -q tests/snapshots tests/cli/test_docs.py

test-services: setup
	bash tests/services/run $(ONLY)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# SODA: Soda Core's program. ELEMENTARY: the folder of Elementary's dbt package.
# SERIES: a folder of real series. PROJECTS: built dbt projects, each FOLDER or FOLDER@AS_OF.
# REVIEWED: dbt projects as benchmarks/review.py describes them. RECCE: Recce's program.
bench: setup
	$(BIN)/python benchmarks/demo.py
	$(BIN)/python benchmarks/workspace.py
	$(BIN)/python benchmarks/lineage.py
	$(BIN)/python benchmarks/many_models.py
	$(BIN)/python benchmarks/remote.py
	$(BIN)/python benchmarks/remote.py --indexed
	$(BIN)/python benchmarks/privacy.py
	$(BIN)/python benchmarks/drift.py
	$(BIN)/python benchmarks/parity.py
	$(BIN)/python benchmarks/workers.py
	$(BIN)/python benchmarks/twins.py
	$(BIN)/python benchmarks/cost.py
	$(BIN)/python benchmarks/scan.py $(if $(SODA),--soda $(SODA))
	$(BIN)/python benchmarks/drill.py --seeds 1 $(PROJECTS)
	$(BIN)/python benchmarks/mutations.py $(if $(ELEMENTARY),--elementary $(ELEMENTARY)) $(PROJECTS)
	$(if $(REVIEWED),$(BIN)/python benchmarks/review.py --seed 1 --each 5 $(if $(RECCE),--recce $(RECCE)) $(REVIEWED),@echo "Reviews need REVIEWED=FOLDER.")
	$(if $(SERIES),$(BIN)/python benchmarks/baselines.py $(SERIES),@echo "Baselines need SERIES=FOLDER.")

# UPGRADE=1 moves every package to what a fresh install gets.
lock:
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		$(if $(UPGRADE),--upgrade) --all-extras --group dev pyproject.toml -o requirements.lock
