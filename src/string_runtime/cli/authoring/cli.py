"""The commands of `sfmd`. Those that need a web server or cryptography import it themselves."""

import os
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from string_runtime.cli.authoring import parts
from string_runtime.effects.disk.atomic import write_atomically
from string_runtime.effects.gate import UNRULED
from string_runtime.errors import Conflict, InvalidPayload, StringError
from string_runtime.packages import checking
from string_runtime.packages.location import Location, package_name
from string_runtime.phrases import counted
from string_runtime.sfmd.words import quote
from string_runtime.trust.signing import key_name, public_key

program = typer.Typer(
    help="Write, check, publish and sign SFMD apps and sites.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)

PageArgument = Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A Markdown page.")]
Folder = Annotated[Path, typer.Argument(help="A folder of Markdown pages.")]


class StarterType(StrEnum):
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
    kind: Annotated[
        StarterType, typer.Option("--type", "-t", help="What to start.")
    ] = StarterType.APP,
) -> None:
    """Start an app, a tool or a site."""
    typer.echo(f"Created {', '.join(map(_label, _create(path, kind)))}.")
    where = quote(_label(path))
    if kind is StarterType.SITE:
        typer.echo(f"next: sfmd serve {where}")
    else:
        typer.echo(f"next: string main {quote(f'/install {where}')}")


@program.command()
def check(
    paths: Annotated[list[Path] | None, typer.Argument(help="Pages or folders.")] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")] = False,
) -> None:
    """Give the file, line, cause and fix of every problem. Exits with 1 if any is an error."""
    raise typer.Exit(_show(checking.check(UNRULED, paths or [Path()]), strict=strict))


def _show(report: checking.CheckReport, *, strict: bool, quiet: bool = False) -> bool:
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
    from string_runtime.site.serve import SiteApp, listen

    listen(SiteApp(folder), host, port)


@program.command()
def build(
    folder: Folder = Path(),
    out: Annotated[Path, typer.Option("--out", "-o", help="Where to write.")] = Path("dist"),
    strict: Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")] = False,
) -> None:
    """Write a folder as a site for any static host. Exits with 1 if a page has an error."""
    from string_runtime.site.build import build
    from string_runtime.site.folder import Folder
    from string_runtime.site.problems import site_problems
    from string_runtime.site.site import Site

    site = Site(Folder(folder))
    pages = [folder / name for name in site.routes if name in site.files]
    if not pages:
        raise InvalidPayload(f"{folder} holds no Markdown page.")
    report = checking.CheckReport(
        len(pages), (*checking.check(UNRULED, pages).findings, *site_problems(site))
    )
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
    pages = parts.pages_with_parts(path)
    if out and len(pages) > 1:
        raise InvalidPayload(f"--out takes one page, and {path} has {len(pages)} to compile.")
    sources = {Path(out or page): parts.compiled(page, force=force) for page in pages}
    if out == "-":
        typer.echo(sources[Path(out)], nl=False)
        return
    for target, source in sources.items():
        write_atomically(target, source)
    _list("Compiled", list(sources))


@program.command()
def extract(
    page: PageArgument,
    force: Annotated[bool, typer.Option("--force", help="Replace parts that differ.")] = False,
) -> None:
    """Move the page's blocks into PAGE.source/: the reverse of compile."""
    _list("Extracted", parts.extract(page, force=force))


@program.command()
def fix(page: PageArgument) -> None:
    """Append an include for each part of PAGE.source/ that the page does not use."""
    _list("Included", parts.include_orphans(page))


@program.command()
def clean(page: PageArgument) -> None:
    """Delete each part of PAGE.source/ that the page does not use."""
    _list("Deleted", parts.delete_orphans(page))


def _list(verb: str, paths: list[Path]) -> None:
    typer.echo(f"{verb} {', '.join(map(_label, paths)) or 'nothing'}.")


@program.command()
def keygen(
    path: Annotated[Path | None, typer.Argument(help="By default, in STRING_ROOT.")] = None,
) -> None:
    """Make an Ed25519 key to sign packages with."""
    from string_runtime.cli.authoring import keys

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


def _create(path: Path, kind: str) -> list[Path]:
    """Fill the folder `path`; or, when it names a page, write only that. Nothing is overwritten."""
    starters = sorted((Path(__file__).with_name("starter") / kind).glob("*.md"))
    path = Path(os.path.abspath(path))
    alone = path.suffix == ".md" and len(starters) == 1
    name = package_name(Location(str(path), path).name)
    targets = {path if alone else path / starter.name: starter for starter in starters}
    if taken := [target for target in targets if os.path.lexists(target)]:
        raise Conflict(f"{taken[0]} exists already. Choose another name.")
    for target, starter in targets.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(starter.read_bytes().replace(b"NAME", name.encode()))
    return list(targets)
