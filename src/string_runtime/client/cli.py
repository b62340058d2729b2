"""The `string` command. Its options count only before the first other word."""

import os
import sys

from string_runtime import wire
from string_runtime.client.failure import ClientError

_INTERRUPTED = 130

USAGE = """\
Usage: string [OPTIONS] [TOPIC] '/COMMAND'   Run one command; the topic is main unless named
       string [OPTIONS] [TOPIC] -            Read the command, of any number of lines, from stdin
       string [OPTIONS] TOPIC                Run each line of stdin, until /exit
       string [OPTIONS] HUB [COMMAND...]     Hubs: app, tool, bash, event, agent, system
       string [OPTIONS] --mcp                Serve MCP on stdio
       string secret set APP NAME            Store a secret from a prompt or stdin
       string approve [ID]                   Answer an agent's request for approval
       string setup HOST [--write|--move]    Configure claude, codex, gemini, opencode or an editor
       string doctor [--fix]                 Check the installation
       string --daemon [start|foreground [PORT] [--log]|status|stop]

A topic is a name of your choice, app:NAME for an installed app, or bash:NAME for a shell.

Options:
  --agent ID   Whose apps, secrets and inbox to use
  --mode MODE  open, ask or read-only; the stricter of this and the policy file wins
  --json       Print each reply as one line of JSON
  --raw        Print the whole result and nothing else, with notices on stderr
  --version    Print the release

Start with: string /help"""

# Subcommands of the program for people, `string_runtime.cli`.
CONSOLE_COMMANDS = ("secret", "approve", "setup", "doctor")

_PYTHON_VERBS = ("/py", "/python")
_SWITCHES = ("--json", "--raw", "--mcp", "--daemon", "--version", "--help", "-h")
# Each of these reaches the daemon in the `hello` frame, under its name without the dashes.
_CHOICES = ("--agent", "--mode")


def main() -> None:
    try:
        status = _run(sys.argv[1:])
        sys.stdout.flush()
    except ClientError as error:
        print(f"string: {error}", file=sys.stderr, flush=True)
        status = 1
    except BrokenPipeError:
        status = 1
    except KeyboardInterrupt:
        status = _INTERRUPTED
    # Tearing the interpreter down would take longer than the command did.
    os._exit(status)


def _run(command_line: list[str]) -> int:
    switches, choices, words = _split_options(command_line)
    root = wire.state_root()
    if "--version" in switches:
        print(f"string {wire.VERSION}")
    elif "--daemon" in switches:
        from string_runtime.client.managing import manage

        return manage(root, words)
    elif switches & {"--help", "-h"} or (words in ([], ["help"]) and "--mcp" not in switches):
        print(USAGE)
    elif "--mcp" in switches:
        from string_runtime.client.relay import Relay

        if words:
            raise ClientError(f"--mcp takes no topic or command, but got {words[0]!r}.")
        Relay(root, choices).run()
    elif _is_for_console(words):
        os.execv(sys.executable, [sys.executable, "-P", "-m", "string_runtime.cli", *command_line])
    else:
        forms = [form for form in ("json", "raw") if f"--{form}" in switches] or ["text"]
        if len(forms) > 1:
            raise ClientError("Give --json or --raw, not both.")
        return _converse(root, forms[0], choices, words)
    return 0


def _converse(root: str, form: str, choices: dict[str, str], words: list[str]) -> int:
    from string_runtime.client.conversation import Conversation, decode, read_input

    conversation = Conversation(root, form, choices)
    topic, rest = _split_topic(words)
    if not rest:
        conversation.repl(topic)
        return 0
    command = read_input() if rest == ["-"] else decode(os.fsencode(join_words(rest)))
    return 0 if conversation.run(topic, _as_command(topic, command)) else 1


def _split_options(arguments: list[str]) -> tuple[set[str], dict[str, str], list[str]]:
    """The switches, the choices and the remaining words."""
    switches: set[str] = set()
    choices: dict[str, str] = {}
    words = list(arguments)
    while words and words[0].startswith("-") and words[0] != "-" and "--daemon" not in switches:
        option = words.pop(0)
        name, equals, value = option.partition("=")
        if option == "--":
            break
        if option in _SWITCHES:
            switches.add(option)
        elif name not in _CHOICES:
            raise ClientError(f"Unknown option {option}. See: string --help")
        else:
            if not equals and words:
                value = words.pop(0)
            if not value:
                raise ClientError(f"{name} needs a value.")
            choices[name[2:]] = value
    return switches, choices, words


def _is_for_console(words: list[str]) -> bool:
    """`string secret /help` is not: any name may be a topic."""
    return words[0] in CONSOLE_COMMANDS and not (len(words) > 1 and _is_command(words[1]))


def _is_command(word: str) -> bool:
    return word == "-" or word.lstrip().startswith("/")


def _split_topic(words: list[str]) -> tuple[str, list[str]]:
    if _is_command(words[0]):
        return "main", words
    if words[0] in wire.HUBS and len(words) == 1:
        return words[0], ["/open"]
    return words[0], words[1:]


def join_words(words: list[str]) -> str:
    """The first word is kept as it is. The others are quoted to stay the words that they were.

    Python is not made of words: in quotes, its code would be a string, and would not run.
    """
    if words[0] in _PYTHON_VERBS:
        return " ".join(words)
    return " ".join([words[0], *map(_quote, words[1:])])


def _as_command(topic: str, text: str) -> str:
    """In a hub, the slash may be left out."""
    if topic not in wire.HUBS or text.lstrip().startswith("/"):
        return text
    return "/help" if text in ("--help", "-h") else "/" + text.lstrip()


def _quote(word: str) -> str:
    if word and not any(char.isspace() or char in "'\"\\" for char in word):
        return word
    flag, equals, value = word.partition("=")
    if equals and flag.startswith("--") and _quote(flag) == flag:
        return f"{flag}={_quote(value)}"
    return "'" + word.replace("'", "'\"'\"'") + "'"
