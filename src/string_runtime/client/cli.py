"""The `string` command."""

import os
import sys

from string_runtime import wire
from string_runtime.client import arguments
from string_runtime.client.failure import ClientError

_INTERRUPTED = 130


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
    switches, choices, words = arguments.split_options(command_line)
    root = wire.state_root()
    if "--version" in switches:
        print(f"string {wire.VERSION}")
    elif "--daemon" in switches:
        from string_runtime.client.launch import manage

        return manage(root, words)
    elif switches & {"--help", "-h"} or (words in ([], ["help"]) and "--mcp" not in switches):
        print(arguments.USAGE)
    elif "--mcp" in switches:
        from string_runtime.client.relay import Relay

        if words:
            raise ClientError(f"--mcp takes no topic or command, but got {words[0]!r}.")
        Relay(root, choices).run()
    elif arguments.is_for_console(words):
        os.execv(sys.executable, [sys.executable, "-P", "-m", "string_runtime.cli", *command_line])
    else:
        return _converse(root, "json" if "--json" in switches else "text", choices, words)
    return 0


def _converse(root: str, form: str, choices: dict[str, str], words: list[str]) -> int:
    from string_runtime.client.conversation import Conversation, decode, read_input

    conversation = Conversation(root, form, choices)
    topic, rest = arguments.split_topic(words)
    if not rest:
        conversation.repl(topic)
        return 0
    command = read_input() if rest == ["-"] else decode(os.fsencode(arguments.join_words(rest)))
    return 0 if conversation.run(topic, arguments.as_command(topic, command)) else 1
