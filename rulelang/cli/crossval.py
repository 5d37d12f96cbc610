"""`rulelang crossval`: the rules, a plain network and the refined theory, on the same folds."""

from __future__ import annotations

import json
from contextlib import ExitStack
from typing import Any

import click

from rulelang.api.loading import FeatureSources
from rulelang.api.theory import Theory
from rulelang.cli.cluster_options import cluster_option
from rulelang.cli.command import command
from rulelang.cli.data_options import Reading, data_options, given_sources, read_data
from rulelang.cli.feature_options import training_feature_options
from rulelang.cli.options import names_option, set_option, split_names
from rulelang.cli.refine import training_options
from rulelang.cli.terminal import ProgressBar, note


def _sizes(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> list[int]:
    try:
        return [int(size) for size in split_names(ctx, param, given)]
    except ValueError:
        raise click.BadParameter("write whole numbers, as in 5,10,20") from None


@command(
    "rulelang crossval my.rules labelled.csv --folds 10",
    "rulelang crossval chou_fasman qian-sejnowski --splits 10 --curve",
)
@click.argument("theory_path", metavar="THEORY")
@click.argument("data", nargs=-1)
@click.option("--folds", type=int, metavar="K", help="Test on each of K parts.  [default: 5]")
@click.option("--splits", type=int, metavar="N", help="Test on N random splits in place of folds.")
@click.option(
    "--test-share",
    type=float,
    default=1 / 3,
    metavar="SHARE",
    help="The share of the records that a random split tests on.  [default: a third]",
)
@click.option("--leave-one-out", is_flag=True, help="Test on each record, or family, in turn.")
@click.option(
    "--together/--plain",
    default=True,
    help="Keep duplicates and near-duplicates in one fold (the default), or deal records singly.",
)
@names_option(
    "--method",
    "methods",
    metavar="NAMES",
    help="Of rules, ann, fskbann, no-rules and default.  [default: rules,ann,default]",
)
@click.option("--curve", is_flag=True, help="The measure by training size, with and without rules.")
@click.option(
    "--sizes", multiple=True, callback=_sizes, metavar="N,N", help="The curve's training sizes."
)
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
@training_feature_options
@training_options
@set_option
@cluster_option
@data_options
def crossval(
    theory_path: str,
    data: tuple[str, ...],
    methods: tuple[str, ...],
    curve: bool,
    sizes: list[int],
    as_json: bool,
    cluster: str | None,
    consts: dict[str, str],
    features: FeatureSources,
    reading: Reading,
    **options: Any,
) -> None:
    """Compare the rules, a plain network and the refined theory on records that none trained on.

    Under each class stands its recall, and under r(class) its correlation coefficient. The spread
    is the standard deviation of the accuracy from fold to fold.
    """
    from rulelang.learning import validation

    theory = Theory.from_file(theory_path, consts=consts)
    with ExitStack() as stack:
        runner: Any = validation
        if cluster is None:
            records: Any = read_data(data, reading, theory)
        else:
            from rulelang.cluster import Cluster

            records, options = given_sources(data, {**reading, **options})
            runner = stack.enter_context(Cluster(cluster, notes=note))
        options["features"] = features.for_training()
        if methods:
            options["methods"] = methods
        bar = stack.enter_context(ProgressBar("training", 1))
        options["progress"] = lambda done, _: bar.update(done)
        result = (
            runner.curve(theory, records, sizes=sizes, **options)
            if curve or sizes
            else runner.crossval(theory, records, **options)
        )
    print(json.dumps(result.to_dict(), indent=2) if as_json else result)
