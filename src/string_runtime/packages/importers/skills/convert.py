"""Gathers the files of each skill of a source. Nothing of a skill is ever run to import it."""

import asyncio
from pathlib import Path

from string_runtime.documents.files import path_of
from string_runtime.errors import NotAllowed
from string_runtime.packages.contents import list_folder, real_inside
from string_runtime.packages.importers.importer import Draft, Offer
from string_runtime.packages.importers.skills.app import skill_app
from string_runtime.packages.importers.skills.source import guides
from string_runtime.packages.references import gather_page
from string_runtime.sfmd.frontmatter import read_frontmatter
from string_runtime.store.packages import ENTRY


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
    for guide in sorted(set(guides(root))):
        folder, part = guide.parent, "/".join(guide.parent.relative_to(root).parts)
        if offer.part not in ("", part, folder.name) and part:
            continue
        # People link skills into their own collection; a download's links must stay inside it.
        files, notes = list_folder(
            folder if offer.local else real_inside(folder, root), offer.may_read
        )
        if guide.name not in files:
            raise NotAllowed(f"The policy does not let {guide} be read.")
        text = files.pop(guide.name).read_bytes()
        drafts.append(skill_app(folder.name if part else offer.name, text, files, notes, part))
    return drafts
