#!/usr/bin/env bash
# Serves the default store, runs/mlflow.db under the current folder, at http://127.0.0.1:5000.
# More options go to `mlflow server`, such as --port 5001.
set -euo pipefail
export MLFLOW_DISABLE_TELEMETRY=true
mkdir -p runs
exec mlflow server --host 127.0.0.1 --workers 1 \
    --backend-store-uri "sqlite:///$PWD/runs/mlflow.db" --artifacts-destination "$PWD/runs/mlartifacts" "$@"
