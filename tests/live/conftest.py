import pytest


@pytest.fixture
def bench(tmp_path):
    from live_bench import Bench

    return Bench(tmp_path)
