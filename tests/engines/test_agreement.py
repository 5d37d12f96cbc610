"""The native engine against the reference, on generated theories."""

import os
import re
from dataclasses import replace
from unittest import mock

import pytest
from generated import EDGE_LENGTHS, batches, theories, theory_texts
from hypothesis import given, reject, settings
from hypothesis import strategies as st
from llvmlite import binding

import rulelang
from rulelang.data.batch import Batch
from rulelang.engines import Engines, evaluate
from rulelang.engines.native import scratch, shares, tiles
from rulelang.engines.native.copies import Slots
from rulelang.engines.native.plan import plan
from rulelang.engines.native.simplify import Sizes
from rulelang.engines.native.stages import Stages
from rulelang.engines.stream import Stream
from rulelang.runtime import llvm

EXAMPLES = int(os.environ.get("RULELANG_EXAMPLES", "14"))
LEVELS = {"": None, "x86-64": "sse2", "x86-64-v2": "sse4.2", "x86-64-v3": "avx2"}
LEVELS["x86-64-v4"] = "avx512bw"
TILE_EDGES = st.sampled_from([0, 1, 63, 64, 65, 127, 128, 129, 256, 1019, 1023, 1024, 1025, 1700])


def listed(results):
    return {name: column.tolist() for name, column in results.items()}


def laid_out(gapless):
    """The native engine with gaps between the records, or without, whichever would be quicker."""
    return mock.patch.multiple(
        "rulelang.engines.native",
        may_be_beaten=lambda usual, *_: gapless and usual.gap,
        is_quicker=lambda *_: True,
    )


def some_definitions(draw, program):
    """All of them, or a few: what is not wanted is folded away or never stored."""
    names = list(program.definitions)
    return draw(
        st.just(names) | st.lists(st.sampled_from(names), max_size=2).map(["label"].__add__)
    )


def assert_engines_agree(data, theory, batch, wanted=None, threads=None):
    wanted = wanted or some_definitions(data.draw, theory.program)
    with laid_out(data.draw(st.booleans())):
        native = Engines(theory.program).run(batch, wanted, engine="native", threads=threads)
    assert listed(native) == listed(evaluate(theory.program, batch, wanted, "reference")), (
        theory.text
    )


@pytest.mark.parametrize("level", LEVELS)
@settings(max_examples=EXAMPLES)
@given(theory=theories(), data=st.data(), threads=st.integers(1, 5))
def test_engines_agree_with_each_set_of_vector_instructions(level, theory, data, threads):
    if level and not binding.get_host_cpu_features().get(LEVELS[level]):
        pytest.skip(f"this processor is not {level}")
    batch = data.draw(batches(theory.program, max_records=6))
    with mock.patch.dict(os.environ, RULELANG_CPU=level):
        assert_engines_agree(data, theory, batch, threads=threads)


@settings(max_examples=EXAMPLES)
@given(theories(reach=70, max_layers=2), st.data())
def test_engines_agree_on_wide_windows(theory, data):
    lengths = data.draw(st.sampled_from([None, st.sampled_from([0, 5, 31, 32])]))
    batch = data.draw(batches(theory.program, lengths, max_records=3))
    assert_engines_agree(data, theory, batch)


@settings(max_examples=EXAMPLES)
@given(theories(reach=13, max_layers=2), st.data(), st.integers(1, 5), st.sampled_from([0, 200]))
def test_engines_agree_at_the_edges_of_tiles_and_threads(theory, data, threads, warm_up):
    """Tiles are made small, so that some lie inside a record, and some guesses at a seam fail."""
    batch = data.draw(batches(theory.program, TILE_EDGES, max_records=2))
    with (
        mock.patch("rulelang.engines.native.sized", lambda p, n: scratch.sized(p, n) if n else 128),
        mock.patch.object(shares, "WARM_UP", warm_up),
    ):
        assert_engines_agree(data, theory, batch, ["label"], threads)


@settings(max_examples=EXAMPLES)
@given(theories(max_layers=2, directions=(-1, -1, 1)), st.data(), st.integers(1, 3))
def test_engines_agree_where_backward_state_is_guessed(theory, data, threads):
    """Tiles are made small, and state is given little time to forget, so some guesses fail."""
    batch = data.draw(batches(theory.program, TILE_EDGES, max_records=2))

    def sized(made, longest):
        return 2 * made.seam if made.is_guess else scratch.sized(made, longest)

    with (
        mock.patch.multiple("rulelang.engines.native", sized=sized, is_too_long=lambda *_: True),
        mock.patch.dict(plan.__globals__, FORGETTING=data.draw(st.sampled_from([0, 128]))),
    ):
        assert_engines_agree(data, theory, batch, threads=threads)


@settings(max_examples=EXAMPLES)
@given(theory_texts(directions=(0,), max_layers=2), st.data(), st.sampled_from([1, 2, 5, 20]))
def test_engines_agree_at_an_anchor(text, data, anchor):
    try:
        theory = rulelang.parse(f"{text} anchor {anchor}.")
    except rulelang.TheoryError:
        reject()
    lengths = st.integers(anchor, anchor + 6) | st.just(anchor + 64)
    batch = data.draw(batches(theory.program, lengths, max_records=6))
    batch = replace(batch, bound_to=theory.program.inputs)
    show = [*theory.program.predicates, *(v for v in theory.program.values if "(" not in v)]
    exact, native = (theory.predict(batch, show=show, engine=e) for e in ("reference", "native"))
    assert native.codes.tolist() == exact.codes.tolist(), text
    assert listed(native.shown) == listed(exact.shown), text


def blocks_of(batch, size):
    """The batch as a reader would give it, in blocks of `size` positions."""
    pending = []
    for record in range(len(batch)):
        rest = batch.records(record, record + 1)
        while rest.positions > (room := size - sum(piece.positions for piece in pending)):
            if room:
                head, rest = rest.cut(room)
                pending.append(head)
            yield Batch.concat(pending)
            pending = []
        pending.append(rest)
    yield replace(Batch.concat(pending), unfinished=False)


@settings(max_examples=2 * EXAMPLES)
@given(
    theories(directions=(0, 1, 1, 1, 1, -1)) | theories(domains=False, reach=20, directions=(0, 1)),
    st.data(),
    st.integers(1, 9) | st.sampled_from(EDGE_LENGTHS[1:]),
    st.sampled_from([["native"], ["reference"], ["reference", "native"]]),
)
def test_the_size_of_a_block_changes_nothing(theory, data, size, turns):
    program, engines, calls = theory.program, Engines(theory.program), []
    batch, wanted = data.draw(batches(program)), some_definitions(data.draw, program)

    def run(block, names, past):
        calls.append(block)
        return engines.run(block, names, past, turns[len(calls) % len(turns)], threads=2)

    stream = Stream(program, run, wanted)
    with laid_out(data.draw(st.booleans())):
        settled = [part for part in map(stream.feed, blocks_of(batch, size)) if part]
    joined = {name: [x for _, found in settled for x in found[name].tolist()] for name in wanted}
    assert joined == listed(evaluate(program, batch, wanted, "reference")), theory.text
    assert Batch.concat([block for block, _ in settled]).offsets.tolist() == batch.offsets.tolist()


def test_the_code_for_avx_512_compiles():
    """Not every machine can run it, so it is also turned into assembly."""
    if not binding.get_host_cpu_features().get("sse2"):
        pytest.skip("this LLVM may have no x86 target")
    llvm.processor()
    made = plan(rulelang.load("chou_fasman").program.pruned(["label"]), ["label"], Sizes(), 64)
    places = scratch.ScratchLayout(made, scratch.sized(made, 0))
    slots = Slots(made, ())
    text = tiles.text(made, places, slots) + Stages(made, places, slots, 64).text()
    machine = binding.Target.from_default_triple().create_target_machine(cpu="x86-64-v4")
    assert re.search(r"vpshufb.*zmm", machine.emit_assembly(binding.parse_assembly(text)))
