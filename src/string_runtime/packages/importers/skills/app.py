"""A skill as an app: a short front page, the guide behind it, and an action for each script.

Nothing of a skill is ever run to import it.
"""

import asyncio
import os
import re
import zlib
from codecs import BOM_UTF8
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from string_runtime.effects.files import FoundFile
from string_runtime.effects.walk import Passed
from string_runtime.errors import FormatError, InvalidTarget, LoadError, NotAllowed, StringError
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
from string_runtime.packages.summary import flatten
from string_runtime.paths import path_of
from string_runtime.phrases import some
from string_runtime.sfmd.action_writer import without_accents
from string_runtime.sfmd.document import Document, Region
from string_runtime.sfmd.frontmatter import STARTED_BY_USER, is_started_by_user, read_frontmatter
from string_runtime.sfmd.parse import parse
from string_runtime.store.packages import ENTRY
from string_runtime.text.text import Text

_SECTIONS = 16
_FILES = 12
_KEPT_FIELDS = ("license", "compatibility", "version")
_DESCRIPTIVE_FIELDS = ("name", "description", "metadata", "title", "author", "tags", *_KEPT_FIELDS)
_HEEDED = ("argument-hint", STARTED_BY_USER)
# As it was written, since YAML would take `[file]` for a list.
_ARGUMENT_HINT = re.compile(r"(?mi)^argument-hint *: *([^\s|>].*)")
_QUOTES = "\"' "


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
    """A skill that cannot be imported is named, and stops none of the others."""
    drafts, passed = [], Passed()
    failures: list[tuple[str, StringError]] = []
    for guide in sorted(guides(offer.gate, root, passed)):
        part = "/".join(guide.parent.relative_to(root).parts)
        if offer.part not in ("", part, guide.parent.name) and part:
            continue
        try:
            drafts.append(_one_skill(root, guide, part, offer))
        except StringError as error:
            failures.append((part, error))
        except OSError as error:
            failures.append((part, LoadError(f"{error.filename}: {error.strerror}.")))
    if failures and not drafts:
        raise failures[0][1]
    skipped = [f"Left out {flatten(part)}: {error.message}" for part, error in failures]
    unseen = passed.others + passed.unreadable + passed.withheld
    if unseen and not offer.part:
        skipped.append(f"Left out what cannot be read: {flatten(some(unseen, _FILES))}.")
    return [replace(first, skipped=tuple(skipped)) for first in drafts[:1]] + drafts[1:]


def _one_skill(root: Path, guide: Path, part: str, offer: Offer) -> Draft:
    folder, real = guide.parent, Path(os.path.realpath(guide))
    # People link skills into their own collection; a download's links must stay inside it.
    if not offer.local:
        real_inside(guide, root)
        real_inside(folder, root)
    if real.suffix.lower() != ".md":
        raise InvalidTarget(f"{guide.name} is a link to something other than Markdown.")
    # A guide that is a link to another skill's may have that skill's files linked beside it.
    linked = real.parent if real.name.lower() == SKILL.lower() else real
    files, notes = package_files(offer.gate, folder, (Path(os.path.realpath(folder)), linked))
    if guide.name not in files:
        raise NotAllowed(f"The policy does not let {guide} be read.")
    text = content_of(files.pop(guide.name))
    return skill_app(folder.name if part else offer.name, text, files, notes, part)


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
    guide = b"\n".join(Text.of(guide).data.splitlines())
    front, start, problems = read_frontmatter(guide)
    notes = [*notes, *(problem.describe(SKILL) for problem in problems)]
    if ignored := [key for key in front.fields if key not in (*_DESCRIPTIVE_FIELDS, *_HEEDED)]:
        notes.append(f"Frontmatter that String does not act on: {some(ignored)}.")

    if unfit := [path for path in bundled if path.lower() == ENTRY or "\\" in path]:
        notes.append(f"Left out, because of its name: {some(unfit)}.")
        bundled = {path: content for path, content in bundled.items() if path not in unfit}
    files: dict[str, WrittenPage | bytes | FoundFile] = dict(bundled)
    defused = []
    for path, content in bundled.items():
        if is_page(path):
            data = _as_usually_saved(content_of(content))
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
    own_name, name = front.name or name, _app_name(front.name, name)
    kept = {key: front.fields.get(key) for key in _KEPT_FIELDS}
    about, remarks = front.description, _contents(document, bundled)
    if hint := _ARGUMENT_HINT.search(guide[:start].decode(errors="replace")):
        remarks = f"The guide's arguments: {inert_line(hint[1].strip(_QUOTES))}\n\n{remarks}"
    if is_started_by_user(front):
        kept[STARTED_BY_USER] = "true"
        about = f"Only for when the user asks for it by name. {about}"
        entries = [replace(each, action=replace(each.action, confirm=True)) for each in entries]
    pages = lay_out(
        name,
        front.title or _title(document) or own_name,
        about,
        entries,
        fields=kept | {"requires": credentials(scripts)},
        remarks=remarks,
        taken=[path.removesuffix(".md") for path in files],
    )
    return Draft(name, {**files, **pages}, notes=(*notes, *unconverted), part=part)


def _as_usually_saved(page: bytes) -> bytes:
    """One in UTF-16 or with CR line ends could not be opened as a page."""
    text = Text.of(page)
    return text.data if text.cr_ends or text.bom not in (b"", BOM_UTF8) else page


def _app_name(declared: str, folder: str) -> str:
    """An app's name is ASCII. A skill that has no such name gets one that stays the same."""
    for name in map(without_accents, (declared, folder)):
        if re.search("[A-Za-z0-9]", name):
            return name
    return f"skill-{zlib.crc32((declared or folder).encode(errors='replace')) % 10_000:04}"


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
