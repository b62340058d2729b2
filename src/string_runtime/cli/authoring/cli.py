"""`sfmd`: the commands. Each imports what it needs, so that `--help` and `check` start quickly."""

import os
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from string_runtime.errors import InvalidPayload, StringError
from string_runtime.phrases import counted

if TYPE_CHECKING:
    from string_runtime.packages.checking import Report

program = typer.Typer(
    help="Write, check, publish and sign SFMD apps and sites.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)

Page = Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A Markdown page.")]
Folder = Annotated[Path, typer.Argument(help="A folder of Markdown pages.")]


class Kind(StrEnum):
    APP = "app"
    TOOL = "tool"
    SITE = "site"


def _label(path: Path) -> str:
    path = Path(os.path.abspath(path))
    inside = path.is_relative_to(Path.cwd())
    return typer.format_filename(path.relative_to(Path.cwd()) if inside else path)


@program.command()
def new(
    path: Annotated[Path, typer.Argument(help="The folder to fill, or a page's name.")],
    kind: Annotated[Kind, typer.Option("--type", "-t", help="What to start.")] = Kind.APP,
) -> None:
    """Start an app, a tool or a site."""
    from string_runtime.cli.authoring.starters import create
    from string_runtime.sfmd.words import quote

    typer.echo(f"Created {', '.join(map(_label, create(path, kind)))}.")
    where = quote(_label(path))
    following = (
        f"sfmd serve {where}" if kind is Kind.SITE else f"string main {quote(f'/install {where}')}"
    )
    typer.echo(f"next: {following}")


@program.command()
@program.command("validate", hidden=True)
def check(
    paths: Annotated[list[Path] | None, typer.Argument(help="Pages or folders.")] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")] = False,
) -> None:
    """Give the file, line, cause and fix of every problem. Exits with 1 if any is an error."""
    from string_runtime.packages.checking import check

    raise typer.Exit(_show(check(paths or [Path()]), strict=strict))


def _show(report: "Report", *, strict: bool, quiet: bool = False) -> bool:
    """Whether the pages fail."""
    for finding in report.findings:
        typer.secho(finding.describe(_label), fg="yellow" if finding.problem.warning else "red")
    if report.findings or not quiet:
        typer.echo(report.summary())
    return bool(report.findings if strict else report.errors)


@program.command()
def serve(
    folder: Folder = Path(),
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option("--port", "-p", min=0, max=65535, help="0: any.")] = 8000,
) -> None:
    """Serve a folder: HTML to browsers, and Markdown to agents. Edits show at once."""
    from string_runtime.site.listen import listen
    from string_runtime.site.serve import SiteApp

    listen(SiteApp(folder), host, port)


@program.command()
def build(
    folder: Folder = Path(),
    out: Annotated[Path, typer.Option("--out", "-o", help="Where to write.")] = Path("dist"),
    strict: Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")] = False,
) -> None:
    """Write a folder as a site for any static host. Exits with 1 if a page has an error."""
    from string_runtime.packages.checking import Report, check
    from string_runtime.site.build import build, unpublished
    from string_runtime.site.folder import Folder
    from string_runtime.site.site import Site

    site = Site(Folder(folder))
    pages = [folder / name for name in site.routes if name in site.files]
    if not pages:
        raise InvalidPayload(f"{folder} holds no Markdown page.")
    report = Report(len(pages), (*check(pages).findings, *unpublished(site)))
    failed = _show(report, strict=strict, quiet=True)
    faults = build(site, out)
    for fault in faults:
        typer.secho(f"Not built: {fault}", fg="red")
    built = len(pages) - len(site.menus & site.routes.keys())
    typer.echo(f"Built {counted(built, 'page')} in {_label(out)}.")
    raise typer.Exit(failed or bool(faults))


@program.command("compile")
def compile_pages(
    path: Annotated[Path, typer.Argument(help="A page, or a folder of pages.")] = Path(),
    out: Annotated[str, typer.Option("--out", "-o", help="Another file, or - to print.")] = "",
    force: Annotated[bool, typer.Option("--force", help="Refill blocks that differ.")] = False,
) -> None:
    """Put the parts of PAGE.source/ into the page, as blocks."""
    from string_runtime.cli.authoring.parts import compiled, pages_with_parts
    from string_runtime.effects.disk.atomic import write_atomically

    pages = pages_with_parts(path)
    if out and len(pages) > 1:
        raise InvalidPayload(f"--out takes one page, and {path} has {len(pages)} to compile.")
    sources = {Path(out or page): compiled(page, force=force) for page in pages}
    if out == "-":
        return typer.echo(sources[Path(out)], nl=False)
    for target, source in sources.items():
        write_atomically(target, source)
    return _list("Compiled", list(sources))


@program.command()
def extract(
    page: Page,
    force: Annotated[bool, typer.Option("--force", help="Replace parts that differ.")] = False,
) -> None:
    """Move the page's blocks into PAGE.source/: the reverse of compile."""
    from string_runtime.cli.authoring import parts

    _list("Extracted", parts.extract(page, force=force))


@program.command()
def fix(page: Page) -> None:
    """Append an include for each part of PAGE.source/ that the page does not use."""
    from string_runtime.cli.authoring.parts import include_orphans

    _list("Included", include_orphans(page))


@program.command()
def clean(page: Page) -> None:
    """Delete each part of PAGE.source/ that the page does not use."""
    from string_runtime.cli.authoring.parts import delete_orphans

    _list("Deleted", delete_orphans(page))


def _list(verb: str, paths: list[Path]) -> None:
    typer.echo(f"{verb} {', '.join(map(_label, paths)) or 'nothing'}.")


@program.command()
def keygen(
    path: Annotated[Path | None, typer.Argument(help="By default, in STRING_ROOT.")] = None,
) -> None:
    """Make an Ed25519 key to sign packages with."""
    from string_runtime.cli.authoring import keys
    from string_runtime.trust.signing import key_name, public_key

    path = path or keys.default_key()
    name = key_name(public_key(keys.generate(path)))
    typer.echo(f"Wrote key {name} to {_label(path)}. Keep it private, and keep a copy.")


@program.command()
def sign(
    folder: Annotated[Path, typer.Argument(help="An app's folder.")] = Path(),
    key: Annotated[Path | None, typer.Option("--key", "-k", envvar="SFMD_KEY")] = None,
) -> None:
    """Sign every file of an app, into its string.sig."""
    from string_runtime.cli.authoring import keys
    from string_runtime.trust.signing import key_name

    key = key or keys.default_key()
    private = keys.load(key, os.environ.get("SFMD_KEY_PASSPHRASE"))
    signature = keys.sign_folder(Path(os.path.abspath(folder)), key, private)
    files = counted(len(signature.files), "file")
    typer.echo(f"Signed {files} with key {key_name(signature.key)}.")


def main() -> None:
    try:
        program(prog_name="sfmd")
    except StringError as error:
        sys.exit(f"sfmd: {error.message}")
    except OSError as error:
        sys.exit(f"sfmd: {error.filename or 'Failed'}: {error.strerror}.")
