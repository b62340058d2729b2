"""Writes the office files that standard input describes. It runs in the agent's environment."""

import json
import sys

import docx
import openpyxl
import pptx


def write_workbook(name: str, sheets: dict[str, list]) -> None:
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    workbook.save(name)


def write_document(name: str, sections: list) -> None:
    document = docx.Document()
    for heading, paragraphs, rows in sections:
        document.add_heading(heading)
        for paragraph in paragraphs:
            document.add_paragraph(paragraph)
        if rows:
            table = document.add_table(rows=0, cols=len(rows[0]))
            for row in rows:
                for cell, value in zip(table.add_row().cells, row, strict=True):
                    cell.text = str(value)
    document.save(name)


def write_slides(name: str, slides: list) -> None:
    deck = pptx.Presentation()
    title_and_content = deck.slide_layouts[1]
    for title, text in slides:
        slide = deck.slides.add_slide(title_and_content)
        slide.shapes.title.text = title
        slide.placeholders[1].text = text
    deck.save(name)


WRITERS = {"xlsx": write_workbook, "docx": write_document, "pptx": write_slides}

if __name__ == "__main__":
    for file_name, content in json.load(sys.stdin).items():
        WRITERS[file_name.rpartition(".")[2]](file_name, content)
