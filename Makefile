# Each target sets up what it needs in .venv.
PYTHON ?= python3
BIN := .venv/bin
# Idle BLAS threads spin, and take the cores from the other workers.
export OPENBLAS_NUM_THREADS ?= 1
# With this set, each process that a test starts would compile SciPy anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-long test-lowest lint bench

demo: .venv/.product
	$(BIN)/monitor demo

# Two workers a core, since many tests wait for a server or a browser. They leave no core for
# polars' threads, which the other two targets keep.
test: .venv/.development
	POLARS_MAX_THREADS=1 $(BIN)/pytest -n $$((2 * $$(getconf _NPROCESSORS_ONLN))) --dist worksteal -m "not long"

test-long: .venv/.development
	$(BIN)/pytest -n auto --dist worksteal -m long

# The main job, on the lowest version that pyproject.toml allows of each library.
test-lowest: | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv/lowest
	$(BIN)/uv pip install --quiet --python .venv/lowest --resolution lowest-direct \
		--requirements pyproject.toml --extra excel --extra notify --extra sql --extra schema-registry
	$(BIN)/uv pip install --quiet --python .venv/lowest --editable . pytest pytest-xdist hypothesis \
		scikit-learn pandas psutil pymysql
	.venv/lowest/bin/pytest -n auto tests/end_to_end/test_serve.py tests/web/test_routes.py \
		tests/ingest/test_tools.py tests/outputs/test_prometheus.py tests/config/test_flags.py \
		tests/api/test_python_page.py tests/notify/test_channels.py tests/sql/test_report.py \
		tests/kafka/test_registry.py

lint: .venv/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.development
	$(BIN)/python -m benchmarks $(ONLY)

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

.venv/.product: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable .
	touch $@

.venv/.development: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable ".[dev]"
	touch $@ .venv/.product
