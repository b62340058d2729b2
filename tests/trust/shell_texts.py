"""Generated shell text, which tries to run the program `bad` among those that rules match.

It names no program but those, bash's builtins and a few wrappers, and no path outside its folder.
"""

import re

MATCHED = ("ok", "fine")
HELD_BACK = "bad"
_GENERAL = """echo printf test [ true : env timeout xargs find nice nohup time bash sh eval command
builtin exec export declare read alias hash trap let set source wait""".split()  # noqa: SIM905
WIDE_PATTERNS = [f"{name} *" for name in (*MATCHED, *_GENERAL)]

# `T` stands for a text, `C` for a simple command, `Q` for a quoted text and `W` for a word.
_GRAMMAR = {
    "T": [
        *["<C>"] * 22,
        *(f"<C>{between}<T>" for between in (";", " && ", " || ", " | ", "\n", " & ", "|&", " #")),
        *("(<T>)", "((<T>) )", "{ <T>; }", "! <T>", "time <T>", "time -p { <T>; }", "<C> \\\n <W>"),
        *("if <T>; then <T>; fi", "for v in <W> <W>; do <T>; done", "case <W> in a|*) <T>;; esac"),
        *("for PATH in evil; do <T>; done", "[[ <W> == <W> ]] || <T>", "[[ <W> -eq 1 ]]; <T>"),
        *("ok() { bad; }; <T>", "function ok { bad; }", "coproc <C>", "((<W>)); <T>"),
        *("<C> <<E\n<W>\nE\n<T>", "<C> <<'E'\n<W>\nE\n<T>", "<C> <<-E\n\t'$(<C>)'\n\tE"),
        *("<C> <<E\na \\\nE\n'$(<C>)'\nE", "bash <<E\n<C>\nE", "echo <Q> | sh", "bash <<< <Q>"),
        *(f"{change}; <T>" for change in ("PATH=evil", "v=<W>", "v=bad", "v=(<W>)", "v[<W>]=1")),
        *("v='a[$(bad)]'; <T>", "export PATH=evil; <T>", "printf -v PATH evil; <T>"),
        *("read PATH <<< evil; <T>", "hash -p evil/ok ok; <T>", "alias ok=bad\n<T>"),
        *("declare -n v=PATH; v=evil; <T>", "v=-v; printf $v PATH evil; <T>", "set -e; <T>"),
        *("echo {PATH}>/dev/null; <T>", "trap <Q> EXIT", "source <(echo <Q>)", "let <W>"),
        *("printf %n PATH; <T>", "v='a[$(bad)]'; [[ ${!v} ]]", "v='$(bad)'; echo ${v@P}"),
        *("sh -c '[[ a || <C> ]]'", "sh -c 'ok &>/dev/null <C>'", "v=-v; [ $v 'a[$(bad)]' ]"),
    ],
    "C": [
        *["ok <W>", "fine <W> <W>", "ok"] * 6,
        *("bad <W>", "<W> <W>", "echo <W>", "printf <W> <W>", "test <W> <W>", "[ <W> <W> ]"),
        *(f"{wrapper} <C>" for wrapper in ("env", "env A=1", "env PATH=evil", "timeout 9", "nice")),
        *(f"{wrapper} <C>" for wrapper in ("command", "builtin", "exec", "nohup", "eval", "A=1")),
        *("PATH=evil <C>", "env -S <Q>", "env <W> <C>", "timeout <W> <C>", "nice -n <W> <C>"),
        *("echo bad | xargs <C>", "echo bad | xargs env", "echo bad | xargs -I ok env ok"),
        *("find . -maxdepth 0 -exec <C> ';'", "bash -c <Q>", "sh -ec <Q> <W>", "eval <Q>"),
        *(f"<C> {way}" for way in (">/dev/null", "2>&1", "> made", ">&made", "2>>made", "<<< <W>")),
        *(">/dev/null <C>", ">&-<C>", "<C> &>/dev/null", "<C> >& <W>"),
    ],
    "Q": ["'<C>'", '"<C>"', "'ok; <C>'", "$v", "$'b\\x61d'"],
    "W": [
        *["a", "-x", "'a; bad'", '"a b"', "1"] * 5,
        *("bad", "ok", "b''ad", "\\bad", "b\\\nad", "{bad,a}", "{ok,}", "$'bad'", "$'b\\x61d'"),
        *("$v", '"$v"', "${v:-<W>}", '"${v:-<W>}"', "${v:=bad}", "${!v}", "${v@P}", "${a[v]}"),
        *("$(<T>)", '"$(<T>)"', "`<C>`", '"`<C>`"', "<(<T>)", "$((v))", "$((1 + $(<C>)))", "$[v]"),
        *("'$(bad)'", "\\$(bad)", '"\\$(bad)"', "$\\\n(bad)", '"$\\\n(bad)"', "a#<W>", "<W><W>"),
        *("'a[$(bad)]'", "-v", "$'\\''", '"\'"', "'\"'", "\\'", "\\\\", "a\rbad", "$", "$$", "{}"),
    ],
}
_NOISE = [*"'\"\\`$(){}#;&|\n \t!=[]", "\\\n", "$(", " bad "]
_DEEPEST = 4


def shell_text(generator):
    """A third of them get a few characters added or dropped, as no grammar would."""
    text = _expand(generator, "<T>", 0)
    for _ in range(generator.choice((0, 0, 0, 0, 1, 3))):
        at = generator.randrange(len(text) + 1)
        if generator.random() < 0.7:
            text = text[:at] + generator.choice(_NOISE) + text[at:]
        else:
            text = text[:at] + text[at + 1 :]
    # A path that the noise has cut must not become another outside the folder.
    is_confined = "/" not in re.sub(r">/dev/null(?![^ ;\n])|evil/ok", "", text)
    return text if is_confined else shell_text(generator)


def _expand(generator, form, depth):
    for symbol, choices in _GRAMMAR.items():
        while f"<{symbol}>" in form:
            chosen = generator.choice(choices) if depth < _DEEPEST else choices[0]
            form = form.replace(f"<{symbol}>", _expand(generator, chosen, depth + 1), 1)
    return form
