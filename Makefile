# Each target installs what it needs into $(VENV), with the CUDA extra that fits the driver.
PYTHON ?= python3
VENV ?= .venv

# CUDA 13 needs driver 580 and compute capability 7.5; CUDA 12 needs driver 525.
# Set CUDA to cuda12, cuda13 or nothing to choose for yourself.
CUDA ?= $(shell nvidia-smi --query-gpu=driver_version,compute_cap --format=csv,noheader 2>/dev/null \
	| awk -F, 'NR == 1 { if (int($$1) >= 580 && $$2 + 0 >= 7.5) print "cuda13"; \
		else if (int($$1) >= 525) print "cuda12" }')
CUDA := $(CUDA)

BIN := $(VENV)/bin
comma := ,

.PHONY: demo test test-long sanitize lint benchmark clean

demo: $(VENV)/installed-demo
	$(BIN)/python -m benchmarks.demo $(ARGS)

test: $(VENV)/installed-test
	$(BIN)/gpuframe warm-up
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 8 --dist loadfile $(ARGS)

test-long: $(VENV)/installed-test
	$(BIN)/gpuframe warm-up
	$(BIN)/python -m pytest -m long $(ARGS)

# Needs a GPU, and compute-sanitizer from the CUDA toolkit.
sanitize: $(VENV)/installed-test
	GPUFRAME_TARGET=cuda $(BIN)/gpuframe warm-up
	for tier in interpreted compiled; do for tool in memcheck racecheck synccheck; do \
		GPUFRAME_TARGET=cuda GPUFRAME_TIER=$$tier compute-sanitizer --tool $$tool \
			--error-exitcode 1 $(BIN)/python -m tests.launch_all || exit; \
	done; done

lint: $(VENV)/installed-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: $(VENV)/installed-test
	$(BIN)/python -m benchmarks $(ARGS)

clean:
	rm -rf $(VENV) build gpuframe.egg-info .import_linter_cache .mypy_cache .pytest_cache .ruff_cache

$(VENV)/installed-%: pyproject.toml $(VENV)/for-$(or $(CUDA),cpu)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check \
		--editable ".[$*$(if $(CUDA),$(comma)$(CUDA))]"
	@touch $@

# The two CuPy builds must not share an environment, so another extra starts it afresh.
$(VENV)/for-$(or $(CUDA),cpu):
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or \
		sys.exit("gpuframe needs Python 3.11 or later. Name one: make PYTHON=python3.12 ...")'
	$(PYTHON) -m venv $(if $(wildcard $(VENV)/for-*),--clear) $(VENV)
	@touch $@
