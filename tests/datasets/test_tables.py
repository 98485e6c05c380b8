import gzip

import numpy as np
import pandas as pd
import pytest
from recorded import lengths, read, table

from fleetlearn import FleetlearnError
from fleetlearn.data.steps import Mode
from fleetlearn.datasets.formats import boundaries, csv_table

TABLE = table()
SEEN, DONE = (
    TABLE[names].to_numpy(np.float32) for names in (["obs_2", "obs_10"], ["action_0", "action_1"])
)
CLEAN = TABLE.to_csv(index=False)
HEADER, *LINES = CLEAN.splitlines(keepends=True)
BODY = "".join(LINES)


def with_vectors(cell):
    vectors = {"observation": list(map(cell, SEEN)), "action": list(map(cell, DONE))}
    return TABLE[["episode", "step", "intervention"]].assign(**vectors)


def without_ids(**columns):
    return TABLE.drop(columns=["episode", "step"]).assign(**columns).to_csv(index=False)


SAME = {
    "clean": CLEAN,
    "index": TABLE.to_csv(),
    "tabs": TABLE.to_csv(index=False, sep="\t"),
    "spaces": "# " + TABLE.to_csv(index=False, sep=" "),
    "decimal comma": TABLE.to_csv(index=False, sep=";", decimal=","),
    "thousands": TABLE.assign(obs_2=TABLE.obs_2.map("{:,.2f}".format)).to_csv(index=False),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "capitals": HEADER.upper().replace("_", " ").replace(",", ", ") + BODY.upper(),
    "title": "Run 3, by hand,,,,,\nrate,30,,,,,\n\n" + CLEAN,
    "units": HEADER + "-,-,m,mm,rad,rad,\n" + BODY,
    "empty rows": CLEAN.replace("\n8,0", "\n\n,,,,,,\n8,0") + ",,\n# end\n",
    "joined files": CLEAN.replace("\n8,0", f"\n{HEADER}8,0"),
    "trailing separator": HEADER + BODY.replace("\n", ",\n"),
    "named episodes": TABLE.assign(episode="take " + TABLE.episode.astype(str)).to_csv(),
    "shuffled": TABLE.sample(frac=1, random_state=0).to_csv(index=False),
    "lists": with_vectors(np.ndarray.tolist).to_csv(),
    "arrays": with_vectors(lambda row: str(row).replace(" ", "\n ", 1)).to_csv(),
    "scalars": with_vectors(lambda row: repr(list(row))).to_csv(),
    "done": without_ids(done=TABLE.episode != TABLE.episode.shift(-1)),
    "starts": without_ids(episode_starts=TABLE.step == 0),
    "time": without_ids(time=TABLE.step / 10),
}


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(csv_table, "_BLOCK_BYTES", 200)
    monkeypatch.setattr(boundaries, "_ROWS", 4)


def assert_is_the_table(path, **options):
    steps, warnings = read(path, **options)
    np.testing.assert_array_equal(steps.observation, SEEN)
    np.testing.assert_array_equal(steps.action, DONE)
    np.testing.assert_array_equal(steps.step, TABLE.step)
    np.testing.assert_array_equal(steps.mode == Mode.HUMAN, TABLE.intervention)
    assert (lengths(steps), warnings) == ([4, 3, 5], {})


@pytest.mark.parametrize("form", SAME)
def test_a_table_reads_the_same_however_it_was_saved(form, tmp_path):
    (path := tmp_path / "demos.csv").write_bytes(SAME[form].encode())
    assert_is_the_table(path)


def test_parquet_npz_and_gzip_hold_the_same_table(tmp_path):
    TABLE.to_parquet(tmp_path / "flat.parquet", row_group_size=5)
    with_vectors(np.array)[::-1].to_parquet(tmp_path / "lists.parquet")
    (tmp_path / "demos.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    arrays = {"obs": np.asfortranarray(SEEN), "actions": DONE, "is_human": TABLE.intervention}
    np.savez_compressed(tmp_path / "ids.npz", **arrays, episode=TABLE.episode.to_numpy(str))
    np.savez(tmp_path / "ends.npz", **arrays, episode_ends=[4, 7, 12], notes=[{"a": 1}])
    for path in tmp_path.iterdir():
        assert_is_the_table(path)


def test_unusual_columns_are_listed_and_can_be_named(tmp_path):
    names = ["take", "step", "q_10", "q_2", "vx", "vy", "by_hand"]
    TABLE.set_axis(names, axis=1).to_csv(path := tmp_path / "demos.csv")
    with pytest.raises(FleetlearnError, match=f"--action-columns. It has {', '.join(names)}"):
        read(path)
    assert_is_the_table(
        path,
        observation_columns=("q_*",),
        action_columns=("VX", "vy"),
        episode_column="take",
        intervention_column="by_hand",
    )


REFUSED = {
    "'#DIV/0!' for obs_10 in line 3": CLEAN.replace("-0.132", "#DIV/0!"),
    "'1,250' for obs_10 .* thousands separator": CLEAN.replace("-0.132", '"1,250"'),
    "a row with 3 cells, and not 7": CLEAN + "9,5,0.1",
    "rows with no episode": CLEAN + ",,1,2,3,4,True\n",
    "step 0 twice in episode 7": CLEAN + BODY,
    "same episode in several places": pd.concat([TABLE] * 2).drop(columns="step").to_csv(),
    "not in the order of step": TABLE[::-1].drop(columns="episode").to_csv(),
    "obs_2, but so has another column": CLEAN.replace("obs_10", "obs_2"),
    "neither true nor false": CLEAN.replace("True", "", 1),
    "no row of column names": BODY,
    "NumPy has abbreviated": with_vectors(lambda _: str(np.zeros(2000))).to_csv(),
    "no vector of 2": with_vectors(np.ndarray.tolist).to_csv() + "12,9,5,True,[1],[1]\n",
}


@pytest.mark.parametrize("message", REFUSED)
def test_an_ambiguous_table_says_why(message, tmp_path):
    (path := tmp_path / "demos.csv").write_text(REFUSED[message])
    with pytest.raises(FleetlearnError, match=message):
        read(path)


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("one_episode", without_ids()),
        ("uneven_steps", TABLE.drop(index=2).to_csv()),
        ("left_out:observation", TABLE.assign(obs_3="1.5 m").to_csv()),
        ("unfinished_episodes", TABLE.assign(done=TABLE.index == 3).to_csv()),
    ],
)
def test_what_may_be_misread_is_said(kind, text, tmp_path):
    (path := tmp_path / "demos.csv").write_text(text)
    assert list(read(path)[1]) == [kind]


def test_whole_episodes_in_a_row_do_not_pass_for_frames(tmp_path):
    seen, done = np.arange(36.0).reshape(3, 4, 3), np.arange(18.0).reshape(3, 3, 2)
    np.savez(tmp_path / "a.npz", observations=seen, actions=done)
    steps, _ = read(tmp_path / "a.npz")
    np.testing.assert_array_equal(steps.observation, seen[:, :-1].reshape(9, 3))
    np.testing.assert_array_equal(steps.final_observation[steps.ends_episode], seen[:, -1])
    pd.DataFrame({"obs": seen.tolist(), "action": done.tolist()}).to_parquet(tmp_path / "a.parquet")
    with pytest.raises(FleetlearnError, match="may be a whole episode"):
        read(tmp_path / "a.parquet")


def test_arrays_of_unequal_length_are_refused(tmp_path):
    for rows in (11, 13):
        np.savez(tmp_path / "a.npz", obs=np.ones((rows, 2)), action=DONE, episode=TABLE.episode)
        with pytest.raises(FleetlearnError, match=f"{rows} rows of obs"):
            read(tmp_path / "a.npz")


def test_a_folder_of_tables_is_read_in_the_order_of_their_numbers(tmp_path):
    for episode, rows in TABLE.groupby("episode"):
        rows.drop(columns="episode").to_csv(tmp_path / f"take_{episode + 2}.csv")
    steps, _ = read(tmp_path)
    np.testing.assert_array_equal(steps.action, DONE)
    assert lengths(steps) == [4, 3, 5]
