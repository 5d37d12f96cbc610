"""Two grammars that the tests of checking share."""

MEMBRANE = """input residue : protein.
class inside = "i". class outside = "o". class membrane = M. class signal = S.
part cap, core : membrane.
table oily = {I: 4.5, V: 4.2, L: 3.8, D: -3.5, K: -3.9}.
record --> from-in | earn(-1), from-out | signal{10..30}, earn(A@-1 - 2), from-out.
from-in --> inside+, (helix, from-out)?.
from-out --> outside+, (helix, from-in)?.
helix --> cap{3}, core{9..14: -1, 15..29: 0}, cap{3}, earn(-3.5).
core :- not P.
strength core = 0.3 * oily(residue) - 0.2.
strength inside = 0.6 * {K, R}.
strength signal = 0.5 * {A, G, L} - 0.2.
was-inside :- label = inside.
was-inside :- was-inside@-1, label = membrane.
"""
SENSOR = """input heat : number.
class calm = C. class alarm = A.
record --> calm+, (alarm{3..}, calm+)*.
alarm :- heat > 30.
strength alarm = heat - 35.
"""
