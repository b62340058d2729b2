"""Finding symbols by name, and listing them."""

from bisect import bisect_left
from collections.abc import Sequence

from string_runtime.formats.code.symbols import Symbol
from string_runtime.sfmd.words import nearest

_GUESSED_AMONG = 5000


def spelled(typed: str) -> str:
    """A name as addresses have it: `Client::send()` is `Client.send`."""
    name = typed.strip().replace("::", ".").replace(".prototype.", ".")
    return name if name.endswith("operator()") else name.removesuffix("()")


def find_symbols(symbols: Sequence[Symbol], typed: str) -> list[Symbol]:
    """Those of exactly this name, or else those whose names end in it. `~2` picks the second."""
    wanted = spelled(typed)
    exact, by_ending = [], []
    for symbol in symbols:
        names = (symbol.name, f"{symbol.name}~{symbol.ordinal or 1}")
        if wanted in names:
            exact.append(symbol)
        elif any(name.endswith(f".{wanted}") for name in names):
            by_ending.append(symbol)
    return exact or by_ending


def nearest_symbol(symbols: Sequence[Symbol], typed: str) -> Symbol | None:
    """By its own name first, since that may be right where the class was not."""
    wanted = spelled(typed)
    candidates = symbols[:_GUESSED_AMONG]
    own_name = nearest(own_name_of(wanted), [own_name_of(each.name) for each in candidates])
    alike = [each for each in candidates if own_name_of(each.name) == own_name]
    by_address = {each.address: each for each in alike or candidates}
    address = nearest(wanted, list(by_address))
    return by_address[address] if address else next(iter(alike), None)


def own_name_of(address: str) -> str:
    """`send`, of `Session.send~2`."""
    name = address.rpartition(".")[2]
    stem, _, ordinal = name.rpartition("~")
    return stem if ordinal.isdigit() and stem else name


def members_of(symbols: Sequence[Symbol], owner: Symbol) -> list[Symbol]:
    start, end = owner.span
    first = bisect_left(symbols, start, key=lambda each: each.span.start)
    last = bisect_left(symbols, end, key=lambda each: each.span.start)
    return [each for each in symbols[first:last] if each.depth > owner.depth]


def signature_rows(symbols: Sequence[Symbol]) -> str:
    return _rows(symbols, [symbol.signature for symbol in symbols])


def fitted_rows(symbols: Sequence[Symbol], room: int) -> tuple[str, str]:
    """The fullest outline that fits, or else the shortest; and a word on what it leaves out."""
    rows = signature_rows(symbols)
    if len(rows) <= room:
        return rows, ""
    rows = _name_rows(symbols)
    remark = "names only"
    for depth in sorted({symbol.depth for symbol in symbols}, reverse=True)[1:]:
        if len(rows) <= room:
            break
        rows = _name_rows([symbol for symbol in symbols if symbol.depth <= depth])
        remark = "outer names only"
    return rows, remark


def _name_rows(symbols: Sequence[Symbol]) -> str:
    """Each name is without that of the symbol which it is listed under."""
    owners: dict[int, str] = {}
    names = []
    for symbol in symbols:
        owners[symbol.depth] = f"{symbol.name}."
        names.append(symbol.name.removeprefix(owners.get(symbol.depth - 1, "")))
    return _rows(symbols, names)


def _rows(symbols: Sequence[Symbol], labels: list[str]) -> str:
    top = min((symbol.depth for symbol in symbols), default=0)
    rows = []
    for symbol, label in zip(symbols, labels, strict=True):
        row = " " * (symbol.depth - top) + str(symbol.first)
        if symbol.last > symbol.first:
            row += f"-{symbol.last}"
        row += f" {label}"
        if symbol.ordinal:
            row += f" ~{symbol.ordinal}"
        rows.append(row)
    return "\n".join(rows)
