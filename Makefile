# Needs only Python 3.11 or later, make and git.
PYTHON ?= python3
UV := .tools/bin/uv
export PATH := $(CURDIR)/.venv/bin:$(PATH)
DATA = $(or $(RETISCREEN_TEST_DATA),$(error set RETISCREEN_TEST_DATA: see docs/development.md))

.PHONY: install demo test lint peers gpu

install: $(UV)
	$(UV) sync --frozen --all-extras --compile-bytecode --quiet --python .tools/bin/python

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet uv

demo: install
	.venv/bin/retiscreen demo

test: install
	.venv/bin/pytest

lint: install
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/lint-imports

# Tools that benchmarks compare against. They are kept out of the project's own environment.
peers: install
	$(UV) venv --quiet --allow-existing --python .tools/bin/python .tools/fundusprep
	$(UV) pip install --quiet --python .tools/fundusprep retinalysis-fundusprep
	$(UV) pip install --quiet --target .tools/gradcam --no-deps grad-cam ttach

# The CUDA tests, the training benchmark, then the default profile on real photographs. It uses the active Python.
gpu:
	python -m pytest tests/training -k cuda
	python -m benchmarks.training --device cuda
	test -d gpu-run || python -m retiscreen_cli init gpu-run --labels $(DATA)/graded/labels.csv --lesions $(DATA)/lesions
	python -m retiscreen_cli run --workspace gpu-run $(GPU_SETTINGS)
