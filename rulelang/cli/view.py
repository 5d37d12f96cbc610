"""`rulelang view`: a live page."""

from __future__ import annotations

import webbrowser
from collections.abc import Sequence
from contextlib import suppress
from threading import Thread

import click

from rulelang.api.loading import FeatureSources, load_all
from rulelang.api.viewing import Viewer
from rulelang.cli.command import command
from rulelang.cli.data_options import Reading, data_options, given_sources, read_data
from rulelang.cli.feature_options import feature_options
from rulelang.cli.options import engine_option, reading_arguments, set_option
from rulelang.cli.terminal import note
from rulelang.errors import RulelangError
from rulelang.runtime.cache import keeping_no_code


@command("rulelang view my.rules labelled.csv", "rulelang view genes genome.gbff --no-browser")
@click.argument("theory")
@click.argument("paths", metavar="[DATA]...", nargs=-1)
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=0,
    metavar="N",
    help="The port on 127.0.0.1.  [default: any free one]",
)
@feature_options
@set_option
@engine_option
@data_options
def view(
    theory: str,
    paths: Sequence[str],
    no_browser: bool,
    port: int,
    consts: dict[str, str],
    engine: str,
    features: FeatureSources,
    reading: Reading,
) -> None:
    """Open a page that explains any position, and follows each save of the theory.

    THEORY is a .rules file, a bundled name or a .safetensors model. The page is served to this
    machine alone, until Ctrl-C.
    """
    try:
        from rulelang.api.view_server import serve
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != "tornado":
            raise
        raise RulelangError("the live page needs Tornado: pip install 'rulelang[view]'") from None

    def ready(address: str) -> None:
        click.echo(address)
        note("watching for changes; Ctrl-C stops")
        if not no_browser:  # A browser that runs in the terminal returns only when it is closed.
            Thread(target=webbrowser.open, args=[address], daemon=True).start()

    given_sources(paths, reading)
    viewer = Viewer(
        lambda: load_all([theory], features, consts),
        lambda sources, predictor: read_data(sources, reading, predictor),
        [theory, *filter(None, [reading["labels"]]), *features.files],
        paths,
        reading_arguments(),
        engine,
    )
    with keeping_no_code(), suppress(KeyboardInterrupt):
        serve(viewer, port, ready)
