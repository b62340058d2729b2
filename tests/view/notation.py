"""Reads the compact notation back, with none of the code that writes it."""

import json
import re
from dataclasses import dataclass

from string_runtime.sfmd.values import Number

_URL_OR_ITS_MARK = re.compile(r"https?://\S+|\(URL\)")
STRING = r'"(?:[^"\\]|\\.)*"'
NAME = rf"{STRING}|[\w@$][\w@$/+-]*"
PATH = rf"(?:\.?(?:{NAME}|\[[\d:]*\]))*+"
NUMBER = r"-?[0-9]+(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?"


@dataclass
class Same:
    path: list


def readable(value):
    """What must be readable: `value` without its URL fields and empty fields, numbers tagged."""
    if isinstance(value, dict):
        members = ((key, readable(item)) for key, item in value.items() if not _is_url(item))
        return {key: item for key, item in members if item not in (None, "", [], {})}
    if isinstance(value, list):
        return [readable(item) for item in value]
    return ("number", str(value)) if isinstance(value, Number) else value


def _is_url(value):
    items = value if isinstance(value, list) else [value]
    return all(isinstance(item, str) and _URL_OR_ITS_MARK.fullmatch(item) for item in items)


def read_back(text):
    top, lines = {}, text.split("\n")
    base = ["top"]
    while lines:
        line = lines.pop(0)
        if line == "(1 row)":
            base = ["top", 0]
            _put(top, base, {})
        elif table := re.fullmatch(
            rf"({PATH}) ?\((\d+) rows( by key)?(?:, each with (.*))?\)", line
        ):
            body = []
            while lines and lines[0].startswith("|"):
                body.append(lines.pop(0))
            _put(top, base + _path(table[1]), _table(int(table[2]), table[3], table[4], body))
        elif line and not line.startswith("("):
            place, value = re.fullmatch(rf"({PATH}): (.*)", line).groups()
            _put(top, base + _path(place), _alone(value))
    root = _get(top, base, {}) if top else {}
    value = _resolve(root, root, [], {})
    return [value] if base[1:] else value


def _path(text):
    steps = re.findall(rf"{NAME}|\[[\d:]*\]", text)
    special = {"[]": Ellipsis}
    return [
        _name(s) if s[0] != "[" else special.get(s) or (int(s[1:-1]) if ":" not in s else None)
        for s in steps
    ]


def _name(text):
    return json.loads(text) if text.startswith('"') else text


def _put(target, path, value):
    step, *rest = path
    if step is None:
        return target.extend(value)
    absent = step not in target if isinstance(target, dict) else step == len(target)
    if absent and isinstance(target, list):
        target.append(None)
    if rest:
        if absent:
            target[step] = {} if isinstance(rest[0], str) else []
        return _put(target[step], rest, value)
    target[step] = value if absent else target[step] | value
    return None


def _table(count, keyed, common, lines):
    rows = [_alone("{" + (common or "") + "}") for _ in range(count)]
    names, keys = _cells(lines[0]) if lines else [], []
    assert len(lines) in (0, count + 2)
    for row, line in zip(rows, lines[2:], strict=False):
        for name, cell in zip(names, _cells(line), strict=True):
            if name == "(key)":
                keys.append(_alone(cell))
            elif name == "(other)" and cell:
                row.update(_alone(cell))
            elif cell:
                _put(row, [_name(k) for k in re.findall(rf'{STRING}|[^."]+', name)], _alone(cell))
    return dict(zip(keys, rows, strict=True)) if keyed else rows


def _cells(line):
    # As in GFM: `\|` is a pipe, whatever comes before it.
    return [cell.replace("\\|", "|") for cell in re.split(r"(?<!\\)\|", line)[1:-1]]


def _alone(text):
    if text[0] not in '"([{':
        return _bare(text)
    value, end = _inline(text, 0)
    assert end == len(text), text
    return value


def _bare(text):
    if re.fullmatch(NUMBER, text):
        return Number(text)
    return {"true": True, "false": False, "null": None}.get(text, text)


def _inline(text, at):
    def take(pattern):
        nonlocal at
        found = re.compile(pattern).match(text, at)
        at = found.end() if found else at
        return found

    if take(r"\{"):
        members = {}
        while not take(r"\}"):
            key = _name(take(rf" ?({NAME})=")[1])
            members[key], at = _inline(text, at)
        return members, at
    if take(r"\["):
        items = []
        while not take(r"\]"):
            take(",")
            item, at = _inline(text, at)
            items.append(item)
        return items, at
    if same := take(rf"\(same as ({PATH})\)"):
        return Same(_path(same[1])), at
    if string := take(STRING):
        return json.loads(string[0]), at
    return _bare(take(r"[^ ,\]}]+")[0]), at


def _get(node, path, rows):
    """`rows` says which row `[]` means in each table that is being read; elsewhere any will do."""
    for index, step in enumerate(path):
        if step is Ellipsis:
            step = rows.get(tuple(path[:index]), 0 if isinstance(node, list) else next(iter(node)))
        if isinstance(node, Same):
            return Same(node.path + path[index:])
        node = node.get(step) if isinstance(node, dict) else node and node[step]
    return node


def _resolve(node, root, here, rows):
    if isinstance(node, Same):
        return _resolve(_get(root, node.path, rows), root, node.path, rows)
    if not isinstance(node, dict | list):
        return node
    resolved = {
        step: _resolve(part, root, [*here, step], rows | {tuple(here): step})
        for step, part in (node.items() if isinstance(node, dict) else enumerate(node))
    }
    return resolved if isinstance(node, dict) else list(resolved.values())
