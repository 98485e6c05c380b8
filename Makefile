PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
# CARLA's client has wheels for these only.
CLIENT_PYTHON ?= $(shell for v in 3.12 3.11 3.10; do python$$v -V >/dev/null 2>&1 && echo python$$v && break; done)

.PHONY: demo test lint chromium

demo: .venv/installed
	$(BIN)/fleetlearn demo

# Three workers for two cores, since the live tests mostly wait.
test: .venv/installed-dev .venv-carla/installed chromium
	$(BIN)/pytest -n 3 --dist worksteal -q

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The console's tests drive the system's own browser. Elsewhere than on Debian, install it by hand.
chromium:
	@command -v chromium >/dev/null || command -v chromium-browser >/dev/null || { \
		sudo=$$([ "$$(id -u)" = 0 ] || echo sudo); \
		$$sudo apt-get update -qq && \
		$$sudo apt-get install -qq --yes --no-install-recommends chromium fonts-liberation; }

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	$(BIN)/pip install --quiet --no-deps --ignore-requires-python metadrive-simulator==0.4.3 gym-pusht==0.1.8
	touch $@ .venv/installed

# Our own pip fills it, since Debian's Python comes without one.
.venv-carla/installed: | $(BIN)/pip
	$(or $(CLIENT_PYTHON),$(error The CARLA tests need Python 3.10, 3.11 or 3.12 as well. Install one, or set CLIENT_PYTHON)) -m venv --without-pip .venv-carla
	$(BIN)/pip --python .venv-carla/bin/python install --quiet carla==0.9.16
	touch $@
