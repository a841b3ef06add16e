# Every target sets up what it needs. As root or with sudo, missing Debian packages are installed;
# PQIKE_INSTALL=0 only names them.
PYTHON ?= python3
PQIKE_INSTALL ?= 1
export PQIKE_INSTALL

BIN := .venv/bin
option = $(if $(2),$(1) '$(subst ','\'',$(2))')
COMMON = $(call option,-n,$(N)) $(call option,--seed,$(SEED)) $(call option,--out,$(OUT)) \
	$(call option,--runtime,$(RUNTIME))

# Compiles on all cores, and like pip passes over what it cannot compile. Left to Python, every
# start would compile anew wherever PYTHONDONTWRITEBYTECODE is set.
install = $(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable $(1) >&2 \
	&& { $(BIN)/python -m compileall -qq -j0 -x /tests/ .venv/lib pqike harness analysis || true; } >&2

.PHONY: bench paper setup test acceptance perf lint

bench: .venv/.ready
	@$(BIN)/pqike bench $(call option,--profile,$(PROFILE)) \
		$(foreach suite,$(SUITES),$(call option,--suite,$(suite))) $(COMMON)

paper: .venv/.ready
	@$(BIN)/pqike paper $(COMMON)

setup: .venv/.ready-extras
	@$(BIN)/pqike setup $(call option,--runtime,$(RUNTIME))

test: .venv/.ready-dev
	$(BIN)/pytest $(ARGS)

acceptance: .venv/.ready-dev
	$(BIN)/pytest -m acceptance -s $(ARGS)

perf: .venv/.ready-dev
	$(BIN)/python -m tests.perf $(ARGS)

lint: .venv/.ready-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/python -c 'from pqike.harness.build.packages import require_packages as need; \
		need("linting", "shellcheck")'
	shellcheck .ci/run images/*.sh tests/*/*.sh
	$(BIN)/python -m tests.lint_c

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit( \
		"pqike needs Python 3.11 or later; name one with PYTHON=")'
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || [ "$(PQIKE_INSTALL)" != 1 ] || \
		$$([ "$$(id -u)" = 0 ] || echo sudo) sh -c 'apt-get update; apt-get install -y python3-venv' >&2
	@$(PYTHON) -m venv .venv

.venv/.ready: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "set-up: installing the Python packages" >&2
	@$(call install,.)
	@touch $@

.venv/.ready-extras: .venv/.ready
	@$(call install,'.[mavlink]')
	@touch $@

.venv/.ready-dev: .venv/.ready
	@$(call install,'.[dev]')
	@touch $@
