"""The segment classifier: its speed beside scikit-learn, its settings, and its use to rules.

    python benchmarks/segments.py speed           CullPDB to CB513 by LSA and kNN, beside the peer
    python benchmarks/segments.py settings        the choice of defaults, on a split of CullPDB
    python benchmarks/segments.py leak            the paper's seen figures, with and without a leak
    python benchmarks/segments.py tables          whether latent tables help rules
    python benchmarks/segments.py relabel [MODEL] whether relabelling helps a theory, and a model

RULELANG_DATA must name the folder of public data sets.
"""

import csv
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

K, RANK = 59, 15


def peer(metric):
    """The same pipeline from scikit-learn's parts. On unit vectors, distance ranks as cosine."""
    from sklearn.decomposition import TruncatedSVD
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.preprocessing import normalize

    def read(name, dropped=()):
        texts, classes = [], []
        with open(Path(os.environ["RULELANG_DATA"], "cullpdb", name)) as file:
            for row in (row for row in csv.DictReader(file) if row["id"] not in dropped):
                for run in re.finditer("([HG]+)|([EB]+)|([^HGEB]+)", row["expected"]):
                    texts.append(row["input"][run.start() : run.end()])
                    classes.append(run.lastindex)
        return texts, np.array(classes), np.array([len(text) for text in texts])

    words = CountVectorizer(analyzer=list, vocabulary="ACDEFGHIKLMNPQRSTVWY", dtype=np.float64)
    texts, classes, lengths = read("cb6133filtered.npy.csv", ("613", "940", "2264", "3496"))
    counts = words.transform(texts)
    shares = normalize(counts, "l1", axis=0)
    shares.data *= -np.log(shares.data)
    weights = 1 - np.asarray(shares.sum(axis=0)) / np.log(len(texts))
    svd = TruncatedSVD(RANK, algorithm="arpack", random_state=0)
    known = normalize(svd.fit_transform(counts.toarray() * weights / lengths[:, None]))
    knn = KNeighborsClassifier(K, algorithm="brute", metric=metric, n_jobs=-1)
    knn.fit(known, classes)
    texts, classes, lengths = read("cb513.npy.csv")
    new = normalize(svd.transform(words.transform(texts).toarray() * weights / lengths[:, None]))
    print(json.dumps({"accuracy": knn.score(new, classes), "segments": len(classes)}))


def speed(*metrics):
    ours = "-m rulelang segments amino_acids --train cullpdb --test cb513 --method lsa --json"
    commands = {"rulelang": [*ours.split(), "-k", str(K), "--rank", str(RANK)]}
    commands |= {f"scikit-learn, {m}": [__file__, "peer", m] for m in metrics or ["euclidean"]}
    first = None
    for name, arguments in commands.items():
        began = time.perf_counter()
        with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE) as child:
            result = json.load(child.stdout)
            usage = os.wait4(child.pid, 0)[2]
        wall, cpu = time.perf_counter() - began, usage.ru_utime + usage.ru_stime
        first = first or (wall, cpu)
        print(
            f"{name:24} {wall:6.2f} s ({wall / first[0]:.1f}x)  CPU {cpu:6.2f} s "
            f"({cpu / first[1]:.1f}x)  {usage.ru_maxrss / 1024:5.0f} MB  "
            f"{result['accuracy']:.2%} of {result['segments']:,}"
        )


def settings():
    """A tenth of CullPDB's families is held out. CB513 is not read."""
    import rulelang
    from rulelang.data import families
    from rulelang.segments import Vocabulary, convolution, fit
    from rulelang.segments.corpus import segments_of

    vocabulary = Vocabulary("amino_acids")
    data = rulelang.read("cullpdb", theory=vocabulary.theory)
    parts = families.deal(families.families(data), data.lengths, 10, np.random.default_rng(0))
    train, held = data.take(np.flatnonzero(parts)), data.take(np.flatnonzero(parts == 0))
    for name in ("amino_acids", "chemical_groups"):
        for energy in (0.8, 0.9, 0.95, 0.99):
            fitted = fit(name, train.records(0, 500), method="lsa", energy=energy)
            score = fitted.score(held)
            print(f"{name}, 500 chains, energy {energy}, rank {fitted.rank}: {score.accuracy:.2%}")
    new, _ = segments_of(vocabulary, held)
    tried = {
        50: [{}, {"most_decay": 2}, {"most_decay": 8}, {"epochs": 30}],
        500: [{}, {"decay": 3_000}, {"decay": 30_000}, {"epochs": 30}],
        len(train): [{}, {"reach": 1}, {"decay": 30_000}, {"steps": 8_000, "filters": 64}],
    }
    for chains, changes in tried.items():
        known, _ = segments_of(vocabulary, train.records(0, chains))
        for change in changes:
            began, recipe = time.process_time(), convolution.Recipe(**change)
            documents = vocabulary.documents(known.batch)
            weights = convolution.train(documents, known.classes, 3, 0, recipe=recipe)
            chances = convolution.apply(weights, vocabulary.documents(new.batch))[1]
            right = np.mean(chances.argmax(axis=1) == new.classes)
            print(f"{chains} chains, {change}: {right:.2%} in {time.process_time() - began:.1f} s")


def leak():
    """Seen segments of 50 chains, where a copy of each is among its own neighbours, and not."""
    from dataclasses import replace

    import rulelang
    from rulelang.segments import fit

    data, random = rulelang.read("cb513"), np.random.default_rng(0)
    draws = [data.take(random.choice(len(data), 50, replace=False)) for _ in range(20)]
    print("precision and recall of helix, strand and coil; the accuracy")
    for k, leaks in ((1, True), (1, False)):
        scores = []
        for fitted in (fit("amino_acids", draw, method="vsm", k=k) for draw in draws):
            again = replace(fitted.known, keys=fitted.known.keys + leaks)
            score = fitted.judge(again).score()
            scores.append([*(x for c in score.classes.values() for x in c[2:4]), score.accuracy])
        print(f"k = {k}, {'own neighbour' if leaks else 'left out':14}", end="")
        print((100 * np.mean(scores, axis=0)).round(1))


def tables():
    """Rules whose strengths are weighted windows of some tables, fitted by logistic regression."""
    from sklearn.linear_model import LogisticRegression

    import rulelang
    from rulelang.data import observed
    from rulelang.segments import fit

    flagship = rulelang.load("chou_fasman")
    train, test = (rulelang.read(name, theory=flagship) for name in ("cullpdb", "cb513"))
    sample, offsets, random = train.records(0, 500), range(-6, 7), np.random.default_rng(0)
    text = "input amino-acid : protein.\nclass helix = H, G.\nclass sheet = E, B.\n"
    text += "class coil = C, others.\nhelix. sheet. coil.\n"
    text += "".join(re.findall(r"(?ms)^table .*?\}\.\n", flagship.text))
    text += fit("amino_acids", train, method="lsa", rank=4).tables("latent")
    text += fit("chemical_groups", train, method="lsa", rank=4).tables("chemical")
    for n in range(1, 5):
        entries = (f"{letter}: {random.uniform(-1, 1):.3f}" for letter in "ACDEFGHIKLMNPQRSTVWY")
        text += f"table random-{n} = {{{', '.join(entries)}}}.\n"
    kinds = {
        name: [f"{name}-{n}" for n in range(1, 5)] for name in ("latent", "chemical", "random")
    }
    own = list(flagship.program.tables)
    choices = {"Chou-Fasman": own, **kinds, **{f"Chou-Fasman + {k}": own + kinds[k] for k in kinds}}
    for title, names in choices.items():
        terms = [f"{name}(amino-acid@{k})" for name in names for k in offsets]
        values = "".join(f"value x{n} = {term}.\n" for n, term in enumerate(terms))
        shown = rulelang.parse(text + values).predict(
            sample, show=[f"x{n}" for n in range(len(terms))]
        )
        features = np.column_stack([shown[name] for name in shown.shown])
        model = LogisticRegression(solver="newton-cholesky")
        model.fit(features, observed(sample, flagship.program))
        rules = "".join(
            f"strength {name} = {bias:.3f}"
            + "".join(f" + {w:.3f} * {term}" for w, term in zip(row, terms, strict=True))
            + ".\n"
            for name, row, bias in zip(shown.classes, model.coef_, model.intercept_, strict=True)
        )
        _report(f"tables: {title}", rulelang.parse(text + rules).predict(test))


def relabel(*models):
    import rulelang
    from rulelang.segments import fit

    train, test = rulelang.read("cullpdb"), rulelang.read("cb513")
    true = fit("amino_acids", train)
    for predictor in map(rulelang.load, ("chou_fasman", *models)):
        own = fit("amino_acids", train.records(0, 2000), spans=predictor)
        _report(predictor.name, predictor.predict(test))
        _report("  relabelled, fitted to true segments", true.relabel(predictor).predict(test))
        _report("  relabelled, fitted to its own spans", own.relabel(predictor).predict(test))


def _report(title, result):
    score = result.score()
    print(f"{title:40} Q3 {score.accuracy:.1%}  SOV {score.sov:.1%}", flush=True)


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (speed, peer, settings, leak, tables, relabel)}
    if len(sys.argv) < 2 or sys.argv[1] not in jobs:
        sys.exit(__doc__)
    jobs[sys.argv[1]](*sys.argv[2:])
