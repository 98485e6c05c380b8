from collections import Counter
from dataclasses import replace

import pytest

import fleetlearn as fl
from fleetlearn.bench import bare_loop, interfaces, made_up
from fleetlearn.bench.meter import meter
from fleetlearn.data.run_folder import RunFolder
from fleetlearn.data.steps import Mode, Steps
from fleetlearn.learners.objectives import cloning
from fleetlearn.policies.explicit import ExplicitPolicy


def test_a_command_is_measured_in_a_process_of_its_own(tmp_path):
    (record,) = fl.benchmark("speed", tasks=["start"], methods=["help"], out=tmp_path, quiet=True)

    assert record["cpu_milliseconds"] > 0
    # This process has loaded JAX, and is several times as large.
    assert 5 < record["peak_megabytes"] < 100
    assert "| start | `help` |" in (tmp_path / "results.md").read_text()


def test_the_peak_counts_memory_that_was_given_back():
    small, large = (meter("builtins:exec", f"b'x' * {size}", {}) for size in (1, 10**8))

    assert large["peak_megabytes"] - small["peak_megabytes"] == pytest.approx(100, abs=5)


def test_a_workload_that_fails_is_no_figure():
    with pytest.raises(fl.FleetlearnError, match="no such run"):
        meter("sys:exit", "no such run")


def test_no_workload_overwrites_the_record_of_another():
    places = Counter((one.task, one.name) for one in interfaces.INTERFACES)

    assert max(places.values()) == 1


def test_the_bare_loop_keeps_its_supervisors_busy_and_logs_every_step(tmp_path, monkeypatch):
    lean = {"policy": ExplicitPolicy(members=2, width=8), "objective": cloning}
    monkeypatch.setattr(bare_loop, "BARELY_TRAINED", replace(bare_loop.BARELY_TRAINED, **lean))

    bare_loop.run_bare(tmp_path, made_up.ARM, robots=100, steps=150)

    log = Steps.concatenate(list(RunFolder(tmp_path).steps))
    assert len(log) == 100 * 150
    assert (log.mode == Mode.HUMAN).sum() > 0.6 * 10 * 150
    assert log.ends_episode.any()
