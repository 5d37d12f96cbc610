"""The source map leads from each expression to the Program's own nodes."""

import rulelang
from rulelang.analysis import Analysis
from rulelang.program.walk import walk
from rulelang.syntax import ast

THEORY = """
input s : {A, B}.
p :- any(i in 1..2: all(j in 0..i: A@(i + j))), A, A.
q :- since(not p: count) > 1.
"""


def mapped():
    loaded = rulelang.parse(THEORY).loaded
    analysis = Analysis(loaded, mapped=True)
    return analysis.program, analysis.source_map, *loaded.statements[1:]


def test_a_term_has_a_node_of_the_program_for_each_value_of_the_indices():
    program, source_map, p, _ = mapped()
    inner, own = p.body.operands[0].body, set(walk(program.definitions["p"].body))
    for i in (1, 2):
        assert source_map.windows[id(inner), (("i", i),)] == [range(i + 1)]
        for j in range(i + 1):
            node = source_map.lowered[id(inner.body), (("i", i), ("j", j))]
            assert node.offset == i + j
            assert node in own


def test_equal_expressions_keep_their_own_nodes():
    _, source_map, p, _ = mapped()
    twins = p.body.operands[1:]
    assert [source_map.lowered[id(each), ()].span for each in twins] == [t.span for t in twins]


def test_a_scan_names_the_definition_of_its_trigger():
    program, source_map, _, q = mapped()
    (scan,) = (each for each in q.descendants() if isinstance(each, ast.RunningAggregate))
    trigger = program.definitions[source_map.triggers[id(scan), ()]]
    assert trigger.body is source_map.lowered[id(scan.trigger), ()]
