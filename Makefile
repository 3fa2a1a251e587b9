PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test quick lint bench

# Counts the words of Python's language reference, which comes with every Python.
demo: .venv/.base
	@$(BIN)/python -c 'from pydoc_data.topics import topics; print(*topics.values())' \
		| $(BIN)/mloop run examples/wordcount.py - -o .venv/demo --overwrite
	@echo; echo 'The commonest words:'; sort -k2,2nr .venv/demo/part-* | sed -n 1,15p

test: .venv/.test
	$(BIN)/python -m pytest -n 2 --dist loadgroup

quick: .venv/.test
	$(BIN)/python -m pytest -n 2 --dist loadgroup -m 'not (slow or hadoop or spark or hosts or sml or mpi or browser)'

lint: .venv/.test .venv/.lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

bench: .venv/.test
	$(BIN)/python -m bench $(ARGS)

.venv/.base: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable .
	$(BIN)/python -m compileall -q src
	@touch $@

.venv/.test .venv/.lint: .venv/.%: .venv/.base
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	@touch $@
