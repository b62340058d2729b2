"""One skill as an app: a short front page, the guide behind it, and an action for each script."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import quote

from string_runtime.documents.files import is_page
from string_runtime.errors import FormatError
from string_runtime.formats.inert import link
from string_runtime.packages.importers.importer import Draft, Page
from string_runtime.packages.importers.inert import inert_file, inert_line, inert_markdown
from string_runtime.packages.importers.pages import lay_out
from string_runtime.packages.importers.skills.actions import credentials, script_actions
from string_runtime.packages.location import SKILL
from string_runtime.phrases import some
from string_runtime.sfmd.document import Document, Region
from string_runtime.sfmd.frontmatter import read_frontmatter
from string_runtime.sfmd.parse import parse

_SECTIONS = 16
_FILES = 12
_KEPT_FIELDS = ("license", "compatibility", "version")
_DESCRIPTIVE_FIELDS = ("name", "description", "metadata", "title", "author", "tags", *_KEPT_FIELDS)


def skill_app(
    name: str,
    guide: bytes,
    bundled: Mapping[str, bytes | Path],
    notes: Sequence[str],
    part: str = "",
) -> Draft:
    """`bundled` is every other file of the skill."""
    if not guide.strip():
        raise FormatError(f"The {SKILL} of {name} is empty.")
    guide = b"\n".join(guide.splitlines())
    front, start, problems = read_frontmatter(guide)
    notes = [*notes, *(problem.describe(SKILL) for problem in problems)]
    if ignored := [key for key in front.fields if key not in _DESCRIPTIVE_FIELDS]:
        notes.append(f"Frontmatter that String does not act on: {some(ignored)}.")

    files: dict[str, Page | bytes | Path] = dict(bundled)
    defused = []
    for path, content in bundled.items():
        if is_page(path):
            data = content.read_bytes() if isinstance(content, Path) else content
            files[path] = inert_file(data)
            defused += [path] * (files[path] != data)
    if defused:
        notes.append(f"SFMD markup became plain text in {some(defused)}.")
    text = inert_file(inert_markdown(guide[start:].decode(errors="replace")).encode() + b"\n")
    document = parse(text)
    files[SKILL] = text

    entries, unconverted = script_actions(bundled)
    name = front.name or name
    kept = {key: front.fields.get(key) for key in _KEPT_FIELDS}
    pages = lay_out(
        name,
        front.title or (_title(document) or name),
        front.description,
        entries,
        fields=kept | {"requires": credentials(bundled)},
        remarks=_contents(document, bundled),
        taken=[path.removesuffix(".md") for path in files],
    )
    return Draft(name, {**files, **pages}, notes=(*notes, *unconverted), part=part)


def _title(guide: Document) -> str:
    first = next(iter(guide.regions.values()), None)
    return first.title if first and first.level == 1 else ""


def _contents(guide: Document, bundled: Mapping[str, object]) -> str:
    sections = _sections(guide)
    lines = [f"[Whole guide]({SKILL}){', or one section:' if sections else ''}"]
    above: list[int] = []
    for section in sections:
        above = [*(level for level in above if level < section.level), section.level]
        address = link(inert_line(section.title) or section.id, f"{SKILL}#{section.id}")
        lines.append(f"{'  ' * (len(above) - 1)}- {address}")
    tops = {path.partition("/")[0] + "/" * ("/" in path) for path in bundled}
    shown = sorted(top for top in tops if not top.upper().startswith("LICENSE"))
    if shown:
        links = [link(inert_line(path) or "file", quote(path)) for path in shown]
        lines += ("", f"Files: {some(links, _FILES)}")
    return "\n".join(lines)


def _sections(guide: Document) -> list[Region]:
    """The headings below the title, to as many levels as make a short list."""
    headings = list(guide.regions.values())[1 if _title(guide) else 0 :]
    levels = sorted({heading.level for heading in headings})
    for deepest in reversed(levels[:3]):
        chosen = [heading for heading in headings if heading.level <= deepest]
        if len(chosen) <= _SECTIONS or deepest == levels[0]:
            return chosen[: _SECTIONS * 2]
    return []
