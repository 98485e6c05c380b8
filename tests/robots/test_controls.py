import json
import re
from pathlib import Path

import pytest
from gymnasium.spaces import Box, Discrete

from fleetlearn.errors import FleetlearnError
from fleetlearn.robots.controls import COMPASS, Aim, Axis, Choice, Controls
from fleetlearn.robots.inputs import RESERVED
from fleetlearn.robots.spaces import Spaces

ROOT = Path(__file__).parents[2]


def acting_in(space):
    return Spaces(Box(-1, 1, (1,)), space)


def load(folder, content):
    path = folder / "mine.json"
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return Controls.load(path)


@pytest.mark.parametrize(
    "space",
    [Box(-1, 1, shape) for shape in [(), (1,), (2,), (3,), (2, 4), (12,), (40,)]]
    + [Discrete(count, start=-1) for count in (1, 2, 3, 4, 5, 30)],
    ids=str,
)
def test_the_usual_controls_cover_any_action_and_give_no_input_two_jobs(space, tmp_path):
    spaces = acting_in(space)

    controls = Controls.usual(spaces)

    controls.check(spaces)
    jobs = [side for axis in controls.axes for side in (axis.less, axis.more)]
    jobs += [choice.inputs for choice in controls.choices]
    assert len(jobs) == (spaces.choices or 2 * spaces.action_size)
    assert all(jobs[: 10 if spaces.choices else 24])
    names = [name for job in jobs for name in job]
    assert len(names) == len(set(names))
    assert load(tmp_path, controls.to_json()) == controls


def test_every_setting_survives_a_file(tmp_path):
    aim = Aim(colour="#102030", reach=0.2)
    controls = Controls(axes=COMPASS, aim=aim, hz=3, once=True, repeat=True, hint="Go")

    assert load(tmp_path, controls.to_json()) == controls


def test_the_manuals_examples_load(tmp_path):
    examples = re.findall(r"```json\n(.*?)```", (ROOT / "docs/console.md").read_text(), re.DOTALL)

    assert [load(tmp_path, example) for example in examples]


def test_the_reserved_keys_are_those_of_the_console():
    source = (ROOT / "src/fleetlearn/live/console/commands.js").read_text()

    assert set(re.findall(r'^  (\w+): \["', source, re.MULTILINE)) == set(RESERVED)


AXES = {"axes": [{"entry": 0}]}


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("{", "are not JSON"),
        ("[]", "must be an object"),
        ({}, "either axes"),
        (AXES | {"cost": True}, "Did you mean coast?"),
        (AXES | {"hz": 0}, "hz is 0"),
        (AXES | {"hz": float("nan")}, "hz is nan"),
        (AXES | {"once": "yes"}, "true or false"),
        (AXES | {"once": True, "coast": True}, "coast goes with neither"),
        (AXES | {"repeat": True}, "without once"),
        (AXES | {"aim": {"colour": "blue", "reach": 0.1}}, "aim: colour is 'blue'"),
        ({"axes": {"entry": 0}}, "must be a list"),
        ({"axes": [{}]}, "axes[0]: entry is missing"),
        ({"axes": [{"entry": 0}, {"entry": 0}]}, "entry 0 is there twice"),
        ({"axes": [{"entry": 0}, {"entry": 1.5}]}, "axes[1]: entry is 1.5"),
        ({"axes": [{"entry": 0, "rest": float("inf")}]}, "rest is inf"),
        ({"axes": [{"entry": 0, "less": "KeyA"}]}, "must be a list"),
        ({"axes": [{"entry": 0, "less": ["arrowleft"]}]}, "Did you mean ArrowLeft"),
        ({"axes": [{"entry": 0, "less": ["Axis0"]}]}, "no input named 'Axis0'"),
        ({"choices": [{"value": 0, "inputs": ["Space"]}]}, "keeps Space for stopping"),
    ],
)
def test_a_faulty_file_is_refused_with_the_place_and_the_cause(tmp_path, content, words):
    with pytest.raises(FleetlearnError, match=r"mine\.json.*" + re.escape(words)):
        load(tmp_path, content)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(FleetlearnError, match=r"Cannot read the controls .*gone\.json"):
        Controls.load(tmp_path / "gone.json")


@pytest.mark.parametrize(
    ("controls", "space", "words"),
    [
        (Controls(axes=COMPASS), Discrete(2), "Give choices"),
        (Controls(choices=[Choice(value=0)]), Box(-1, 1, (1,)), "Give axes"),
        (Controls(choices=[Choice(value=0)]), Discrete(2, start=1), "Use 1 to 2"),
        (Controls(axes=COMPASS), Box(-1, 1, (1,)), "entry 1"),
        (Controls(axes=[Axis(entry=-1)]), Box(-1, 1, (1,)), "entry -1"),
        (Controls(axes=[Axis(entry=0, rest=2)]), Box(-1, 1, (1,)), "out of bounds"),
    ],
)
def test_controls_for_another_action_are_refused(controls, space, words):
    with pytest.raises(FleetlearnError, match=words):
        controls.check(acting_in(space))
