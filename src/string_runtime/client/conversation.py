"""Commands from a terminal or a script: sending them, asking for approval, printing replies."""

import os
import sys

from string_runtime import wire
from string_runtime.client.failure import ClientError
from string_runtime.client.link import DaemonLink, attach, introduction, lost

_ERASE_LINE = "\r\x1b[K"

# Every program that String starts has this in its environment: `effects.shell.family.MARK`.
_MARK = "STRING_MARK"


class Conversation:
    """`form` is `text` for replies in their envelope, `json`, or `raw` for their data alone."""

    def __init__(self, root: str, form: str, choices: dict[str, str]) -> None:
        self._root = root
        self._form = form
        attended = has_person()
        self._hello = introduction("commands", can_ask=attended, can_prompt=attended, **choices)
        self._link: DaemonLink | None = None

    def run(self, topic: str, command: str) -> bool:
        """Prints the reply and says whether it was a success. Ctrl-C kills the command."""
        if self._link is None or not self._link.is_open():
            self._hang_up()
            self._link = attach(self._root, self._hello)
            if self._form == "raw":
                self._link.refuse_if_outdated()
        showing_progress = False
        try:
            self._link.send("run", 0, topic, command, self._form)
            while (frame := self._link.receive())[0] != "reply":
                if frame[0] == "ask":
                    self._link.send("answer", 0, ask(*frame[2:]))
                elif frame[0] == "prompt":
                    _tell(frame[2])
                    self._link.send("answer", 0, sys.stdin.readline() or None)
                elif frame[0] == "data":
                    _print(frame[2])
                else:
                    showing_progress = _show_progress(*frame[2:])
        except (EOFError, ConnectionError) as error:
            if isinstance(error, _OutputClosed):
                raise
            raise ClientError(lost(self._root)) from None
        except KeyboardInterrupt:
            self._hang_up()
            raise
        finally:
            if showing_progress:
                _tell(_ERASE_LINE)
        succeeded, text = frame[2]
        if self._form != "raw":
            _print(f"{text}\n".encode(errors="replace"))
        elif text:
            _tell(text.rstrip("\n") + "\n")
        return bool(succeeded)

    def repl(self, topic: str) -> None:
        interactive = sys.stdin.isatty()
        shows_prompt = interactive and sys.stdout.isatty() and self._form == "text"
        prompt = f"[{topic}] > " if shows_prompt else ""
        if interactive:
            import readline  # noqa: F401  (gives `input` editing and history)
        while True:
            try:
                line = (input(prompt) if interactive else _read_line()).strip()
                if line in ("/exit", "/quit"):
                    return
                if line:
                    self.run(topic, line)
            except EOFError:
                return
            except (KeyboardInterrupt, ClientError) as error:
                if not interactive:
                    raise
                _tell(f"{error}\n")

    def _hang_up(self) -> None:
        if self._link is not None:
            self._link.close()
            self._link = None


class _OutputClosed(BrokenPipeError):
    """The program that reads our output has had enough, as `head` does."""


def _print(data: bytes) -> None:
    try:
        with open(1, "wb", closefd=False) as output:
            output.write(data)
    except BrokenPipeError:
        raise _OutputClosed from None


def read_input() -> str:
    """All of standard input, exactly."""
    return decode(sys.stdin.buffer.read(wire.COMMAND_LIMIT + 1))


def _read_line() -> str:
    if not (line := sys.stdin.buffer.readline(wire.COMMAND_LIMIT + 1)):
        raise EOFError
    return decode(line)


def decode(data: bytes) -> str:
    if len(data) > wire.COMMAND_LIMIT:
        raise ClientError(f"A command can be at most {wire.COMMAND_LIMIT >> 20} MiB.")
    try:
        return data.decode().removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        raise ClientError(f"The command is not UTF-8 text, at byte {error.start}.") from None


def _show_progress(seconds: float, line: str) -> bool:
    if not sys.stderr.isatty() or os.environ.get("TERM") == "dumb":
        return False
    width = os.get_terminal_size(sys.stderr.fileno()).columns or 80
    shown = "".join(filter(str.isprintable, f"{seconds:.0f}s {line}"[: width - 1]))
    _tell(_ERASE_LINE + shown)
    return True


def _tell(text: str) -> None:
    print(text, end="", file=sys.stderr, flush=True)


def has_person() -> bool:
    """A terminal that String opened is an agent's."""
    return os.isatty(0) and os.isatty(2) and _MARK not in os.environ and not _has_marked_ancestor()


def _has_marked_ancestor() -> bool:
    """A process can drop the mark, but not its parents'. Only Linux shows theirs."""
    pid = os.getppid()
    try:
        while pid:
            with open(f"/proc/{pid}/environ", "rb") as file:
                if f"\0{_MARK}=".encode() in b"\0" + file.read():
                    return True
            with open(f"/proc/{pid}/stat", "rb") as file:
                pid = int(file.read().rpartition(b")")[2].split()[1])
    except OSError:
        pass
    return False


def ask(text: str, choices: dict[str, str]) -> str:
    """One of `choices`, or `no`. A plain yes is the first; one that lasts must be spelled out."""
    options = "".join(f"  {name}: {meaning}\n" for name, meaning in choices.items())
    prompt = f"Allow? Type {', '.join(choices)} or no [no]: "
    _tell(f"\r\n{text}\n\n{options}{prompt}")
    answer = sys.stdin.readline().strip().lower()
    if answer in ("y", "yes"):
        answer = next(iter(choices))
    return answer if answer in choices else "no"
