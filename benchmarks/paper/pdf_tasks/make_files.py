"""Draws the PDFs in `files/`. It needs reportlab."""

from pathlib import Path

from pypdf import PdfWriter
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import SimpleDocTemplate, Table

FILES = Path(__file__).with_name("files")


def draw(name: str, *pages: str, height: int = 720, fields: tuple[str, ...] = ()) -> None:
    canvas = Canvas(str(FILES / name), invariant=True)
    for text in pages:
        canvas.drawString(72, height, text)
        for number, field in enumerate(fields):
            canvas.acroForm.textfield(name=field, x=72, y=650 - 50 * number)
        canvas.showPage()
    canvas.save()


if __name__ == "__main__":
    draw("report.pdf", "Summary", "Methods", "Results", "Outlook")
    draw("cover.pdf", "Cover")
    draw("draft.pdf", "DRAFT", height=400)
    draw("form.pdf", "Delivery", fields=("city", "postcode"))
    rows = [["item", "price"], ["tea", "4"], ["rice", "7"]]
    table = Table(rows, style=[("GRID", (0, 0), (-1, -1), 1, "black")])
    SimpleDocTemplate(str(FILES / "prices.pdf"), invariant=True).build([table])
    locked = PdfWriter(clone_from=FILES / "cover.pdf")
    locked.encrypt("walnut", algorithm="AES-256")
    locked.write(FILES / "locked.pdf")
