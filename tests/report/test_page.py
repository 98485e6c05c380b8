import base64
import json
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import pytest
from matplotlib.figure import Figure
from tiny_runs import BC, SHORT, Dials, turn_dials

import fleetlearn as fl


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts, self.source = [], [], Path(path).read_text(encoding="utf-8")
        self.feed(self.source)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data.strip())

    def values(self, attribute):
        return [attributes[attribute] for _, attributes in self.tags if attribute in attributes]


def test_the_page_needs_no_other_file(maze_run):
    page = Page(maze_run.path / "report.html")

    assert not {tag for tag, _ in page.tags} & {"script", "link", "iframe", "object"}
    assert all(link.removeprefix("#") in page.values("id") for link in page.values("href"))
    assert not any(word in page.source for word in ("url(", "@import", "://"))
    assert len(page.values("src")) == 4
    for source in page.values("src"):
        picture = source.removeprefix("data:image/png;base64,")
        assert base64.b64decode(picture, validate=True).startswith(b"\x89PNG")


def test_the_maze_has_trajectories_and_energy_landscapes(maze_run):
    captions = [text.split()[0] for text in Page(maze_run.path / "report.html").values("alt")]

    assert captions == ["Learning", "Help", "Trajectories", "Energy"]


def test_the_page_gives_the_figures_of_the_summary(routes_run):
    texts = Page(routes_run.path / "report.html").texts

    for name in ("human_steps", "hard_resets", "idle_steps"):
        assert str(routes_run.summary[name]) in texts
    assert f"{routes_run.summary['rohe']:.3g}" in texts


def test_a_users_names_stay_text_and_their_figures_are_shown(tmp_path):
    markup = '"><script>alert(1)</script> $\\frac$ é'
    task = fl.Task(name=f"task {markup}", make_env=Dials, illustrate=lambda _: {markup: Figure()})

    def supervisor(observation):
        return turn_dials(observation)

    supervisor.__qualname__ = markup
    out = tmp_path / "<i>folder"
    fl.run(task=task, supervisors=[supervisor], method=replace(BC, name=markup), **SHORT, out=out)

    page = Page(out / "report.html")
    assert not {tag for tag, _ in page.tags} & {"script", "i"}
    assert {markup, task.name, "<i>folder"} <= set(page.texts)
    assert markup in page.values("alt")


def test_finished_and_unfinished_runs_of_different_tasks_are_compared(cli, routes_run, maze_copy):
    (maze_copy / "summary.json").unlink()
    config = json.loads((maze_copy / "config.json").read_text())
    config["settings"]["steps"] *= 2
    config["method"]["name"] = name = "_$\\frac$"  # Matplotlib would take this for TeX.
    (maze_copy / "config.json").write_text(json.dumps(config))

    result = cli("report", routes_run.path, maze_copy, routes_run.path)

    assert result.out == "comparison.html\n"
    page = Page("comparison.html")
    assert page.values("id") == ["run-1", "run-2"]
    assert {"Fleet learning on two-routes, maze", "bc", name, "unfinished"} <= set(page.texts)


def test_a_report_needs_a_run():
    with pytest.raises(fl.FleetlearnError, match="at least one"):
        fl.write_report()
