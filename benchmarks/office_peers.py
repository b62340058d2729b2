"""The other side of `benchmarks.office`, run in an environment of its own.

For each file named, prints a line of JSON: the text that a reference reader finds, and the CPU
seconds that markitdown takes. Either is null if that reader cannot read the file.
"""

import datetime
import json
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

RUNS = 3


def document_text(path: Path) -> Iterator[str]:
    import mammoth

    with path.open("rb") as file:
        yield mammoth.extract_raw_text(file).value


def slides_text(path: Path) -> Iterator[str]:
    import pptx

    for slide in pptx.Presentation(path).slides:
        yield from shapes_text(slide.shapes)
        if slide.has_notes_slide and slide.notes_slide.notes_text_frame:
            yield slide.notes_slide.notes_text_frame.text


def shapes_text(shapes: Any) -> Iterator[str]:
    for shape in shapes:
        if hasattr(shape, "shapes"):
            yield from shapes_text(shape.shapes)
        elif shape.has_text_frame:
            yield shape.text_frame.text
        elif getattr(shape, "has_table", False):
            yield from (cell.text for cell in shape.table.iter_cells())


def cells_text(path: Path) -> Iterator[str]:
    """Numbers to the 15 digits that spreadsheets show, and dates in ISO 8601."""
    from python_calamine import CalamineWorkbook

    book = CalamineWorkbook.from_path(path)
    for name in book.sheet_names:
        for row in book.get_sheet_by_name(name, load_merged_cells=False).to_python():
            for cell in row:
                if isinstance(cell, float):
                    yield f"{cell:.15g}"
                elif isinstance(cell, datetime.date):
                    yield cell.isoformat().removesuffix("T00:00:00")
                else:
                    yield str(cell)


def notebook_text(path: Path) -> Iterator[str]:
    import nbformat

    for cell in nbformat.read(path, as_version=4).cells:
        yield cell.source
        yield from (each.get("text", "") for each in cell.get("outputs", ()))


READERS = {
    ".docx": document_text,
    ".pptx": slides_text,
    ".xlsx": cells_text,
    ".xls": cells_text,
    ".ods": cells_text,
    ".ipynb": notebook_text,
}


def least_cpu(work: Callable[[], object]) -> float:
    """The best of a few runs, so that imports do not count."""
    times = []
    for _ in range(RUNS):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def measure(path: Path, converter: Any) -> dict[str, object]:
    from markitdown import StreamInfo

    def convert() -> None:
        # Its converter alone, without the model by which markitdown guesses a file's type.
        with path.open("rb") as file:
            converter().convert(file, StreamInfo(extension=path.suffix))

    found: dict[str, object] = {"text": None, "seconds": None}
    try:
        found["text"] = "\n".join(READERS[path.suffix](path))
        if converter:
            found["seconds"] = least_cpu(convert)
    except Exception as error:
        print(f"{path.name}: {type(error).__name__}", file=sys.stderr)
    return found


def main() -> None:
    from markitdown import converters

    warnings.simplefilter("ignore")
    by_suffix = {
        ".docx": converters.DocxConverter,
        ".pptx": converters.PptxConverter,
        ".xlsx": converters.XlsxConverter,
        ".xls": converters.XlsConverter,
        ".ipynb": converters.IpynbConverter,
    }
    for path in map(Path, sys.argv[1:]):
        print(json.dumps(measure(path, by_suffix.get(path.suffix))))


if __name__ == "__main__":
    main()
