import json
import math
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from fleetlearn.errors import FleetlearnError, blaming
from fleetlearn.naming import describe, import_named, name_of

SOURCE = """
def expert(observation):
    return 2 * observation

class Team:
    def left():
        return -1
"""


@dataclass
class Part:
    setting: object


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The current folder, which holds users_own/people.py."""
    (tmp_path / "users_own").mkdir()
    (tmp_path / "users_own" / "people.py").write_text(SOURCE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    yield tmp_path / "users_own"
    for name in [name for name in sys.modules if name.startswith("users_own")]:
        del sys.modules[name]


@pytest.mark.parametrize("name", ["users_own.people:expert", "users_own.people:Team.left"])
def test_a_name_in_the_current_folder_goes_there_and_back(folder, name):
    assert name_of(import_named(name)) == name


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("users_own.people", "not of the form MODULE:NAME"),
        ("users_own/people.py:expert", "not of the form MODULE:NAME"),
        (":expert", "not of the form MODULE:NAME"),
        ("users_own.persons:expert", "no module named 'users_own.persons'"),
        ("users_own.people:exprt", "Did you mean expert?"),
        ("users_own.people:Team.lft", "Did you mean left?"),
    ],
)
def test_a_wrong_name_is_explained(folder, name, message):
    with pytest.raises(FleetlearnError, match=message):
        import_named(name)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("import not_installed_anywhere", "no module named 'not_installed_anywhere'"),
        ("\ndef expert(:", r"SyntaxError.*broken\.py, line 2\)$"),
        ("import json\n\njson.loads('{')", r"JSONDecodeError.*broken\.py, line 3\)$"),
    ],
)
def test_a_module_that_fails_to_load_is_blamed_at_the_users_own_line(folder, source, message):
    (folder / "broken.py").write_text(source)

    with pytest.raises(FleetlearnError, match=message):
        import_named("users_own.broken:expert")


@pytest.mark.parametrize("error", [FleetlearnError("clear already"), KeyboardInterrupt()])
def test_blame_lets_our_own_errors_and_interrupts_pass(error):
    with pytest.raises(type(error)) as caught, blaming("The supervisor"):
        raise error

    assert caught.value is error


def test_a_description_holds_the_name_and_the_settings():
    name = f"{__name__}:Part"

    assert describe(Part((1, Part(math.sin)))) == {
        "part": name,
        "setting": [1, {"part": name, "setting": "math:sin"}],
    }


def test_descriptions_survive_json_and_tell_settings_apart():
    settings = [None, 1, math.inf, -math.inf, math.nan, np.float32(0.5), np.float32(0.25), Part]
    settings += [np.zeros(2), np.ones(2), {1: "a"}, {1: "b"}, Path("a"), Path("b")]
    descriptions = [describe(Part(setting)) for setting in settings]

    texts = [json.dumps(description, allow_nan=False) for description in descriptions]

    assert [json.loads(text) for text in texts] == descriptions
    assert len(set(texts)) == len(settings)
