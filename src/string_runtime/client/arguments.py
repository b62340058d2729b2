"""What a `string` command line means. Options count only before the first other word."""

from string_runtime.client.failure import ClientError
from string_runtime.wire import HUBS

USAGE = """\
Usage: string [OPTIONS] [TOPIC] '/COMMAND'   Run one command; the topic is main unless named
       string [OPTIONS] [TOPIC] -            Read the command, of any number of lines, from stdin
       string [OPTIONS] TOPIC                Run each line of stdin, until /exit
       string [OPTIONS] HUB [COMMAND...]     Hubs: app, tool, bash, event, agent, system
       string [OPTIONS] --mcp                Serve MCP on stdio
       string secret set APP NAME            Store a secret from a prompt or stdin
       string approve [ID]                   Answer an agent's request for approval
       string setup HOST [--write|--move]    Configure claude, codex, cursor or vscode
       string doctor [--fix]                 Check the installation
       string --daemon [start|foreground [PORT] [--log]|status|stop]

A topic is a name of your choice, app:NAME for an installed app, or bash:NAME for a shell.

Options:
  --agent ID   Whose apps, secrets and inbox to use
  --mode MODE  open, ask or read-only; the stricter of this and the policy file wins
  --json       Print each reply as one line of JSON
  --version    Print the release

Start with: string /help"""

# Subcommands of the program for people, `string_runtime.cli`.
CONSOLE_COMMANDS = ("secret", "approve", "setup", "doctor")

_SWITCHES = ("--json", "--mcp", "--daemon", "--version", "--help", "-h")
# Each of these reaches the daemon in the `hello` frame, under its name without the dashes.
_CHOICES = ("--agent", "--mode")


def split_options(arguments: list[str]) -> tuple[set[str], dict[str, str], list[str]]:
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
        elif value := value if equals or not words else words.pop(0):
            choices[name[2:]] = value
        else:
            raise ClientError(f"{name} needs a value.")
    return switches, choices, words


def is_for_console(words: list[str]) -> bool:
    """`string secret /help` is not: any name may be a topic."""
    is_command = len(words) > 1 and (words[1] == "-" or words[1].lstrip().startswith("/"))
    return words[0] in CONSOLE_COMMANDS and not is_command


def split_topic(words: list[str]) -> tuple[str, list[str]]:
    if words[0] == "-" or words[0].lstrip().startswith("/"):
        return "main", words
    if words[0] in HUBS and len(words) == 1:
        return words[0], ["/open"]
    return words[0], words[1:]


def join_words(words: list[str]) -> str:
    """The first word is kept as it is. The others are quoted to stay the words that they were."""
    return " ".join([words[0], *map(_quote, words[1:])])


def as_command(topic: str, text: str) -> str:
    """In a hub, the slash may be left out."""
    if topic not in HUBS or text.lstrip().startswith("/"):
        return text
    return "/help" if text in ("--help", "-h") else "/" + text.lstrip()


def _quote(word: str) -> str:
    if word and not any(char.isspace() or char in "'\"\\" for char in word):
        return word
    flag, equals, value = word.partition("=")
    if equals and flag.startswith("--") and _quote(flag) == flag:
        return f"{flag}={_quote(value)}"
    return "'" + word.replace("'", "'\"'\"'") + "'"
