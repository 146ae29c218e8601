"""Checks on the files that a command will write, made before its slow work."""

from pathlib import Path

import click


def check_folder(_context: click.Context, _option: click.Parameter, path: Path) -> Path:
    if not path.parent.is_dir():
        raise click.BadParameter(f"there is no folder {path.parent}")
    return path


def check_picture(
    context: click.Context, option: click.Parameter, path: Path | None
) -> Path | None:
    if path and path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise click.BadParameter("the name must end in .png, .svg or .pdf")
    return path and check_folder(context, option, path)
