"""Remake each accuracy figure of docs/results.md, with default options and the public data sets.

Each figure has a sub-command: see `python benchmarks/accuracy.py --help`.
"""

import time

import click
import numpy as np

import rulelang
from rulelang.data.families import joined
from rulelang.learning.validation import crossval

threads_option = click.option("--threads", type=int, help="[default: one per core]")


@click.group(help=__doc__.splitlines()[0])
def main():
    pass


def load(theory_name, *data_names):
    theory = rulelang.load(theory_name)
    return theory, *(rulelang.read(name, theory=theory) for name in data_names)


def timed_refine(theory, data, **options):
    wall, cpu = time.perf_counter(), time.process_time()
    model = theory.refine(data, **options)
    return model, f"{time.perf_counter() - wall:.0f} s, {time.process_time() - cpu:.0f} s of CPU"


def sharing_a_word(batch, length):
    """A key for each chain, the same for all that are linked by a shared run of residues."""
    text, first, pairs = "".join(next(iter(batch.columns.values())).tolist()), {}, []
    for record in range(len(batch)):
        for at in range(batch.offsets[record], batch.offsets[record + 1] - length + 1):
            pairs.append((first.setdefault(text[at : at + length], record), record))
    return joined(np.array(pairs), len(batch))


@main.command()
@click.option("--related", is_flag=True, help="Keep chains that share a 6-mer on one side.")
@threads_option
def table3(related, threads):
    """All 128 chains, in ten random splits of 85 and 43."""
    theory, chains = load("chou_fasman", "qian-sejnowski")
    together = sharing_a_word(chains, 6) if related else False
    methods = ["rules", "ann", "fskbann", "default"]
    print(crossval(theory, chains, splits=10, together=together, methods=methods, threads=threads))


@main.command("qian-sejnowski")
@threads_option
def qian_sejnowski(threads):
    """Qian and Sejnowski's training set to their test set, with five seeds."""
    theory, train, test = load("chou_fasman", "qian-sejnowski:train", "qian-sejnowski:test")
    accuracies = []
    for seed in range(5):
        model, took = timed_refine(theory, train, seed=seed, threads=threads)
        accuracies.append(100 * model.predict(test).score().accuracy)
        print(f"seed {seed}: Q3 {accuracies[-1]:.2f} ({took})", flush=True)
    print(f"mean Q3 {np.mean(accuracies):.2f}")


def train_and_test(names, output, threads):
    theory, train, test = load(*names)
    model, took = timed_refine(theory, train, threads=threads)
    if output:
        model.save(output)
    print(f"trained in {took}")
    for each in (theory, model):
        score = each.predict(test).score()
        extra = (
            f"span F1 {100 * score.spans.f1:.2f}" if score.spans else f"SOV {100 * score.sov:.1f}"
        )
        print(f"{each.name}: accuracy {100 * score.accuracy:.2f}, {extra}")


@main.command()
@click.option("-o", "--output", help="Keep the model in this file.")
@threads_option
def cb513(output, threads):
    """CullPDB to CB513."""
    train_and_test(("chou_fasman", "cullpdb", "cb513"), output, threads)


@main.command()
@click.option("-o", "--output", help="Keep the model in this file.")
@threads_option
def chunking(output, threads):
    """CoNLL-2000's training set to its test set."""
    train_and_test(("chunking", "conll2000:train", "conll2000:test"), output, threads)


@main.command()
@click.option("--together", is_flag=True, help="Leave out a family of near-duplicates at a time.")
@click.option("--seeds", default=5, show_default=True)
@threads_option
def promoters(together, seeds, threads):
    """Leave-one-out on the 106 promoter records."""
    theory, records = load("promoters", "promoters")
    errors, options = [], {"leave_one_out": True, "together": together, "threads": threads}
    for seed in range(seeds):
        score = crossval(theory, records, methods=["default"], seed=seed, **options).pooled[
            "default"
        ]
        errors.append(score.positions - score.correct)
        print(f"seed {seed}: {errors[-1]} errors", flush=True)
    print(f"median {np.median(errors):g} errors")


@main.command()
@threads_option
def splice(threads):
    """Ten folds of the splice junctions: plain, and with near-duplicates together."""
    theory, records = load("splice", "splice")
    for together in (False, True):
        print(crossval(theory, records, folds=10, together=together, threads=threads), end="\n\n")


if __name__ == "__main__":
    main()
