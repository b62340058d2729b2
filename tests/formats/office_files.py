"""Small office files, written as their programs write them."""

import io
import zipfile

RELATED = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
SPACES = " ".join(f'xmlns:{name}="urn:{name}"' for name in ("w", "a", "p", "m", "mc", "o", "t"))
SPACES += f' xmlns:r="{RELATED}"'


def text_of(reply):
    return reply.partition("---\n")[2].partition("\nnext:")[0]


def zipped(parts):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in parts.items():
            archive.writestr(name, text, zipfile.ZIP_STORED if name == "mimetype" else None)
    return file.getvalue()


def root(tag, inside):
    return f"<{tag} {SPACES}>{inside}</{tag}>"


def relationships(*pairs):
    """Each is a kind and a target, which is also its id."""
    listed = (
        f'<Relationship Id="{to}" Type="{RELATED}/{kind}" Target="{to}"/>' for kind, to in pairs
    )
    return f"<Relationships>{''.join(listed)}</Relationships>"


def package(main, parts):
    return zipped({"_rels/.rels": relationships(("officeDocument", main)), **parts})


def run(text):
    return f"<w:r><w:t>{text}</w:t></w:r>"


def paragraph(text, style="", numbered=None):
    properties = f'<w:pStyle w:val="{style}"/>' if style else ""
    if numbered:
        name, depth = numbered
        properties += f'<w:numPr><w:ilvl w:val="{depth}"/><w:numId w:val="{name}"/></w:numPr>'
    inside = text if text.startswith("<") else run(text)
    return f"<w:p><w:pPr>{properties}</w:pPr>{inside}</w:p>"


def docx(*blocks, **related):
    parts = {f"word/{kind}.xml": root(f"w:{kind}", inside) for kind, inside in related.items()}
    parts["word/document.xml"] = root("w:document", f"<w:body>{''.join(blocks)}</w:body>")
    parts["word/_rels/document.xml.rels"] = relationships(*((k, f"{k}.xml") for k in related))
    return package("word/document.xml", parts)


def shape(kind, *paragraphs):
    texts = "".join(f"<a:p>{head}<a:r><a:t>{text}</a:t></a:r></a:p>" for head, text in paragraphs)
    placeholder = f'<p:nvSpPr><p:nvPr><p:ph type="{kind}"/></p:nvPr></p:nvSpPr>'
    return f"<p:sp>{placeholder}<p:txBody>{texts}</p:txBody></p:sp>"


def pptx(slides, order, notes):
    """`slides` and `notes` are shapes by the number in the name of their part."""
    listed = "".join(f'<p:sldId id="{256 + n}" r:id="slide{n}.xml"/>' for n in order)
    parts = {"ppt/presentation.xml": root("p:presentation", f"<p:sldIdLst>{listed}</p:sldIdLst>")}
    links = (("slide", f"slide{n}.xml") for n in slides)
    parts["ppt/_rels/presentation.xml.rels"] = relationships(*links)
    parts |= {f"ppt/slide{n}.xml": root("p:sld", shapes) for n, shapes in slides.items()}
    for n, shapes in notes.items():
        parts[f"ppt/notes{n}.xml"] = root("p:notes", shapes)
        parts[f"ppt/_rels/slide{n}.xml.rels"] = relationships(("notesSlide", f"notes{n}.xml"))
    return package("ppt/presentation.xml", parts)


def cell(value):
    if isinstance(value, int | float):
        return f"<c><v>{value}</v></c>"
    return value if value.startswith("<c") else f'<c t="inlineStr"><is><t>{value}</t></is></c>'


def xlsx(sheets, after="", strings=""):
    """Style 1 is a date, 2 a time, 3 a duration, 4 a postal code and 5 a number of days."""
    listed = "".join(f'<sheet name="{name}" r:id="s{n}.xml"/>' for n, name in enumerate(sheets))
    links = [("worksheet", f"s{n}.xml") for n in range(len(sheets))]
    links += [("styles", "styles.xml"), ("sharedStrings", "strings.xml")]
    codes = '<numFmt numFmtId="164" formatCode="00000"/>'
    codes += """<numFmt numFmtId="165" formatCode='[Red]0 "days"'/>"""
    styles = "".join(f'<xf numFmtId="{n}"/>' for n in (0, 14, 20, 46, 164, 165))
    parts = {
        "xl/workbook.xml": root("workbook", f"<sheets>{listed}</sheets>"),
        "xl/_rels/workbook.xml.rels": relationships(*links),
        "xl/styles.xml": root("x", f"<numFmts>{codes}</numFmts><cellXfs>{styles}</cellXfs>"),
        "xl/strings.xml": root("sst", strings),
    }
    for n, rows in enumerate(sheets.values()):
        written = (r if isinstance(r, str) else f"<row>{''.join(map(cell, r))}</row>" for r in rows)
        parts[f"xl/s{n}.xml"] = root(
            "worksheet", f"<sheetData>{''.join(written)}</sheetData>{after}"
        )
    return package("xl/workbook.xml", parts)


def ods(rows, manifest=""):
    return zipped(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": root("manifest", manifest),
            "content.xml": root("o:content", f'<t:table t:name="Stock">{rows}</t:table>'),
        }
    )
