"""The options of the commands that write reports."""

from pathlib import Path
from typing import Annotated

import typer

Html = Annotated[Path | None, typer.Option(help="Write a self-contained HTML report to this file.")]
Junit = Annotated[Path | None, typer.Option(help="Write JUnit XML to this file.")]
Markdown = Annotated[
    Path | None, typer.Option(help="Write a summary for a pull request to this file, or - to print it.")
]
Csv = Annotated[Path | None, typer.Option(help="Write a row for each attempt to this file.")]
Unmasked = Annotated[bool, typer.Option("--unmasked", help="Show card numbers, PINs and other sensitive values.")]
Baseline = Annotated[
    str | None,
    typer.Option(
        help="Fail only on a regression against: a run's id, previous, published, a version's number, build:LABEL, "
        "or a file from run --json."
    ),
]
