"""What an installed app's shell actions need and this machine lacks, and how to get it."""

import re
import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath

from string_runtime.effects.files import read_unasked
from string_runtime.effects.gate import UNRULED
from string_runtime.effects.walk import walk
from string_runtime.packages.scripts import SCRIPT_SIZE, programs, python_imports, shipped_paths
from string_runtime.phrases import some
from string_runtime.sfmd.action import Action
from string_runtime.sfmd.words import quote

_BUILTINS = frozenset(
    """alias bg break builtin caller cd command continue declare dirs disown echo eval exec exit
    export false fg getopts hash jobs kill let local mapfile popd printf pushd pwd read readarray
    readonly return set shift shopt source string test time trap true type typeset ulimit umask
    unalias unset wait""".split()  # noqa: SIM905
)
# Programs whose package has another name, for apt and for Homebrew.
_PROGRAMS = {
    **dict.fromkeys(
        ("pdftotext", "pdftoppm", "pdfimages", "pdfinfo"), ("poppler-utils", "poppler")
    ),
    **dict.fromkeys(("convert", "magick", "identify", "mogrify"), ("imagemagick", "imagemagick")),
    **dict.fromkeys(("libreoffice", "soffice"), ("libreoffice", "libreoffice")),
    **dict.fromkeys(("npm", "npx"), ("npm", "node")),
    "node": ("nodejs", "node"),
    "python": ("python-is-python3", "python"),
    "ffprobe": ("ffmpeg", "ffmpeg"),
    "tesseract": ("tesseract-ocr", "tesseract"),
    "rg": ("ripgrep", "ripgrep"),
    "dot": ("graphviz", "graphviz"),
    "gs": ("ghostscript", "ghostscript"),
    "psql": ("postgresql-client", "libpq"),
    "docker": ("docker.io", "docker"),
    "gcloud": ("google-cloud-cli", "gcloud-cli"),
    "aws": ("awscli", "awscli"),
    "timedatectl": ("systemd", "systemd"),
    "setsid": ("util-linux", "util-linux"),
}
_FROM_PIP = {"uv": "uv", "uvx": "uv", "yt-dlp": "yt-dlp", "whisper": "openai-whisper"}
# Modules whose distribution has another name.
_DISTRIBUTIONS = {
    "PIL": "pillow",
    "Bio": "biopython",
    "Crypto": "pycryptodome",
    "bs4": "beautifulsoup4",
    "cv2": "opencv-python",
    "dateutil": "python-dateutil",
    "docx": "python-docx",
    "dotenv": "python-dotenv",
    "fitz": "pymupdf",
    "git": "gitpython",
    "googleapiclient": "google-api-python-client",
    "jwt": "pyjwt",
    "magic": "python-magic",
    "pptx": "python-pptx",
    "serial": "pyserial",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
    "whisper": "openai-whisper",
    "yaml": "pyyaml",
}
_REQUIREMENT = re.compile(r"^[ \t]*([A-Za-z0-9][\w.-]*)(?![\w.+-]*[:/])[^;\n]*$", re.MULTILINE)
_INLINE = re.compile(r"""\bpython[\d.]* -c (["'])(.*?)(?<!\\)\1""", re.DOTALL)

# Looks names up without importing them, so none of the app's or its libraries' code runs.
PROBE = """import sys
del sys.path[0]
from importlib import metadata, util
for word in sys.argv[1:]:
    try: found = metadata.distribution(word[1:]) if word[0] == "=" else util.find_spec(word)
    except Exception: found = None
    if not found: print(word)
"""


@dataclass(frozen=True, slots=True)
class Needs:
    """
    files:    Scripts that its commands run and that it does not ship.
    programs: Those not on the caller's `PATH`.
    python:   Words for `PROBE`: a module's name, or `=` and a distribution's.
    """

    files: list[str]
    programs: list[str]
    python: list[str]

    def describe(self, lacking: Sequence[str], folder: Path) -> list[str]:
        """`lacking` is what `PROBE` printed."""
        lines = [f"Missing from the app: {some(self.files)}"] if self.files else []
        mac = sys.platform == "darwin"
        if system := [name for name in self.programs if name not in _FROM_PIP]:
            packages = dict.fromkeys(_PROGRAMS.get(name, (name, name))[mac] for name in system)
            manager = "brew" if mac else "sudo apt"
            lines.append(f"Needs {', '.join(system)}: {manager} install {' '.join(packages)}")
        listed = [word[1:] for word in lacking if word.startswith("=")]
        others = [_DISTRIBUTIONS.get(word, word) for word in lacking if not word.startswith("=")]
        others += [_FROM_PIP[name] for name in self.programs if name in _FROM_PIP]
        others = [name for name in dict.fromkeys(others) if _key(name) not in map(_key, listed)]
        if listed or others:
            words = ["-r", quote(str(folder / "requirements.txt")), *others] if listed else others
            wanted = some(listed + others, 12)
            lines.append(f"Needs {wanted}: python3 -m pip install {' '.join(words)}")
        return lines


def find_needs(folder: Path, commands: Iterable[Action], env: Mapping[str, str]) -> Needs:
    files, wanted, modules = list[str](), list[str](), list[str]()
    scripts: list[Path] = []
    shipped = [PurePath(name) for name in walk(UNRULED, folder)]
    for action in commands:
        wanted += programs(action)
        has_its_libraries = "uv run" in action.target or "STRING_PYTHON" in action.target
        for path, certain in shipped_paths(action).items():
            # A page below the front page may name a script beside itself.
            if (folder / path).is_file():
                scripts += [] if has_its_libraries else [folder / path]
            elif certain and all(PurePath(path).name not in each.parts for each in shipped):
                files.append(path)
        for _, source in _INLINE.findall(action.target):
            modules += python_imports(source.replace('\\"', '"'), needed_only=True)
    imported, interpreters = _used_by(scripts, folder)
    modules += imported
    wanted += interpreters
    own = {folder.name, *(step.removesuffix(".py") for each in shipped for step in each.parts)}
    tops = (name.partition(".")[0] for name in modules)
    python = [name for name in tops if name and name not in own | sys.stdlib_module_names]
    if (folder / "requirements.txt").is_file():
        listed = read_unasked(UNRULED, folder / "requirements.txt").text()
        python += [f"={name}" for name in _REQUIREMENT.findall(listed)]
    absent = [
        name
        for name in dict.fromkeys(wanted)
        if name not in _BUILTINS and not shutil.which(name, path=env.get("PATH"))
    ]
    return Needs(list(dict.fromkeys(files)), absent, list(dict.fromkeys(python)))


def _used_by(scripts: list[Path], folder: Path) -> tuple[list[str], list[str]]:
    """What they import, followed through the app's own modules, and what their `#!` lines name."""
    modules: list[str] = []
    interpreters: list[str] = []
    seen: set[Path] = set()
    for script in scripts:
        if script in seen or not script.is_file() or script.stat().st_size > SCRIPT_SIZE:
            continue
        seen.add(script)
        source = read_unasked(UNRULED, script).read()
        first = source.partition(b"\n")[0]
        if named := re.match(rb"#!\S*/env +(\w[\w.-]*)", first):
            interpreters += [] if script.suffix == ".py" else [named[1].decode()]
        if script.suffix == ".py" or re.match(rb"#!.*python", first):
            modules += (found := python_imports(source, needed_only=True))
            for name in found:
                steps = name.strip(".").split(".")
                scripts += (
                    base.joinpath(*steps[: length - 1], f"{steps[length - 1]}.py")
                    for base in (script.parent, folder)
                    for length in range(1, len(steps) + 1)
                )
    return modules, interpreters


def _key(distribution: str) -> str:
    return re.sub(r"[-_.]+", "-", distribution).lower()
