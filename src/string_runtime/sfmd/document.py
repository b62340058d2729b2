"""A parsed SFMD document. Every offset counts bytes of `source`; lines count from 1."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from string_runtime.sfmd.action import Action
from string_runtime.sfmd.frontmatter import Frontmatter
from string_runtime.sfmd.problem import Problem
from string_runtime.sfmd.template import Template


class Span(NamedTuple):
    start: int
    end: int


class Region(NamedTuple):
    """An addressable part: a heading's section (`level` 1 to 6) or a marked block (`level` 0).

    `start` to `end` is what `doc#id` shows: a section with its heading, a block without its
    markers. `content` is where the text after the heading or the opening marker begins.
    """

    id: str
    title: str
    level: int
    start: int
    content: int
    end: int
    line: int


class Link(NamedTuple):
    """A link, image or bare URL. `label` is None for a URL that stands alone."""

    start: int
    end: int
    label: Span | None
    target: str
    name: str | None = None
    image: bool = False
    by_reference: bool = False


class Directive(NamedTuple):
    kind: Literal["nav", "include", "requirements"]
    id: str
    target: str
    start: int
    end: int
    line: int


@dataclass(frozen=True, slots=True, eq=False)
class Document:
    """`hidden` is what a view leaves out: frontmatter, markers, directives and action fences."""

    source: bytes
    frontmatter: Frontmatter
    actions: Mapping[str, Action]
    templates: Mapping[str, Template]
    fences: Mapping[str, Span]
    regions: Mapping[str, Region]
    links: tuple[Link, ...]
    shortcuts: Mapping[str, str]
    directives: tuple[Directive, ...]
    hidden: tuple[Span, ...]
    problems: tuple[Problem, ...]
    code_fences: Mapping[str, Span] = field(default_factory=dict)

    @property
    def errors(self) -> list[Problem]:
        return [problem for problem in self.problems if not problem.warning]

    @property
    def title(self) -> str:
        headings = (region.title for region in self.regions.values() if region.level)
        return self.frontmatter.title or next(headings, "")
