import json
from dataclasses import replace

import pytest
import tiny_runs

import fleetlearn as fl
from fleetlearn.bench import live, results, speed, suites
from fleetlearn.bench.cases import Dice, Learning, Yardstick
from fleetlearn.cli.main import main
from fleetlearn.fleet.gates import AtRandom
from fleetlearn.learners.aggregate import Aggregate
from fleetlearn.methods import BC

TINY = replace(BC, schedule=Aggregate(first_updates=20, interval=None))
OPTIONS = {"steps": 0, "demonstrations": 1, "eval_episodes": 2}


@pytest.fixture
def measured(monkeypatch, without_report):
    """Shrinks the Gymnasium suite, and lists the seeds for which it really runs."""
    yardsticks = Yardstick("maze", "random", [Dice()]), Yardstick("maze", "supervisor")
    suite = replace(suites.GYMNASIUM, cases=[*yardsticks, Learning("maze", TINY, OPTIONS)])
    monkeypatch.setitem(suites.SUITES, "gymnasium", suite)
    seeds, measure = [], Learning.measure
    monkeypatch.setattr(Learning, "measure", lambda *a, **k: seeds.append(a[1]) or measure(*a, **k))
    return seeds


def test_a_suite_goes_on_where_it_stopped_and_reuses_nothing_stale(
    measured, tmp_path, monkeypatch, capsys
):
    fl.benchmark("gymnasium", out=tmp_path, seeds=1, quiet=True)
    main(["bench", "gymnasium", "--out", str(tmp_path), "--seeds", "2", "--quiet"])
    assert measured == [0, 1]
    assert "| maze | `supervisor` | 1 |" in capsys.readouterr().out

    monkeypatch.setattr(results, "source_digest", lambda: "other code")
    fl.benchmark("gymnasium", out=tmp_path, seeds=1, methods=["bc"], quiet=True)
    monkeypatch.setitem(OPTIONS, "demonstrations", 2)
    fl.benchmark("gymnasium", out=tmp_path, seeds=1, methods=["bc"], quiet=True)

    assert measured == [0, 1, 0, 0]
    records = json.loads((tmp_path / "results.json").read_text())
    assert len(records) == len({(r["task"], r["method"], r["seed"]) for r in records}) == 6


def test_the_gap_runs_from_random_to_the_supervisor():
    def record(method, score, **more):
        return {
            "task": "t",
            "method": method,
            "seed": 0,
            "autonomous": {"mean_return": score},
        } | more

    learned = record("iifl", -280, before={"mean_return": -600})
    *_, related = suites.GYMNASIUM.relate(
        [record("random", -1000), record("supervisor", -200), learned]
    )

    assert related["gap"] == {"before": 0.5, "autonomous": 0.9}


def test_speed_divides_the_time_of_the_baseline_by_ours(tmp_path, monkeypatch):
    monkeypatch.setattr(speed, "_LEAST_SECONDS", 0.0)
    (script := tmp_path / "baseline.py").write_text("print('{\"seconds\": 2.0}')")

    monkeypatch.setattr(speed, "run", lambda **_: None)
    counts = {"decide": 1, "decide-1000": 100, "update": 1, "ant": 35_000}

    records = fl.benchmark(
        "speed", out=tmp_path / "b", methods=["iifl"], tasks=[*counts], baseline=script, quiet=True
    )

    theirs = {r["task"]: r["speedup"] * r["milliseconds"] for r in records}
    assert theirs == pytest.approx({task: 2000 * count for task, count in counts.items()})


def test_random_allocation_gets_the_effort_of_its_model_which_runs_once(tmp_path, monkeypatch):
    model = tiny_runs.IIFL
    matched = replace(model, name="iifl-random", gate=AtRandom(), effort_of=model)
    options = {key: value for key, value in tiny_runs.MAZE.items() if key != "task"}
    cases = [Learning("maze", method, options) for method in (matched, model)]
    monkeypatch.setitem(suites.SUITES, "fleet", replace(suites.FLEET, cases=cases))
    monkeypatch.setattr("fleetlearn.experiment.run.write_report", lambda *_, **__: None)

    records = fl.benchmark("fleet", out=tmp_path, seeds=2, quiet=True)

    assert [r["human_budget"] for r in records[::2]] == [r["human_steps"] for r in records[1::2]]
    assert len(list(tmp_path.rglob("summary.json"))) == 4
    assert "iifl-random in" not in (tmp_path / "maze.html").read_text()


def test_the_live_suite_accounts_for_every_step(tmp_path, monkeypatch):
    monkeypatch.setattr(live, "LOADS", [live.Load("few", 4)])
    monkeypatch.setattr(live, "_MOST_SECONDS", 6.0)

    (record,) = fl.benchmark("live", out=tmp_path, quiet=True)

    assert (record["robots"], record["hz"], record["lost_steps"]) == (4, 20, 0)
    assert record["steps"] >= 4
    assert 0 < record["p50_ms"] <= record["p99_ms"]


def test_the_fleet_suite_keeps_to_the_papers_protocol():
    cases = {(case.task, case.name): case for case in suites.FLEET.cases}

    assert len(cases) == 8 * 6 + 1
    assert cases["ant-shifted", "ibc"].options == {"demonstrations": 10}
    assert cases["ant", "iifl"].options == {}


@pytest.mark.parametrize(
    ("suite", "options", "message"),
    [
        ("mase", {}, "Did you mean maze"),
        ("maze", {"methods": ["ifl"]}, "Did you mean iifl"),
        ("fleet", {"tasks": ["anymall"]}, "Did you mean anymal"),
        ("fleet", {"tasks": ["ant"], "methods": ["iifl-langevin"]}, "none of these"),
        ("maze", {"seeds": 0}, "--seeds must be"),
        ("speed", {"baseline": "absent.py"}, "The baseline failed.*absent.py"),
    ],
)
def test_bad_input_is_named(suite, options, message, tmp_path):
    with pytest.raises(fl.FleetlearnError, match=message):
        fl.benchmark(suite, out=tmp_path, quiet=True, **options)


def test_a_folder_that_holds_something_else_is_left_alone(tmp_path):
    (tmp_path / "results.json").write_text("[]")

    with pytest.raises(fl.FleetlearnError, match="in use"):
        fl.benchmark("maze", out=tmp_path)
