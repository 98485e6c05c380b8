import fleetlearn as fl
from fleetlearn.bench import imports


def test_an_import_is_measured_on_all_of_its_frames(tmp_path, monkeypatch):
    monkeypatch.setattr(imports, "_EPISODES", 3)
    (record,) = fl.benchmark("speed", methods=["table.npz"], out=tmp_path, quiet=True)
    assert record["data_bytes"] == 3 * 200 * (16 + 4) * 4
    assert "| import | `table.npz` |" in (tmp_path / "results.md").read_text()
