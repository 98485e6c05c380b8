import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fleetlearn.learners.pools import Pool

ROWS = st.sets(st.integers(0, 20)).map(lambda rows: np.array(sorted(rows), int))


@given(ROWS, ROWS, st.integers(0, 21))
def test_a_pool_is_the_array_that_it_stands_for(rows, left_out, row):
    pool, array = Pool(rows, left_out), np.setdiff1d(rows, left_out)

    assert pool[np.arange(len(pool))].tolist() == array.tolist()
    assert pool.count_before(row) == (array < row).sum()
