"""`jaxsal import-gaze`."""

from argparse import Namespace
from dataclasses import fields

from jaxsal.cli.inputs import input_files, printable
from jaxsal.recordings import importing
from jaxsal.recordings.options import Options


def import_gaze(arguments: Namespace) -> None:
    named = {field.name: getattr(arguments, field.name) for field in fields(Options)}
    summary = importing.import_gaze(
        input_files(arguments.tables, (".csv", ".tsv", ".txt", ".xls")),
        arguments.images,
        arguments.out,
        arguments.columns,
        {name: value for name, value in named.items() if value is not None},
        check_alignment=arguments.check_alignment,
    )
    for kind, count in summary["tables"].items():
        print(f"{count:>9,}  table{'s' * (count > 1)}: {kind}")
    for what, count in summary["counts"].items():
        print(printable(f"{count:>9,}  {what}"))
    if without := summary["images_without_gaze"]:
        print(f"{len(without):>9,}  images left out, having no gaze")
    print(
        "Wrote {fixations:,} fixations of {observers} observers on {images} images".format_map(
            summary
        ),
        end="",
    )
    print(printable(f" in {arguments.out}. Look at {arguments.out / importing.SHEET}."))
