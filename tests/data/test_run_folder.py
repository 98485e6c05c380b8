import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from fleetlearn.data.files import write_atomically
from fleetlearn.data.run_folder import FORMAT_VERSION, RunFolder, claim, require_empty
from fleetlearn.errors import FleetlearnError

CONFIG = {"task": "t", "method": {}, "supervisors": [], "settings": {}, "spaces": {}}
WRITER = """
import sys
from fleetlearn.data.run_folder import RunFolder

folder = RunFolder(sys.argv[1])
with folder.writing():
    folder.record_event(3, "published")
    print("writing", flush=True)
    sys.stdin.read()
"""


def test_the_config_is_stamped_with_the_format(tmp_path):
    RunFolder(tmp_path).write_config(CONFIG)

    assert RunFolder(tmp_path).read_config() == {"format_version": FORMAT_VERSION, **CONFIG}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "holds no run"),
        ('{"format_ver', "config.json is damaged"),
        ("[]", "config.json is damaged"),
        ('{"format_version": "one"}', "config.json is damaged"),
        (json.dumps(CONFIG), "'format_version' is missing"),
        (json.dumps({"format_version": FORMAT_VERSION}), "'task' is missing"),
        (json.dumps({"format_version": FORMAT_VERSION + 1}), "Upgrade fleetlearn"),
    ],
)
def test_a_folder_that_cannot_be_opened_says_why(tmp_path, content, message):
    if content is not None:
        (tmp_path / "config.json").write_text(content)

    with pytest.raises(FleetlearnError, match=message):
        RunFolder(tmp_path).read_config()


def test_a_damaged_summary_is_not_taken_for_an_unfinished_run(tmp_path):
    folder = RunFolder(tmp_path)
    assert folder.read_summary() is None

    folder.summary_file.write_text("null")
    with pytest.raises(FleetlearnError, match=r"summary\.json is damaged"):
        folder.read_summary()


def test_a_folder_is_in_use_until_its_writer_is_killed(tmp_path):
    folder = RunFolder(tmp_path)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", WRITER, tmp_path], **pipes) as writer:
        assert writer.stdout.readline().strip() == b"writing"
        with pytest.raises(FleetlearnError, match="still running"), folder.writing():
            pass
        writer.kill()

    with folder.writing():
        folder.record_event(3, "resumed")
    assert [event["kind"] for event in folder.events()] == ["published", "resumed"]


def test_a_folder_is_in_use_within_one_process_too(tmp_path):
    with claim(tmp_path), pytest.raises(FleetlearnError, match="still running"), claim(tmp_path):
        pass


def test_a_folder_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()

    with pytest.raises(FleetlearnError, match=r"Cannot write to .*run"):
        claim(tmp_path / "file" / "run").__enter__()


def test_neither_a_file_nor_a_folder_with_one_counts_as_empty(tmp_path):
    (tmp_path / "notes.txt").touch()

    for path in (tmp_path, tmp_path / "notes.txt"):
        with pytest.raises(FleetlearnError, match=r"is in use.*Try another\."):
            require_empty(path, "Try another.")


@pytest.mark.parametrize("logged", [False, True])
def test_a_failed_run_frees_its_folder_only_if_it_logged_nothing(tmp_path, logged):
    folder = RunFolder(tmp_path / "run")

    def run():
        with folder.writing():
            folder.write_config(CONFIG)
            if logged:
                folder.record_event(0, "published")
            raise RuntimeError

    with pytest.raises(RuntimeError):
        run()
    assert sorted(path.name for path in folder.path.glob("[!.]*")) == (
        ["config.json", "log"] if logged else []
    )


def test_events_keep_their_order_and_details(tmp_path):
    folder = RunFolder(tmp_path)
    with folder.writing():
        folder.record_event(0, "published", version=1, loss=0.25)
        folder.record_event(np.int32(9), "resumed")

    assert folder.events() == [
        {"tick": 0, "kind": "published", "version": 1, "loss": 0.25},
        {"tick": 9, "kind": "resumed"},
    ]
    assert pd.read_parquet(tmp_path / "log" / "_events")["tick"].tolist() == [0, 9]


def test_only_numbered_policies_are_versions(tmp_path):
    folder = RunFolder(tmp_path)
    for path in (folder.policy_file(10), folder.policy_file(2), folder.learner_file):
        write_atomically(path, b"")

    assert folder.policy_versions() == [2, 10]
