"""The apps that come with String."""

from pathlib import Path

from string_runtime.store.packages import ENTRY

FOLDER = Path(__file__).parent.parent / "apps"
SCHEME = "bundled:"


def bundled_names() -> list[str]:
    return sorted(entry.parent.name for entry in FOLDER.glob(f"*/{ENTRY}"))


def offer_bundled(names: list[str]) -> str:
    return f"Ready to /install by name: {', '.join(names)}" if names else ""
