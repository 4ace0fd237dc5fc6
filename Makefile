PYTHON ?= python3
BIN := .venv/bin
INSTALL ?= $(BIN)/pip install
export MLFLOW_DISABLE_TELEMETRY := true
export RAY_USAGE_STATS_ENABLED := 0

.PHONY: install eval test lint head mlflow

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt torch $(INSTALLER)
	$(INSTALL) --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

# The main job, on a Ray of its own or on the cluster that is up. More arguments: make eval ARGS='--limit 20'
eval: install
	$(BIN)/python jobs/eval_all.py $(ARGS)

test: install
	$(BIN)/python -m pytest --numprocesses 2 --dist loadgroup --no-loadscope-reorder $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# A Ray head on loopback for `ray job submit`. Ctrl-C ends it.
head: install
	exec $(BIN)/python -m inside_ray.pipeline.head $(ARGS)

mlflow: install
	PATH="$(CURDIR)/$(BIN):$$PATH" exec mlflow/serve.sh $(ARGS)
