import json
from dataclasses import replace

import numpy as np
from scipy import stats
from tiny_runs import shrink

import fleetlearn as fl
from fleetlearn.bench.effort import EFFORT
from fleetlearn.bench.frontier import draw_frontier
from fleetlearn.bench.suites import SUITES


def test_every_method_meets_the_same_people_and_budgets():
    conditions = {}
    for case in EFFORT.cases:
        conditions.setdefault(case.name, []).append((case.task, case.options))

    assert len(conditions) == 7
    assert all(one == conditions["iifl"] for one in conditions.values())


def test_a_point_is_the_mean_over_seeds_with_a_student_interval():
    rates = [0.5, 0.6, 0.85]
    common = {"task": "t", "method": "m", "human_budget": 100}
    records = [
        common | {"effort": 110 + 10 * seed, "autonomous": {"success_rate": rate}}
        for seed, rate in enumerate(rates)
    ]

    (bars,) = draw_frontier(records).axes[0].collections

    low, high = stats.t.interval(0.95, 2, np.mean(rates), stats.sem(rates))
    np.testing.assert_allclose(bars.get_segments(), [[[120, low], [120, high]]])


def test_the_suite_counts_demonstrations_and_has_a_row_for_each_budget(tmp_path, monkeypatch):
    small = {"steps": 40, "robots": 4, "eval_episodes": 4}
    cases = [
        replace(case, method=shrink(case.method), options=case.options | small)
        for case in EFFORT.cases[:2]
    ]
    monkeypatch.setitem(SUITES, "effort", replace(EFFORT, cases=cases))

    records = fl.benchmark("effort", out=tmp_path, seeds=1, quiet=True)

    rows = [line.split(" | ") for line in (tmp_path / "results.md").read_text().splitlines()[2:]]
    assert [row[2] for row in rows] == ["50", "100"]
    assert [float(row[4]) for row in rows] == [record["human_steps"] + 32 for record in records]
    stored = json.loads((tmp_path / "results.json").read_text())
    assert [record["human_budget"] for record in stored] == [50, 100]
    assert (tmp_path / "maze.png").read_bytes().startswith(b"\x89PNG")
