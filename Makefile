PYTHON ?= python3
PROFILE ?= quick
BIN := .venv/bin
READY := .venv/.installed

.PHONY: figures test lab bench lint

figures: $(READY)
	$(BIN)/python run_all.py --profile $(PROFILE)

test: $(READY)
	$(BIN)/python -m pytest -n auto --maxprocesses 4

lab: $(READY)
	$(BIN)/python -m jupyterlab notebooks

bench: $(READY)
	TQDM_DISABLE=1 $(BIN)/python benchmarks/attack_speed.py
	TQDM_DISABLE=1 $(BIN)/python benchmarks/training_speed.py
	TQDM_DISABLE=1 $(BIN)/python benchmarks/adaptive_speed.py
	TQDM_DISABLE=1 $(BIN)/python benchmarks/fewshot_speed.py

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# DeepRobust would pull in torchvision, which it does not need here and which breaks beside CPU torch.
$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".[deeprobust,dev]"
	$(BIN)/python -m pip install --quiet -c constraints.txt --no-deps deeprobust
	touch $@
