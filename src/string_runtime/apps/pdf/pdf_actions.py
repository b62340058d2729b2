"""The program behind the pdf app: `pdf_actions.py WORK_DIR ACTION --NAME VALUE ...`.

A file is written whole or not at all, and one that exists is replaced only with `--force`.
String comes with pypdfium2. Other libraries are fetched into `WORK_DIR` when first needed.
"""

import csv
import importlib.util
import io
import json
import logging
import os
import re
import shlex
import shutil
import struct
import subprocess
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pypdfium2

if TYPE_CHECKING:
    from pypdf import PdfReader, PdfWriter

ACTIONS: dict[str, Callable[..., None]] = {}
MOST_PIXELS = 100_000_000
REQUIREMENTS = {"pypdf": "pypdf>=6,<8", "pdfplumber": "pdfplumber>=0.11.9,<1", "PIL": "pillow"}


class Refusal(Exception):
    """What is wrong, and what to do about it."""


def action(function: Callable[..., None]) -> Callable[..., None]:
    ACTIONS[function.__name__] = function
    return function


def modules_for(name: str, given: dict[str, Any]) -> list[str]:
    """What an action needs besides pypdfium2, which would lose bookmarks and forms in a merge."""
    if name in ("ocr", "render", "rotate") or (name == "text" and given.get("layout") != "true"):
        return []
    return {"tables": ["pdfplumber"], "images": ["pypdf", "PIL"]}.get(name, ["pypdf"])


def provide(module: str, work: str) -> None:
    """Make a module importable. Its folder appears whole or not at all."""
    if importlib.util.find_spec(module):
        return
    if not work:
        raise Refusal(f"This needs {module}, which only the installed app fetches: /install pdf")
    folder = Path(work, f"{module}-{sys.implementation.cache_tag}")
    if not folder.is_dir():
        fetch(REQUIREMENTS[module], folder)
    sys.path.append(str(folder))


def fetch(requirement: str, folder: Path) -> None:
    install = [*installer(), "--only-binary", ":all:", requirement, "--target"]
    try:
        with tempfile.TemporaryDirectory(dir=folder.parent) as staging:
            target = Path(staging, folder.name)
            # Away from the workspace, whose files could name another index.
            subprocess.run([*install, target], cwd=staging, capture_output=True, check=True)
            target.rename(folder)
        return
    except subprocess.CalledProcessError as error:
        cause = " ".join(error.stderr.decode(errors="replace").split())[-300:]
    except OSError as error:
        cause = str(error)
    # Another action may have fetched it meanwhile.
    if not folder.is_dir():
        command = shlex.join([*install, str(folder)])
        raise Refusal(
            f"This needs {requirement}, which could not be fetched: {cause}\nRun: {command}"
        )


def installer() -> list[str]:
    """An environment made by uv has no pip, but most Pythons keep pip's wheel, which can be run."""
    with_uv = ["uv", "pip", "install", "--python", sys.executable]
    if importlib.util.find_spec("pip"):
        return [sys.executable, "-m", "pip", "install"]
    if shutil.which("uv"):
        return with_uv
    for wheel in Path(os.__file__).parent.glob("ensurepip/_bundled/pip-*.whl"):
        return [sys.executable, str(wheel / "pip"), "install"]
    return with_uv


def load(pdf: str) -> pypdfium2.PdfDocument:
    try:
        return pypdfium2.PdfDocument(open(pdf, "rb"), autoclose=True)
    except pypdfium2.PdfiumError as error:
        if error.err_code == pypdfium2.raw.FPDF_ERR_PASSWORD:
            raise Refusal(f"{pdf} needs a password: use /act.decrypt first.") from None
        raise


def read(pdf: str, password: str = "") -> "PdfReader":
    from pypdf import PdfReader

    reader = PdfReader(pdf)
    if reader.is_encrypted and not reader.decrypt(password):
        wrong = f"That is not the password of {pdf}."
        raise Refusal(wrong if password else f"{pdf} needs a password: use /act.decrypt first.")
    return reader


def copy(pdf: str, password: str = "") -> "PdfWriter":
    from pypdf import PdfWriter

    return PdfWriter(clone_from=read(pdf, password))


def chosen(pages: str, count: int) -> list[int]:
    """`2,5-7,9-` as indexes from 0, in the order given. `3-1` runs backwards."""
    if not pages.strip():
        return list(range(count))
    indexes: list[int] = []
    for part in pages.lower().replace("last", str(count)).split(","):
        if not (span := re.fullmatch(r"\s*(\d{1,9})\s*(-\s*(\d{0,9}))?\s*", part)):
            raise Refusal(f"Write pages as in 1,3-5,last, not {pages}.")
        first = int(span[1])
        last = int(span[3] or count) if span[2] else first
        if not (1 <= first <= count and 1 <= last <= count):
            raise Refusal(f"There is no page {part.strip()}: the pages are 1-{count}.")
        step = 1 if first <= last else -1
        indexes += range(first - 1, last - 1 + step, step)
    return indexes


def put(files: Iterable[tuple[Path, bytes]], folder: Path, force: str) -> None:
    """All of `files` appear in `folder`, or none."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".pdf-") as staging:
        names: dict[str, Path] = {}
        for path, data in files:
            if os.path.lexists(path) and force != "true":
                raise Refusal(f"{path} exists. Choose another name, or add --force.")
            staged = Path(staging, path.name)
            staged.write_bytes(data)
            if path.is_file():
                shutil.copymode(path, staged)
            names[path.name] = path
        for name, path in names.items():
            os.replace(Path(staging, name), path)
    saved = [str(path) for path in names.values()]
    if len(saved) > 3:
        saved = [f"{len(saved)} files, {saved[0]} to {saved[-1]}"]
    print(f"Saved {', '.join(saved)}" if saved else "There is nothing to save.")


def serialized(writer: "PdfWriter | pypdfium2.PdfDocument") -> bytes:
    buffer = io.BytesIO()
    if isinstance(writer, pypdfium2.PdfDocument):
        writer.save(buffer)
    else:
        writer.write(buffer)
    return buffer.getvalue()


def save(writer: "PdfWriter | pypdfium2.PdfDocument", out: str, force: str) -> None:
    put([(Path(out), serialized(writer))], Path(out).parent, force)


def pictures(pdf: str, pages: str, dpi: int) -> Iterator[tuple[int, bytes]]:
    """Each page's number and PNG."""
    document = load(pdf)
    document.init_forms()
    for index in chosen(pages, len(document)):
        page = document[index]
        if page.get_width() * page.get_height() * (dpi / 72) ** 2 > MOST_PIXELS:
            raise Refusal(f"Page {index + 1} is too large to draw at {dpi} dpi.")
        yield index + 1, png(page.render(scale=dpi / 72, rev_byteorder=True))


def png(bitmap: pypdfium2.PdfBitmap) -> bytes:
    """An RGB bitmap as a PNG of 8 bits a colour. The 0 before a row says it is unfiltered."""
    pixels, length = bytes(bitmap.buffer), 3 * bitmap.width
    rows = (b"\0" + pixels[at : at + length] for at in range(0, len(pixels), bitmap.stride))
    header = struct.pack(">IIBBBBB", bitmap.width, bitmap.height, 8, 2, 0, 0, 0)
    file = b"\x89PNG\r\n\x1a\n"
    for chunk in (b"IHDR" + header, b"IDAT" + zlib.compress(b"".join(rows)), b"IEND"):
        file += struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    return file


def print_pages(texts: list[tuple[int, str]]) -> None:
    for number, text in texts:
        heading = f"## Page {number}\n\n" * (len(texts) > 1)
        print(heading + "\n".join(map(str.rstrip, text.rstrip().splitlines())).strip("\n") + "\n")


@action
def metadata(pdf: str) -> None:
    reader = read(pdf)
    entries: dict[str, Any] = reader.metadata or {}
    facts = {key[1:].lower(): str(entries[key]) for key in entries if entries[key]}
    boxes = (page.mediabox for page in reader.pages)
    sizes = dict.fromkeys(f"{box.width:.0f}x{box.height:.0f} pt" for box in boxes)
    shape = {"pages": len(reader.pages), "size": ", ".join(sizes)}
    print(json.dumps(facts | shape | {"fields": len(reader.get_fields() or ())}))


@action
def text(pdf: str, pages: str = "", layout: str = "") -> None:
    document = load(pdf)
    indexes = chosen(pages, len(document))
    if layout == "true":
        reader = read(pdf)
        texts = [reader.pages[index].extract_text(extraction_mode="layout") for index in indexes]
    else:
        texts = [document[index].get_textpage().get_text_bounded() for index in indexes]
    if not "".join(texts).strip():
        raise Refusal("These pages hold no text. If they are scanned, use /act.ocr.")
    print_pages([(index + 1, text) for index, text in zip(indexes, texts, strict=True)])


@action
def tables(pdf: str, pages: str = "", table: str = "", borderless: str = "") -> None:
    import pdfplumber

    numbers = [index + 1 for index in chosen(pages, len(load(pdf)))]
    by = "text" if borderless == "true" else "lines"
    found: list[tuple[int, list[list[str | None]]]] = []
    with pdfplumber.open(pdf, pages=numbers) as document:
        for page in document.pages:
            each = page.extract_tables({"vertical_strategy": by, "horizontal_strategy": by})
            found += [(page.page_number, list(filter(any, rows))) for rows in each]
            page.close()
    if not found:
        raise Refusal("No table was found." + " Try --borderless." * (by == "lines"))
    if table and int(table) > len(found):
        raise Refusal(f"There is no table {table}: the tables are 1-{len(found)}.")
    for number, (_, rows) in enumerate([found[int(table) - 1]] if table else found):
        print(end="\n" * bool(number))
        csv.writer(sys.stdout, lineterminator="\n").writerows(rows)
    if found[1:] and not table:
        places = ", ".join(str(number) for number, _ in found)
        print(f"{len(found)} tables, on pages {places}. --table N gives one.", file=sys.stderr)


@action
def ocr(pdf: str, pages: str = "", language: str = "eng") -> None:
    if not shutil.which("tesseract"):
        raise Refusal("This needs the program tesseract (package tesseract-ocr, or tesseract).")
    texts = []
    for number, picture in pictures(pdf, pages, 300):
        command = ["tesseract", "stdin", "stdout", "--dpi", "300", "-l", language]
        done = subprocess.run(command, input=picture, capture_output=True, check=False)
        if done.returncode:
            raise Refusal(done.stderr.decode(errors="replace").strip())
        texts.append((number, done.stdout.decode(errors="replace")))
    print_pages(texts)


@action
def render(pdf: str, folder: str, pages: str = "", dpi: str = "100", force: str = "") -> None:
    drawn = pictures(pdf, pages, int(dpi))
    put(((Path(folder, f"page-{number}.png"), data) for number, data in drawn), Path(folder), force)


@action
def images(pdf: str, folder: str, pages: str = "", force: str = "") -> None:
    reader = read(pdf)
    files = (
        (Path(folder, f"page-{index + 1}-{number}{Path(image.name).suffix}"), image.data)
        for index in chosen(pages, len(reader.pages))
        for number, image in enumerate(reader.pages[index].images, 1)
        if image.data
    )
    put(files, Path(folder), force)


def form(reader: "PdfReader") -> dict[str, dict[str, Any]]:
    kinds = {"/Tx": "text", "/Btn": "button", "/Ch": "choice"}
    found = {}
    for name, field in (reader.get_fields() or {}).items():
        if kind := kinds.get(field.get("/FT")):
            states = (s[0] if isinstance(s, list) else s for s in field.get("/_States_", ()))
            slash = "/" * (kind == "button")
            choices = [str(state).removeprefix(slash) for state in states]
            value = str(field.get("/V", "")).removeprefix(slash)
            found[name] = {"name": name, "kind": kind, "value": value, "choices": choices}
    if not found:
        raise Refusal("This PDF has no fields to fill.")
    return found


@action
def fields(pdf: str) -> None:
    print(json.dumps(list(form(read(pdf)).values())))


@action
def fill(pdf: str, out: str, values: str, force: str = "") -> None:
    known, settings = form(read(pdf)), {}
    for name, value in json.loads(values).items():
        if name not in known:
            raise Refusal(f"There is no field {name}. The fields: {', '.join(known)}.")
        choices, button = known[name]["choices"], known[name]["kind"] == "button"
        if button and isinstance(value, bool):
            value = next((state for state in choices if value and state != "Off"), "Off")
        value = "" if value is None else str(value)
        if choices and value not in choices:
            raise Refusal(f"{name} takes one of: {', '.join(choices)}.")
        settings[name] = "/" * button + value
    writer = copy(pdf)
    writer.update_page_form_field_values(None, settings, auto_regenerate=True)
    save(writer, out, force)


@action
def merge(out: str, pdfs: list[str], force: str = "") -> None:
    from pypdf import PdfWriter

    writer = PdfWriter()
    for pdf in pdfs:
        writer.append(read(pdf))
    save(writer, out, force)


def excerpt(reader: "PdfReader", indexes: list[int]) -> "PdfWriter":
    from pypdf import PdfWriter

    writer = PdfWriter()
    writer.append(reader, pages=indexes)
    return writer


@action
def select(pdf: str, out: str, pages: str, force: str = "") -> None:
    reader = read(pdf)
    save(excerpt(reader, chosen(pages, len(reader.pages))), out, force)


@action
def split(pdf: str, folder: str, force: str = "") -> None:
    reader = read(pdf)
    files = (
        (Path(folder, f"page-{index + 1}.pdf"), serialized(excerpt(reader, [index])))
        for index in range(len(reader.pages))
    )
    put(files, Path(folder), force)


@action
def rotate(pdf: str, out: str, degrees: str, pages: str = "", force: str = "") -> None:
    if int(degrees) % 90:
        raise Refusal("A page turns by a multiple of 90 degrees.")
    document = load(pdf)
    for index in set(chosen(pages, len(document))):
        page = document[index]
        page.set_rotation((page.get_rotation() + int(degrees)) % 360)
    save(document, out, force)


@action
def stamp(pdf: str, out: str, mark: str, pages: str = "", force: str = "") -> None:
    writer, overlay = copy(pdf), read(mark).pages[0]
    for index in set(chosen(pages, len(writer.pages))):
        writer.pages[index].merge_page(overlay)
    save(writer, out, force)


@action
def encrypt(pdf: str, out: str, force: str = "") -> None:
    writer = copy(pdf)
    writer.encrypt(sys.stdin.read(), algorithm="AES-256")
    save(writer, out, force)


@action
def decrypt(pdf: str, out: str, force: str = "") -> None:
    save(copy(pdf, sys.stdin.read()), out, force)


def main(work: str, name: str, *words: str) -> None:
    given: dict[str, Any] = {}
    for flag, value in zip(words[::2], words[1::2], strict=True):
        if flag in ("--pdf", "--pdfs", "--out", "--folder", "--mark"):
            value = os.path.expanduser(value)
        given[flag[2:]] = [*given.get("pdfs", ()), value] if flag == "--pdfs" else value
    # The libraries warn of every flaw that they get past.
    logging.disable(logging.WARNING)
    try:
        for module in modules_for(name, given):
            provide(module, work)
        ACTIONS[name](**given)
    except Refusal as error:
        sys.exit(str(error))
    except OSError as error:
        sys.exit(f"{error.filename2 or error.filename or name}: {error.strerror or error}.")
    except Exception as error:
        # A damaged file can make a parser raise anything.
        sys.exit(f"The file is not a PDF that can be read ({type(error).__name__}: {error}).")


if __name__ == "__main__":
    main(*sys.argv[1:])
