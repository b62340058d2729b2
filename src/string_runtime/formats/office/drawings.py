"""What Word and PowerPoint share: pictures, charts, diagrams and equations."""

from collections.abc import Mapping
from xml.etree.ElementTree import Element

from string_runtime.formats import inert
from string_runtime.formats.office.archive import OfficeArchive, Relationship, attribute, setting

# The parts of an equation that plain text would run together, with what goes before each.
_MATH_PARTS = {"num": "", "den": "/", "sup": "^", "sub": "_", "lim": "_", "deg": "^"}


def picture(properties: Element | None) -> str:
    described = ""
    if properties is not None:
        described = inert.plain_line(properties.get("descr") or properties.get("title") or "")
    return f"(image: {described})" if described else "(image)"


def graphic(archive: OfficeArchive, links: Mapping[str, Relationship], node: Element) -> list[str]:
    """The blocks of a `chart`, or of the diagram that a `relIds` names."""
    link = links.get(attribute(node, "id") or attribute(node, "dm"))
    if not link or not archive.has(link.target):
        return []
    root = archive.tree(link.target)
    texts = [inert.plain_line(all_text(paragraph)) for paragraph in root.iter("p")]
    texts = [text for text in texts if text]
    if node.tag == "chart":
        return [" ".join(["(chart)", *texts]), _series_table(archive, root)]
    return ["(diagram)", "\n".join(f"- {text}" for text in texts)]


def all_text(node: Element) -> str:
    return "".join(each.text or "" for each in node.iter("t"))


def equation(node: Element) -> str:
    """As one would type it: `(a+b)/2`, `x^2`, `√(y)`."""
    if node.tag == "t":
        return node.text or ""
    parts = [equation(child) for child in node if not child.tag.endswith("Pr")]
    text = "".join(parts)
    if node.tag in _MATH_PARTS and text:
        return _MATH_PARTS[node.tag] + (text if text.isalnum() else f"({text})")
    match node.tag:
        case "rad":
            return f"√{''.join(parts[:-1])}({''.join(parts[-1:])})"
        case "d":
            inside = setting(node, "dPr/sepChr", "|").join(parts)
            return setting(node, "dPr/begChr", "(") + inside + setting(node, "dPr/endChr", ")")
        case "nary":
            sign = setting(node, "naryPr/chr", "∫")
            return f"{sign}{''.join(parts[:-1])} {''.join(parts[-1:])}"
        case "m" | "eqArr":
            return "; ".join(parts)
        case "mr":
            return ", ".join(parts)
        case "f" | "sSup" | "sSub" | "sSubSup" | "fName":
            return text + " "
    return text


def _series_table(archive: OfficeArchive, chart: Element) -> str:
    """A row for each series, under its categories, from the values that the chart keeps."""
    rows: list[list[str]] = []
    heading: dict[str, str] = {}
    for series in chart.iter("ser"):
        values = _points(series, "val") or _points(series, "yVal")
        categories = _points(series, "cat") or _points(series, "xVal")
        places = sorted({*values, *categories}, key=int)
        if not rows or categories != heading:
            heading = categories
            rows.append(["", *(categories.get(place, "") for place in places)])
        name = inert.plain_line(series.findtext("tx//v") or "")
        rows.append([name, *(values.get(place, "") for place in places)])
    written = inert.table(rows)
    archive.spend(len(written))
    return written


def _points(series: Element, axis: str) -> dict[str, str]:
    points: dict[str, str] = {}
    for point in series.iterfind(f"{axis}//pt"):
        place = point.get("idx", "0")
        # Categories may have several levels.
        text = f"{points.get(place, '')} {point.findtext('v') or ''}"
        points[place] = inert.plain_line(text)
    return points
