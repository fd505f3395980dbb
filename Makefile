# Needs only Python 3.11 or later, make and git.
PYTHON ?= python3
UV := .tools/bin/uv
export PATH := $(CURDIR)/.venv/bin:$(PATH)
DATA = $(or $(RETISCREEN_TEST_DATA),$(error set RETISCREEN_TEST_DATA: see docs/development.md))
# Most of the work is starting programs, which a second thread does not speed up.
IN_TWO_PROCESSES = OMP_NUM_THREADS=1 .venv/bin/pytest -n 2 --dist loadgroup --no-loadscope-reorder

.PHONY: install demo quick test drills lint lowest peers bench
.PHONY: gpu gpu-tests gpu-bench-default gpu-bench-paper gpu-bench-predict gpu-train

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
	$(IN_TWO_PROCESSES)

# Schedules, work pools, kills, torchrun, Kubeflow and Kubernetes.
drills: install
	$(IN_TWO_PROCESSES) -m drill

lint: install
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/lint-imports

# The quick tests, with the lowest version of each dependency that pyproject.toml allows. uv.lock is not touched.
LOWEST ?= .tools/lowest
lowest: $(UV)
	$(UV) venv --quiet --clear --python $(dir $(UV))python $(LOWEST)
	$(UV) pip install --quiet --python $(LOWEST) --resolution lowest-direct \
		--requirements pyproject.toml --all-extras --group dev --editable .
	$(LOWEST)/bin/pytest -m "not slow and not drill"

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

# All that needs a GPU. A part that fails does not stop the next. `make gpu -o install` uses the active Python.
gpu: install
	test -d gpu-run || python -m retiscreen_cli init gpu-run --labels $(DATA)/graded/labels.csv --lesions $(DATA)/lesions
	python -m retiscreen_cli doctor --workspace gpu-run
	$(MAKE) --keep-going gpu-tests gpu-bench-default gpu-bench-paper gpu-bench-predict gpu-train

gpu-tests:
	python -m pytest -k cuda

gpu-bench-default gpu-bench-paper:
	python -m benchmarks.training --profile $(@:gpu-bench-%=%)

gpu-bench-predict:
	python -m benchmarks.predict $(DATA)/kaggle

gpu-train:
	python -m retiscreen_cli run --workspace gpu-run $(GPU_SETTINGS)
