"""The templates and assets that every site shares."""

from functools import cache
from pathlib import Path

import jinja2

from string_runtime.site.folder import ASSETS

_HERE = Path(__file__).parent


@cache
def _environment() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE / "templates"),
        autoescape=True,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def render(template: str, /, **values: object) -> str:
    return _environment().get_template(template).render(values)


def assets() -> dict[str, Path]:
    return {f"{ASSETS}/{path.name}": path for path in (_HERE / "assets").glob("[!.]*")}
