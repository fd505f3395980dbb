# Needs only Python 3.11 or later, make and git.
PYTHON ?= python3
UV := .tools/bin/uv
export PATH := $(CURDIR)/.venv/bin:$(PATH)
DATA = $(or $(RETISCREEN_TEST_DATA),$(error set RETISCREEN_TEST_DATA: see docs/development.md))

.PHONY: install demo quick test drills lint peers bench gpu

install: $(UV)
	$(UV) sync --frozen --all-extras --compile-bytecode --quiet --python .tools/bin/python

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet uv

demo: install
	.venv/bin/retiscreen demo

# The tests that need no server and no trained demo.
quick: install
	.venv/bin/pytest -m "not slow and not drill"

test: install
	.venv/bin/pytest

# Schedules, work pools, kills, torchrun, Kubeflow and Kubernetes.
drills: install
	.venv/bin/pytest -m drill

lint: install
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/lint-imports

# Tools that benchmarks compare against. They stay apart: fundusprep finds no disc under OpenCV 5.
peers: install
	$(UV) pip install --quiet --compile-bytecode --target .tools/peers retinalysis-fundusprep
	$(UV) pip install --quiet --compile-bytecode --target .tools/peers --no-deps grad-cam ttach

# WORKSPACE is one of the cpu profile that has been run.
bench: peers
	python -m benchmarks.training --profile cpu --device cpu --steps 8
	python -m benchmarks.commands $(or $(WORKSPACE),$(error set WORKSPACE)) $(DATA)/kaggle
	python -m benchmarks.export
	python -m benchmarks.crop $(DATA)/kaggle --repeats 3
	python -m benchmarks.oct_dense

# The CUDA tests, the training benchmarks, then the default profile on real photographs. It uses the active Python.
gpu:
	python -m pytest tests/training -k cuda
	python -m benchmarks.training --profile default
	python -m benchmarks.training --profile paper
	test -d gpu-run || python -m retiscreen_cli init gpu-run --labels $(DATA)/graded/labels.csv --lesions $(DATA)/lesions
	python -m retiscreen_cli run --workspace gpu-run $(GPU_SETTINGS)
