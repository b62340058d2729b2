"""Which links of a text become shortcuts, and what each one then stands for."""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import unquote, urljoin

from string_runtime.commands.calls.call import Call
from string_runtime.commands.pages.page import WEB
from string_runtime.paths import joined
from string_runtime.sfmd.document import Document, Link
from string_runtime.store.shortcuts import site_label
from string_runtime.trust.origin import Kind, Origin, encode_origin
from string_runtime.trust.remote import web_origin

_LONGEST_VISIBLE = 40
_join = lru_cache(maxsize=1024)(urljoin)
_SCHEME = re.compile(r"[A-Za-z][\w+.-]*:")


@lru_cache(maxsize=256)
def via_of(origin: Origin) -> str:
    """All of an origin that a link needs, so that one link on two pages is one shortcut."""
    return encode_origin(origin._replace(uri=web_origin(origin.uri)))


def names_in(document: Document) -> set[str]:
    """The names that a document's author uses, which no link may be given first."""
    bound = {step.name for each in document.templates.values() for step in each.all("bind")}
    return bound | set(document.shortcuts)


@dataclass(frozen=True, slots=True)
class Linker:
    """Names the links of a text that came from `origin` and resolves against `base`.

    A short relative link of a local document stays as it is, unless typing it would open something
    else: it is percent-encoded, the text is `included` in another page, or the workspace has a file
    of that name.
    """

    call: Call
    base: str
    origin: Origin
    reserved: Collection[str] = ()
    included: bool = False

    def __call__(self, link: Link, label: str) -> str | None:
        target = self.absolute(link.target)
        # A view has no link definitions, so a link that needs one gets a shortcut in its place.
        undefined = link.by_reference and self.origin.kind is not Kind.DATA
        if not (link.name or undefined or self._hides(link.target, target)):
            return None
        shortcuts, via = self.call.topic.shortcuts, self.via(target)
        if link.name and not (self.included and link.name in self.reserved):
            return shortcuts.declare(link.name, target, via)
        label = label.strip("`*_ ") if link.label else site_label(target)
        return shortcuts.link(label, target, via, self.reserved)

    def via(self, target: str) -> str:
        """An `act:` link needs the very page whose action it names."""
        return encode_origin(self.origin) if target.startswith("act:") else via_of(self.origin)

    def absolute(self, target: str) -> str:
        if _SCHEME.match(target) or not self.base:
            return target.replace("chanflow://", "https://", 1)
        if target.startswith("~/") and self.origin.local:
            return self.call.path("~").as_uri() + target[1:]
        try:
            return str(_join(self.base, target))
        except ValueError:
            return target

    def _hides(self, written: str, target: str) -> bool:
        if not written or (written.startswith("#") and not self.included):
            return False
        if target.lower().startswith(WEB) or target.startswith("data:"):
            return True
        if target.startswith("act:"):
            return self.origin.kind is not Kind.DATA
        if not self.origin.local:
            return False
        awkward = len(written) > _LONGEST_VISIBLE or "%" in written
        return awkward or self.included or self._shadowed(written, target)

    def _shadowed(self, written: str, target: str) -> bool:
        workspace = self.call.caller.workspace
        if not workspace or self.origin.app or _SCHEME.match(written):
            return False
        typed = os.path.normpath(joined(workspace, unquote(written.partition("#")[0])))
        return unquote(target.partition("#")[0]).rstrip(
            "/"
        ) != f"file://{typed}" and os.path.exists(typed)
