"""Takes the credentials out of a server's settings, and leaves `${NAME}` in their place.

A stored secret is masked in every reply, so a value such as `production` must not become one.
A value of `env`, `headers` or the URL's query is a secret unless it is plainly a setting. Anywhere
else, a part is one when its name or its look says so.
"""

import re
from dataclasses import replace

from string_runtime.effects.mcp.server import WORKSPACE, Server

_SECRET_NAME = re.compile(
    r"(?i)(?:keys?|token|secrets?|pass(?:word|wd|phrase)?|pwd|credentials?|auth(?:orization)?|cookie"
    r"|bearer|webhook(?:_url)?|(?<![a-z])(?:pat|sig|signature|dsn))(?:[-_]?(?:id|base|value|\d+))?$"
)
_SETTING_NAME = re.compile(
    r"(?i)(?:^|[-_])(?:dirs?|directory|paths?|file|root|home|host|port|region|mode|level|model|user"
    r"|username|email|env|name|database|db|project|org|profile|version|tz|lang|locale|toolsets"
    r"|type|accept|agent|encoding|id|ref|features|tools)$"
)
_PATH = re.compile(r"(?:~|\.{0,2}|\$\{CWD\})/")
_PLAIN = re.compile(r"[a-z]{0,12}|[A-Z]{0,8}|True|False|[\d.]{1,7}|\W*")
_URL = re.compile(r"[\w+.:-]+://")
_QUERY = re.compile(r"(?<=[?&])([\w-]+)=([^&#]+)")
_SCHEME = r"(?:(?i:bearer|basic|token)\s+)"
_LOOKS_SECRET = (
    r"(?<![\w-])(?<!sha256:)(?P<value>(?:sk|pk|rk|gh[opusr]|github_pat|glpat|xox[a-z]|ntn|hf|tvly)"
    r"[-_][\w-]{12,}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|eyJ[\w-]+\.[\w.-]+"
    r"|(?=[\w-]{0,80}?(?=[A-Za-z]*+\d)(?=\d*+[A-Za-z])[A-Za-z0-9]{16})[\w-]{20,}=*)"
)
_PLACES = (
    re.compile(r"(?:://[^/:@\s]*+:|https?://(?![^/@]*:))(?P<value>[^/\s]+)@"),
    re.compile(rf"""(?P<name>(?<![\w-])[\w-]++)\\?["']?\s*[=:]\s*\\?(["']){_SCHEME}?(?P<value>.+?)\\?\2"""),
    re.compile(rf"""(?P<name>(?<![\w/-])[\w-]++)(?:=|:(?!//|\d+\b)\s*){_SCHEME}?+(?=(?P<value>[^\s"'&;]+))"""),
    re.compile(r"""(?<!\S)--?(?P<name>[\w-]++)\s+["']?(?P<value>[^\s"'-][^\s"']*)"""),
    re.compile(r"""(?i:bearer)\s+(?P<value>[^\s"']+)"""),
)  # fmt: skip


class Credentials:
    """`found` holds what was taken, by name."""

    def __init__(self) -> None:
        self.found: dict[str, str] = {}
        self._reserved = {WORKSPACE}

    def take_from(self, server: Server) -> Server:
        self._reserved |= set(server.variables) - set(self.found)
        before = ("", *server.args)
        return replace(
            server,
            command=self._parts(server.command),
            args=tuple(map(self._argument, before, server.args)),
            env={name: self.value(name, value) for name, value in server.env.items()},
            url=self._parts(_QUERY.sub(lambda q: f"{q[1]}={self.value(q[1], q[2])}", server.url)),
            headers={name: self.value(name, value) for name, value in server.headers.items()},
        )

    def value(self, name: str, value: str) -> str:
        """What stands for the value of a variable or a header."""
        named = _SECRET_NAME.search(name)
        if "${" in value or (_URL.match(value) and not named):
            return self._parts(value)
        if value.lower() in ("", "true", "false", "0", "1"):
            return value
        # A key in base64 may begin with a slash.
        if _PATH.match(value) and (not named or "." in value):
            return value
        setting = _PLAIN.fullmatch(value) or _SETTING_NAME.search(name)
        if setting and not named:
            return value if name.upper().endswith("_ID") else self._parts(value)
        scheme = re.match(f"{_SCHEME}?", value)
        start = scheme.end() if scheme else 0
        return value[:start] + self._keep(name, value[start:])

    def _argument(self, before: str, word: str) -> str:
        if re.fullmatch(r"--?[\w-]+", before) and not word.startswith("-"):
            takes_one = not re.match(r"--(?:no|use|with|enable|disable|skip)-", before)
            if takes_one and _SECRET_NAME.search(before):
                return self.value(before, word)
        if (flag := re.fullmatch(r"([\w-]+)=(.*)", word)) and _SECRET_NAME.search(flag[1]):
            return f"{flag[1]}={self.value(flag[1], flag[2])}"
        return word if _PATH.match(word) else self._parts(word)

    def _parts(self, text: str) -> str:
        for pattern in (*_PLACES, re.compile(_LOOKS_SECRET)):
            # From the end, so that the earlier offsets stay true.
            for found in reversed(list(pattern.finditer(text))):
                name, (start, end) = found.groupdict().get("name"), found.span("value")
                value = text[start:end]
                inside = text.rfind("${", 0, start) > text.rfind("}", 0, start)
                if inside or "${" in value or value[0] == "$" or value in ("true", "false"):
                    continue
                if name is None or _SECRET_NAME.search(name):
                    usual = "PASSWORD" if pattern is _PLACES[0] else "TOKEN"
                    text = text[:start] + self._keep(name or usual, value) + text[end:]
        return text

    def _keep(self, wanted: str, value: str) -> str:
        name = stem = variable_name(wanted)
        number = 1
        while name in self._reserved or self.found.setdefault(name, value) != value:
            number += 1
            name = f"{stem}_{number}"
        return f"${{{name}}}"


def variable_name(wanted: str) -> str:
    name = re.sub(r"[^A-Za-z0-9]+", "_", wanted).strip("_").upper()
    return name if name[:1].isalpha() else f"V_{name}"
