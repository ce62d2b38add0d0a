# ONNX Runtime and h5py have no build for a later Python than that of .python-version.
PYTHON ?= $(shell version=python$$(cat .python-version); $$version -V >/dev/null 2>&1 && echo $$version || echo python3)
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install
# Most of the libraries' modules are never imported. Python compiles the others when they are, if it may keep them.
export PIP_COMPILE := $(if $(PYTHONDONTWRITEBYTECODE),true,false)

.PHONY: install demo test test-gpu

install: .venv/installed

# mmaction2 goes in first, alone, since its decord has no wheel for Arm.
# It brings an OpenCV that needs libGL. The headless build goes in last, over it.
# yapf writes a cache at its first import, which a process that starts beside it would read half written.
.venv/installed: pyproject.toml setup.py
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	tools/install_cpu_torch.sh $(BIN)/python
	$(INSTALL) --no-deps mmaction2==1.2.0
	$(INSTALL) -e ".[mmaction2,dev]"
	$(INSTALL) --force-reinstall --no-deps opencv-contrib-python-headless
	$(BIN)/python -c "import yapf"
	touch $@

demo: install
	$(BIN)/ocp demo

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

# Checks every GPU path, then times it. Without a GPU it fails.
DEVICE ?= cuda
test-gpu: install
	OCP_TEST_DEVICE=$(DEVICE) $(BIN)/pytest tests/devices/check_*.py
	$(BIN)/pytest tests/pooling
	$(BIN)/python benchmarks/devices.py --device $(DEVICE)
	$(if $(findstring cuda,$(DEVICE)),$(BIN)/python benchmarks/pooling.py --device $(DEVICE))
