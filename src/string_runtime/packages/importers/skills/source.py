"""Finds the skills of a source. Nothing of a skill is ever run to import it."""

import asyncio
from collections.abc import Iterator
from pathlib import Path

from string_runtime.packages.contents import inside, list_folder
from string_runtime.packages.importers.importer import Draft, Importer, Offer
from string_runtime.packages.location import SKILL
from string_runtime.packages.references import gather_page
from string_runtime.packages.registry import ENTRY
from string_runtime.sfmd.frontmatter import read_frontmatter
from string_runtime.sources.files import path_of

_GUIDE = "[Ss][Kk][Ii][Ll][Ll].[Mm][Dd]"
_COLLECTIONS = ("*", "skills/*", "skills/*/*", ".*/skills/*", "plugins/*/skills/*")


def _recognises(offer: Offer) -> bool:
    if offer.folder:
        return any(_guides(offer.folder))
    served = offer.response is None or offer.response.ok
    return served and path_of(offer.uri).name.lower() == SKILL.lower()


async def _convert(offer: Offer) -> list[Draft]:
    from string_runtime.packages.importers.skills.app import skill_app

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
    from string_runtime.packages.importers.skills.app import skill_app

    drafts = []
    for guide in sorted(set(_guides(root))):
        folder, part = guide.parent, "/".join(guide.parent.relative_to(root).parts)
        if offer.part not in ("", part, folder.name) and part:
            continue
        # People link skills into their own collection; a download's links must stay inside it.
        files, notes = list_folder(folder if offer.local else inside(folder, root))
        text = files.pop(guide.name).read_bytes()
        drafts.append(skill_app(folder.name if part else offer.name, text, files, notes, part))
    return drafts


def _guides(root: Path) -> Iterator[Path]:
    own = list(root.glob(_GUIDE))
    found = own or (path for place in _COLLECTIONS for path in root.glob(f"{place}/{_GUIDE}"))
    return (path for path in found if path.is_file())


SKILLS = Importer("skill", _recognises, _convert)
