"""A skill as an app: a short front page, the guide behind it, and an action for each script.

Nothing of a skill is ever run to import it.
"""

import asyncio
import re
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote

from string_runtime.effects.files import FoundFile
from string_runtime.errors import FormatError, NotAllowed
from string_runtime.formats.inert import link
from string_runtime.formats.table import is_page
from string_runtime.packages.contents import guides, package_files, real_inside
from string_runtime.packages.importers.importer import Draft, Offer, WrittenPage, content_of
from string_runtime.packages.importers.inert import inert_file, inert_line, inert_markdown
from string_runtime.packages.importers.pages import lay_out
from string_runtime.packages.importers.references import gather_page
from string_runtime.packages.importers.skills.actions import (
    credentials,
    script_actions,
    script_sources,
)
from string_runtime.packages.location import SKILL
from string_runtime.paths import path_of
from string_runtime.phrases import some
from string_runtime.sfmd.document import Document, Region
from string_runtime.sfmd.frontmatter import read_frontmatter
from string_runtime.sfmd.parse import parse
from string_runtime.store.packages import ENTRY

_SECTIONS = 16
_FILES = 12
_KEPT_FIELDS = ("license", "compatibility", "version")
_DESCRIPTIVE_FIELDS = ("name", "description", "metadata", "title", "author", "tags", *_KEPT_FIELDS)


async def convert(offer: Offer) -> list[Draft]:
    folder = offer.folder
    # A skill's folder bears its name. Any other folder, such as Downloads, only holds the file.
    if not folder and offer.local and read_frontmatter(offer.data)[0].name == offer.name:
        folder = path_of(offer.uri).parent
    if folder:
        return await asyncio.to_thread(_from_folder, folder, offer)
    files, notes = await gather_page(offer)
    del files[ENTRY]
    return [await asyncio.to_thread(skill_app, offer.name, offer.data, files, notes)]


def _from_folder(root: Path, offer: Offer) -> list[Draft]:
    drafts = []
    for guide in sorted(guides(offer.gate, root)):
        folder, part = guide.parent, "/".join(guide.parent.relative_to(root).parts)
        if offer.part not in ("", part, folder.name) and part:
            continue
        # People link skills into their own collection; a download's links must stay inside it.
        files, notes = package_files(
            offer.gate, folder if offer.local else real_inside(folder, root)
        )
        if guide.name not in files:
            raise NotAllowed(f"The policy does not let {guide} be read.")
        text = content_of(files.pop(guide.name))
        drafts.append(skill_app(folder.name if part else offer.name, text, files, notes, part))
    return drafts


def skill_app(
    name: str,
    guide: bytes,
    bundled: Mapping[str, bytes | FoundFile],
    notes: list[str],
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

    files: dict[str, WrittenPage | bytes | FoundFile] = dict(bundled)
    defused = []
    for path, content in bundled.items():
        if is_page(path):
            data = content_of(content)
            files[path] = inert_file(data)
            if files[path] != data:
                defused.append(path)
    if defused:
        notes.append(f"SFMD markup became plain text in {some(defused)}.")
    text = inert_file(inert_markdown(guide[start:].decode(errors="replace")).encode() + b"\n")
    document = parse(text)
    files[SKILL] = text

    scripts = script_sources(bundled)
    entries, unconverted = script_actions(scripts)
    name = front.name or name
    kept = {key: front.fields.get(key) for key in _KEPT_FIELDS}
    pages = lay_out(
        name,
        front.title or _title(document) or name,
        front.description,
        entries,
        fields=kept | {"requires": credentials(scripts)},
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
    tops = {re.sub("(?s)/.*", "/", path) for path in bundled}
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
