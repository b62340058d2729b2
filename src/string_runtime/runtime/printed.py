"""The view of a script's output: its own lines, but that a line of records becomes a table."""

import re

from string_runtime.body import MIB, Body
from string_runtime.formats.data.present import present_data
from string_runtime.formats.terminal import clean

# As `scripting` writes data, with no spaces. What a script spelled with `json.dumps` stays so.
_DATA_LINE = re.compile(rb'^\[?\{"[^"\n]*":[^ \n].*[\]}]$', re.MULTILINE)
_SCANNED_UP_TO = 64 * MIB
_SHORT_LINE = 120
_FEW_FIELDS = 8


def show_printed(output: Body, budget: int) -> tuple[Body, bool]:
    """The text, and whether it leaves out some of the data."""
    text, omits = clean(output), False
    if text.size > _SCANNED_UP_TO:
        return text, False

    def table(line: re.Match[bytes]) -> bytes:
        nonlocal omits
        data = line[0]
        view = len(data) > _SHORT_LINE and present_data(Body.of(data), "application/json", budget)
        if not view or (view.omits and len(data) < budget and _was_picked(data)):
            return data
        omits = omits or view.omits
        return view.text.encode(errors="replace")

    return Body.of(_DATA_LINE.sub(table, text.read())), omits


def _was_picked(data: bytes) -> bool:
    """Records of a few fields are the script's own choice, so no field is left out of those."""
    return data.count(b'":') <= _FEW_FIELDS * data.count(b'{"')
