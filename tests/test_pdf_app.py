import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pypdfium2
import pytest
from PIL import Image
from pypdf import PdfReader
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import SimpleDocTemplate, Table

from string_runtime.apps.pdf import pdf_actions

ROWS = [["item", "price"], ["Tea, green", "4"], ["Café", "7"]]


@pytest.fixture
async def pdf(agent):
    """Sends a command to the app. The workspace has `a b.pdf`, whose pages say One, Two, Three."""
    canvas = Canvas(str(agent.workspace / "a b.pdf"))
    canvas.setTitle("Counting")
    for word in ("One", "Two", "Three"):
        canvas.drawString(72, 720, word)
        canvas.showPage()
    canvas.save()
    # The app may not depend on which Python the caller has.
    agent.env["PATH"] = "/bin:/usr/bin"
    assert "Needs" not in await agent.ok("/install pdf")

    async def send(cmd, ok=True):
        reply = await agent(cmd, "app:pdf")
        assert reply.ok == ok, reply.content
        return reply.content

    return send


def words(agent, name, **options):
    return [p.extract_text().split() for p in PdfReader(agent.workspace / name, **options).pages]


async def test_reading(agent, pdf):
    assert "Counting" in await pdf("/metadata 'a b.pdf'")
    assert (await pdf("/text 'a b.pdf' 2-")).startswith("## Page 2\n\nTwo\n\n## Page 3\n\nThree")
    await pdf("/text 'a b.pdf' last --layout > last.txt")
    assert (agent.workspace / "last.txt").read_bytes().split() == [b"Three"]


async def test_tables(agent, pdf):
    table = Table(ROWS, style=[("GRID", (0, 0), (-1, -1), 1, "black")])
    SimpleDocTemplate(str(agent.workspace / "t.pdf")).build([table])
    await pdf("/tables t.pdf > t.csv")
    expected = 'item,price\n"Tea, green",4\nCafé,7\n'
    assert (agent.workspace / "t.csv").read_bytes() == expected.encode()
    assert "--borderless" in await pdf("/tables 'a b.pdf'", ok=False)


async def test_rearranging(agent, pdf):
    await pdf("/select 'a b.pdf' new/-b.pdf 3-2,3")
    await pdf("/split 'a b.pdf' parts")
    await pdf("/merge m.pdf new/-b.pdf parts/page-1.pdf")
    assert words(agent, "m.pdf") == [["Three"], ["Two"], ["Three"], ["One"]]
    await pdf("/rotate m.pdf m.pdf -90 1 --force")
    assert [page.rotation for page in PdfReader(agent.workspace / "m.pdf").pages] == [270, 0, 0, 0]
    await pdf("/stamp 'a b.pdf' s.pdf parts/page-3.pdf 2")
    assert words(agent, "s.pdf") == [["One"], ["TwoThree"], ["Three"]]


async def test_forms(agent, pdf):
    canvas = Canvas(str(agent.workspace / "f.pdf"))
    canvas.acroForm.textfield(name="city", y=700)
    canvas.acroForm.checkbox(name="agreed", y=600)
    canvas.acroForm.choice(name="size", value="S", options=["S", "M"], y=500)
    canvas.showPage()
    canvas.save()
    await pdf('/fill f.pdf g.pdf {"city": "Malmö", "agreed": true, "size": "M"}')
    filled = PdfReader(agent.workspace / "g.pdf").get_fields()
    assert [field.value for field in filled.values()] == ["Malmö", "/Yes", "M"]
    assert "Malmö" in await pdf("/fields g.pdf")
    assert "city, agreed, size" in await pdf('/fill f.pdf h.pdf {"town": "x"}', ok=False)
    assert "one of: S, M" in await pdf('/fill f.pdf h.pdf {"size": "XL"}', ok=False)


async def test_passwords(agent, pdf):
    await pdf("/encrypt 'a b.pdf' locked.pdf 'open sesame'")
    assert words(agent, "locked.pdf", password="open sesame")[0] == ["One"]
    assert "/act.decrypt" in await pdf("/text locked.pdf", ok=False)
    assert "not the password" in await pdf("/decrypt locked.pdf o.pdf barley", ok=False)
    await pdf("/decrypt locked.pdf o.pdf 'open sesame'")
    assert words(agent, "o.pdf")[2] == ["Three"]


async def test_a_scan(agent, pdf):
    await pdf("/render 'a b.pdf' drawn 3 --dpi 200")
    with Image.open(agent.workspace / "drawn/page-3.png") as picture:
        picture.save(agent.workspace / "scan.pdf", resolution=200)
    assert "/act.ocr" in await pdf("/text scan.pdf", ok=False)
    assert "Saved found/page-1-1.jpg" in await pdf("/images scan.pdf found")
    present = bool(shutil.which("tesseract", path=agent.env["PATH"]))
    assert ("Three" if present else "needs the program") in await pdf("/ocr scan.pdf", ok=present)


async def test_a_refusal_changes_nothing(agent, pdf):
    kept = agent.write("parts/page-2.pdf", "not a PDF")
    assert "--force" in await pdf("/split 'a b.pdf' parts", ok=False)
    assert (list(kept.parent.iterdir()), kept.read_bytes()) == ([kept], b"not a PDF")
    assert "not a PDF that can be read" in await pdf("/text parts/page-2.pdf", ok=False)
    assert "none.pdf: No such file" in await pdf("/text none.pdf", ok=False)
    assert "the pages are 1-3" in await pdf("/select 'a b.pdf' o.pdf 2-9", ok=False)


def test_a_library_that_is_lacking_is_fetched_once(tmp_path):
    """In an environment with neither pip nor uv, from a folder with a stand-in that says it ran."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    site = next(tmp_path.glob("bare/lib/*/site-packages"))
    for part in Path(pypdfium2.__file__).parents[1].glob("pypdfium2*"):
        (site / part.name).symlink_to(part)
    if not list(Path(shutil.__file__).parent.glob("ensurepip/_bundled/pip-*.whl")):
        pytest.skip("this Python has no wheel of pip")

    def complaint():
        command = [tmp_path / "bare/bin/python", pdf_actions.__file__, tmp_path, "fields"]
        env = {"PATH": "", "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(tmp_path)}
        done = subprocess.run([*command, "--pdf", "a.pdf"], env=env, capture_output=True)
        return done.stderr.decode()

    assert f"'pypdf>=6,<8' --target {tmp_path}/pypdf-" in complaint()
    wheel = tmp_path / "pypdf-6.0-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as files:
        files.writestr("pypdf.py", "raise SystemExit('imported')")
        files.writestr(
            "pypdf-6.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: pypdf\nVersion: 6.0"
        )
        files.writestr("pypdf-6.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        files.writestr("pypdf-6.0.dist-info/RECORD", "")
    assert complaint() == "imported\n"
    wheel.unlink()
    assert complaint() == "imported\n"
