"""What an element's attributes say: whether it is shown, where it leads, how far it reaches."""

import re
from collections.abc import Mapping

from string_runtime.effects.http.request import resolve_url

Attributes = Mapping[str, str | None]

_SCHEME = re.compile(r"([a-z][a-z0-9+.-]*):", re.IGNORECASE)
_FOLLOWED = frozenset({"http", "https", "mailto", "tel", "ftp"})
_NOT_SHOWN = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden")
_NUMBER = re.compile(r"\s*([0-9]{1,8})")


def is_hidden(attributes: Attributes) -> bool:
    """A closed tab or a folded answer is not hidden: one click shows it."""
    style = attributes.get("style")
    if "hidden" not in attributes and not (style and _NOT_SHOWN.search(style.lower())):
        return False
    folded = attributes.get("hidden") == "until-found" or "aria-labelledby" in attributes
    return not folded and attributes.get("role") not in ("tabpanel", "region")


def is_unseen_inline(attributes: Attributes) -> bool:
    """Icons, and the drawn copy of a formula, are hidden from those who cannot see them."""
    return attributes.get("aria-hidden") == "true" or is_hidden(attributes)


def target_of(address: str | None, base: str) -> str:
    """Where a link leads, or nothing when that is a script, an app or this same place."""
    address = (address or "").strip()
    if not address.isprintable():
        address = "".join(filter(str.isprintable, address))
    if address in ("", "#"):
        return ""
    if base and address[0] != "#" and not (address := resolve_url(base, address)):
        return ""
    if address.startswith(("/", "https:")):
        return address
    if scheme := _SCHEME.match(address):
        return address if scheme[1].lower() in _FOLLOWED else ""
    return f"./{address}" if address[0] in "@~" else address


def number_in(text: str | None) -> int:
    found = text and _NUMBER.match(text)
    return int(found[1]) if found else 1
