"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Option

ConfigPath = Annotated[Path, Option("--config", help="The project's config.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Out = Annotated[Path, Option(help="The file to write: .csv, .tsv, .jsonl or .parquet.")]
ModelVersion = Annotated[int | None, Option("--version", help="A version other than the champion.")]
At = Annotated[str | None, Option(help="Epoch seconds or ISO 8601.", show_default="the end of the log")]
