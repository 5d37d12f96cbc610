"""A checker of explanations that shares nothing with their builder.

It reads the JSON and walks the theory's syntax beside it. Each claim about a piece of text becomes
a new rule or value of the theory, and an engine says whether the claim is right.
"""

import re
from fractions import Fraction

import rulelang
from rulelang.syntax import ast


class WrongProof(AssertionError):
    pass


def require(condition, *what):
    if not condition:
        raise WrongProof(*what)


def close(told, exact):
    if told is None or exact is None:
        return told is exact
    return abs(Fraction(told) - exact) <= abs(exact) / 10**12


def bound(node, indices):
    """The node's own text, with a number in the place of each window index."""
    text = node.span.text
    for name, value in indices.items():
        text = re.sub(rf"(?<![\w-]){name}(?![\w-])", f"({value})", text)
    return text


def is_at(step, node):
    source = step.get("source", {})
    return (source.get("line"), source.get("column")) == (node.span.line, node.span.column)


class Checker:
    def __init__(self, theory, record):
        self.theory, self.record, self.length = theory, record, record.positions
        self.classes = [each.name for each in theory.program.classes]
        self.rules = {name: [] for name in theory.program.predicates}
        self.values, self.probes, self.claims, self.kinds = {}, {}, [], set()
        for each in theory.statements:
            if isinstance(each, ast.Rule):
                self.rules[each.head.predicate].append(each)
            elif isinstance(each, ast.ValueStatement):
                self.values[each.name.text] = each
            elif isinstance(each, ast.Strength):
                self.values[f"strength({each.name.text})"] = each
        self.named = self.run(theory, [*self.rules, *self.values])

    def run(self, theory, names):
        found = theory.predict(self.record, show=names, engine="reference")
        labels = [] if found.codes is None else found.codes.tolist()
        columns = {name: found.shown[name].tolist() for name in names}
        columns["label"] = [self.classes[code] for code in labels]
        for name in self.classes:
            columns[f"label = {name}"] = [each == name for each in columns["label"]]
        return columns

    def check(self, *explanations):
        for explanation in explanations:
            self.opened = set()
            for step in explanation["steps"]:
                require(step["position"] == explanation["position"], "another position")
                self.name(step, ())
        lines = [
            f"{name} :- {text}." if kind is bool else f"value {name} = {text}."
            for (kind, text), name in self.probes.items()
        ]
        probed = rulelang.parse("\n".join([self.theory.text, *lines]))
        found = self.run(probed, list(self.probes.values()))
        for test, what in self.claims:
            require(test(found), what)

    def probe(self, kind, node, indices):
        return self.probes.setdefault((kind, bound(node, indices)), f"probe{len(self.probes)}")

    def claim_truth(self, node, indices, at, truth):
        name = self.probe(bool, node, indices)
        self.claims.append((lambda f: f[name][at - 1] == truth, (node.span.text, at, truth)))

    def claim_number(self, node, indices, at, told):
        name = self.probe(Fraction, node, indices)
        self.claims.append((lambda f: close(told, f[name][at - 1]), (node.span.text, at, told)))

    def name(self, step, path):
        """A step about the label, a predicate, a run of state or a value."""
        kind, name, at = step["kind"], step["text"], step["position"]
        self.kinds.add(kind)
        require(1 <= at <= self.length, "outside the record", step)
        if kind == "state":
            return self.state(step, path)
        if kind == "value":
            require(step["exact"] == (None if (v := self.named[name][at - 1]) is None else str(v)))
        elif kind == "label":
            self.label(step)
        else:
            require(step["holds"] == self.named[name][at - 1], "not the engine's truth", name, at)
            require(not (step["holds"] and (name, at) in path), "circular", name, at)
        if cut := step.get("cut"):
            return require(cut != "above" or (name, at) in self.opened, "not above", name, at)
        self.opened.add((name, at))
        path, because = (*path, (name, at)), step.get("because", [])
        if kind == "value":
            return self.parts(because, self.values[name].body, {}, at, path, top=False)
        if kind == "label":
            listed = {each["text"] for each in because if each["position"] == at}
            require(listed >= set(self.classes), "a class is left out")
            return [self.name(each, path) for each in because]
        rules = self.rules[name]
        if step["holds"]:
            rules = [each for each in rules if because and is_at(because[0], each)]
            require(rules, "a true predicate needs one of its rules", name, at)
        require(len(rules) == len(because), "a false predicate needs all of its rules", name, at)
        for each, rule in zip(because, rules, strict=True):
            require(is_at(each, rule) and (each["holds"], each["position"]) == (step["holds"], at))
            body = rule.body
            parts = body.operands if isinstance(body, ast.And) else [body] * (body is not None)
            self.conjunction(each, parts, {}, at, path)
        return None

    def label(self, step):
        at = step["position"] - 1
        require(step["class"] == self.named["label"][at], "not the engine's label")
        require([row["class"] for row in step["classes"]] == self.classes)
        for row in step["classes"]:
            strengths = self.named.get(f"strength({row['class']})")
            require(row["holds"] == self.named[row["class"]][at])
            require(close(row["strength"], strengths[at] if strengths and row["holds"] else None))

    def state(self, step, path):
        name, at, start, every = (step[key] for key in ("text", "position", "start", "every"))
        truths, way = self.named[name], 1 if start > at else -1
        require(start != at and 1 <= start <= self.length, "no run", step)
        run = range(at, start + way, way * every) if every else [at]
        require(all(truths[each - 1] == step["holds"] for each in run), "a broken run", name, at)
        require(self.named[step["origin"]][start - 1] == step["holds"], "a wrong origin")
        if not step["holds"]:
            beyond = start + way * every
            ended = 1 <= beyond <= self.length
            require(not ended or truths[beyond - 1], "the run is longer", name, at)
            require(ended == ("it held at" in step["says"]))
        passed = range(at - 1, start - 1 + way, way)
        for carrier in step.get("carried_by", []):
            rule = next(r for each in self.rules.values() for r in each if is_at(carrier, r))
            fires, times = self.probe(bool, rule.body, {}), carrier["times"]
            self.claims.append(
                (lambda f, p=fires, n=times: sum(f[p][i] for i in passed) >= n, "carried too often")
            )
        if step["holds"] and every:
            require(sum(each["times"] for each in step["carried_by"]) == abs(at - start))
        for each in step.get("because", []):
            origin = "label" if step["origin"].startswith("label = ") else step["origin"]
            require((each["text"], each["position"]) == (origin, start), "not the origin's proof")
            self.name(each, path)

    def conjunction(self, step, parts, indices, at, path):
        if step.get("cut"):
            return
        because = step.get("because", [])
        if not step["holds"]:
            require(len(because) == 1, "a why-not names one condition")
            fits = [n for n, each in enumerate(parts) if self.fits(because[0], each, indices, at)]
            require(fits, "the condition is not in the rule", step["text"])
            for earlier in parts[: fits[0]]:
                self.claim_truth(earlier, indices, at, True)
            parts = [parts[fits[0]]]
        self.each(because, parts, indices, at, path, step["holds"])

    def each(self, because, parts, indices, at, path, truth=None):
        require(len(because) == len(parts), "a condition is left out")
        for step, part in zip(because, parts, strict=True):
            require(truth in (None, step.get("holds")), "it does not follow", step["text"])
            self.expression(step, part, indices, at, path)

    def fits(self, step, node, indices, at):
        if step["kind"] not in ("predicate", "state", "value"):
            return is_at(step, node) and (step["position"], step.get("indices", {})) == (
                at,
                indices,
            )
        name, offset = node, 0
        if isinstance(node, ast.At):
            name, offset = node.subject, eval(bound(node.offset, indices), {})
        elif isinstance(node, ast.Call):
            name, offset = node.name, -(node.arguments[0].span.text == "input")
        read = (step["text"], step["position"])
        return isinstance(name, ast.Name) and read in [
            (name.text, at + offset),
            (f"{name.text}@{offset}", at),
        ]

    def expression(self, step, node, indices, at, path):
        require(self.fits(step, node, indices, at), "another expression", step["text"])
        kind, truth, because = step["kind"], step.get("holds"), step.get("because", [])
        self.kinds.add(kind)
        if truth is None:
            self.claim_number(node, indices, at, step["value"])
        else:
            self.claim_truth(node, indices, at, truth)
        if kind in ("predicate", "state", "value"):
            return self.name(step, path)
        if kind == "comparison":
            self.claim_number(node.left, indices, at, step["left"])
            self.claim_number(node.right, indices, at, step["right"])
            left, right = (self.probe(Fraction, side, indices) for side in (node.left, node.right))

            def margin(found):
                sides = found[left][at - 1], found[right][at - 1]
                return close(step["margin"], None if None in sides else abs(sides[0] - sides[1]))

            self.claims.append((margin, "a wrong margin"))
        if kind == "window":
            for term in step["terms"]:
                inner = {**indices, node.index.text: term["index"]}
                self.claim_number(node.body, inner, at, term["value"])
        if kind == "scan":
            self.scan(step, node, indices, at)
        if step.get("cut"):
            return None
        if kind == "and":
            self.conjunction(step, node.operands, indices, at, path)
        elif kind == "or" and truth:
            chosen = [each for each in node.operands if self.fits(because[0], each, indices, at)]
            self.each(because, chosen[:1], indices, at, path, True)
        elif kind in ("or", "at least"):
            self.each(because, node.operands, indices, at, path, False if kind == "or" else None)
            require(kind == "or" or step["left"] == sum(each["holds"] for each in because))
        elif kind == "not":
            self.each(because, [node.operand], indices, at, path, not truth)
        elif kind == "window" and truth == (node.function == "any") and truth is not None:
            index = int(step["says"].rpartition(" = ")[2])
            self.each(because, [node.body], {**indices, node.index.text: index}, at, path, truth)
        elif kind == "label test":
            for each in because:
                self.name(each, path)
        elif kind == "scan":
            by = int(node.step.value) if node.step else 1
            place = {"since": step.get("first", at + by) - by}
            place["until"] = step.get("last", at - by) + by
            for each in because:
                self.expression(each, node.trigger, indices, place.get(node.kind, at), path)
        else:
            self.parts(because, node, indices, at, path)
        return None

    def scan(self, step, node, indices, at):
        for term in step.get("terms", []):
            offset = step["terms"][0]["position"] - step["first"]
            self.claim_number(node.body, indices, term["position"] - offset, term["value"])
        if "first" not in step:
            return
        first, last, inside = step["first"], step["last"], node.kind == "run"
        require({"since": last, "until": first}.get(node.kind, at) == at, "not from here")
        by = int(node.step.value) if node.step else 1
        ends = {"since": [first - by], "until": [last + by], "run": [first - by, last + by]}
        ends = ends[node.kind]
        for each in range(first, last + 1, by):
            self.claim_truth(node.trigger, indices, each, inside)
        for each in (end for end in ends if 1 <= end <= self.length):
            self.claim_truth(node.trigger, indices, each, not inside)

    def parts(self, because, whole, indices, at, path, top=True):
        """The numbers and conditions that some arithmetic is made of."""
        for step in because:
            nodes = [
                each
                for each in self.arithmetic(whole, top)
                if self.fits(step, each, indices, at)
                or (
                    isinstance(each, ast.Name)
                    and (step["kind"], step["text"]) == ("number", each.text)
                )
            ]
            require(nodes, "no part of the expression", step["text"])
            if self.fits(step, nodes[0], indices, at):
                self.expression(step, nodes[0], indices, at, path)
            else:
                self.claim_number(nodes[0], indices, at, step["value"])

    def arithmetic(self, node, top):
        built_in = isinstance(node, ast.Call) and node.name.text in ("abs", "min", "max")
        asks = isinstance(node, ast.Call) and node.name.text in ("missing", "best")
        opened = top and (asks or isinstance(node, ast.Comparison))
        if opened or built_in or isinstance(node, ast.Arithmetic | ast.Negative):
            for part in node.arguments if isinstance(node, ast.Call) else node.children():
                yield from self.arithmetic(part, False)
        else:
            yield node
