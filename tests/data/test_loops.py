"""Each generated loop against the plain way of doing its job."""

from unittest.mock import patch

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from rulelang.data import Texts
from rulelang.data.table import digits
from rulelang.data.table.decimals import as_numbers
from rulelang.errors import DataError
from rulelang.runtime import byte_loops
from rulelang.runtime.byte_loops.scanning import places

CELLS = st.one_of(
    st.from_regex(r"-?[0-9]{0,9}([.,][059]{0,9})?", fullmatch=True),
    st.from_regex(r"-?9{10,19}([.,]9{0,4})?", fullmatch=True),
    st.text("0159.,-+ e/:", max_size=6),
    st.sampled_from(["NA", "1e3", "1,234.5", "\u22121", "true"]),
)


@given(st.integers(0, 1000), st.sampled_from([0, 0.02, 0.3, 1]), st.integers(1, 2))
def test_places_are_numpys(way, size, share, step):
    data = np.where(np.random.default_rng(size).random(size) < share, 200, 7).astype(np.uint8)
    assert places(data[::step], 200).tolist() == np.flatnonzero(data[::step] == 200).tolist()


@settings(max_examples=400)
@given(
    st.lists(CELLS, min_size=1, max_size=4), st.integers(0, 9), st.sampled_from([".", ",", None])
)
def test_numbers_and_their_errors_do_not_depend_on_the_loop(cells, decimals, mark):
    def outcome(compiled):
        with patch.object(byte_loops, "pays", lambda _, saving: compiled and saving > 0):
            try:
                found = as_numbers(Texts.of(["7.", *cells])[1:], decimals, str, mark)
            except DataError as error:
                return str(error)
        return found.units.tolist(), found.known.tolist()

    assert outcome(True) == outcome(False)


def test_the_loop_reads_plain_cells_itself():
    cells = Texts.of(["-3.25", "3.35", "", ".5", "7", "1234567890123456", "1e3", "1.2.3", "-"])
    units, kinds = digits.read(cells.data, cells.offsets, 1, ".")
    assert units.tolist() == [-32, 34, 0, 5, 70, 12345678901234560, 0, 0, 0]
    assert np.flatnonzero(kinds == digits.OTHER).tolist() == [6, 7, 8]


def test_a_loop_is_compiled_once_the_work_so_far_would_have_paid():
    loop = object()
    assert not any(byte_loops.pays(loop, 1_000) for _ in range(10_000))
    answers = [byte_loops.pays(loop, 1_000_000) for _ in range(10)]
    assert not answers[0] and answers[-1] and not byte_loops.pays(loop, 1_000)
