"""Recognises a skill, or a folder of them."""

from collections.abc import Iterator
from pathlib import Path

from string_runtime.documents.files import path_of
from string_runtime.packages.importers.importer import Draft, Importer, Offer

_GUIDE = "[Ss][Kk][Ii][Ll][Ll].[Mm][Dd]"
_COLLECTIONS = ("*", "skills/*", "skills/*/*", ".*/skills/*", "plugins/*/skills/*")


def _recognises(offer: Offer) -> bool:
    if offer.folder:
        return any(guides(offer.folder))
    served = offer.response is None or offer.response.ok
    return served and path_of(offer.uri).name.lower() == "skill.md"


async def _convert(offer: Offer) -> list[Draft]:
    from string_runtime.packages.importers.skills.convert import convert

    return await convert(offer)


def guides(root: Path) -> Iterator[Path]:
    own = list(root.glob(_GUIDE))
    found = own or (path for place in _COLLECTIONS for path in root.glob(f"{place}/{_GUIDE}"))
    return (path for path in found if path.is_file())


SKILLS = Importer("skill", _recognises, _convert)
