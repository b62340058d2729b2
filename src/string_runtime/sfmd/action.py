"""An action as its fence declares it: what it calls, and with which parameters."""

import re
from dataclasses import dataclass
from functools import cached_property

HTTP_VERBS = ("GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS", "TRACE", "QUERY")
OTHER_VERBS = ("CLI", "MCP", "PYTHON")
TYPES = ("string", "number", "integer", "boolean", "path", "tuple", "json", "object", "file")
PLACES = ("query", "header", "cookie", "field", "body", "querystring", "stdin")
STYLES = ("comma", "space", "pipe", "tab", "deep", "json", "label", "matrix")
# What a `paging:` line may name: parameters of the action, and fields of its reply.
PAGING_PARAMETERS = ("page", "offset", "cursor", "size")
PAGING_FIELDS = ("rows", "next", "total")

# The type of a verb's last parameter, when it takes what remains of the line just as it was typed.
REST_OF_LINE = "text"

# Text that a template replaces. `\$` and `\{` are the plain characters.
TEMPLATE_PART = re.compile(
    r"\\\\|\\(?P<escaped>[${])|\$(?P<dollar>[A-Za-z_]\w*)"
    r"|\{(?P<name>\w[\w-]*)(?:\[(?P<index>\d{1,9})\])?(?P<modifiers>(?:\|\w+)*)\}",
    re.ASCII,
)


@dataclass(frozen=True, slots=True)
class Parameter:
    """
    alias:     One letter, without its dash.
    type:      One of `TYPES`; with `[]` after it, a list of them.
    default:   Text, read as a caller's would be. Only with `expands` are its `$NAME` and `{name}`
               replaced.
    minimum:   A number's least value, a string's least length or a list's least size.
    place:     One of `PLACES`. Without one, a placeholder or the verb decides.
    wire_name: Its name in the request or the MCP call, when that is not `name`.
    style:     One of `STYLES`: how a list or an object is written outside JSON.
    explode:   In a path or header, members are written apart (RFC 6570's `*`). In a JSON body,
               an object's members become fields.
    reserved:  `/` and the other reserved characters are sent unencoded.
    media:     The content type of its part in a multipart body.
    shape:     What help shows in place of the type, such as `uuid`. Never enforced.
    keys:      A sketch of an object's keys, the optional ones too. Never enforced.
    see:       The page, relative to the app, that describes the value in full.
    flag_only: It behaves as a Unix program's flag. No positional fills it, the next word is its
               value whatever that looks like, and a switch takes a value only after `=`.
    """

    name: str
    type: str = "string"
    required: bool = False
    description: str = ""
    default: str | None = None
    alias: str | None = None
    expands: bool = False
    minimum: str | None = None
    maximum: str | None = None
    choices: tuple[str, ...] = ()
    nullable: bool = False
    place: str = ""
    wire_name: str = ""
    style: str = ""
    explode: bool = False
    reserved: bool = False
    media: str = ""
    shape: str = ""
    see: str = ""
    flag_only: bool = False
    keys: str = ""

    @property
    def is_list(self) -> bool:
        return self.type.endswith("[]")

    @property
    def item_type(self) -> str:
        return self.type.removesuffix("[]")

    @property
    def takes_json(self) -> bool:
        return self.item_type in ("json", "object")

    @property
    def key(self) -> str:
        return self.wire_name or self.name

    @property
    def needed(self) -> bool:
        """Whether a call must give it."""
        return self.required and self.default is None


@dataclass(frozen=True, slots=True)
class Credential:
    """
    kind:       `bearer`, `basic`, `header`, `query`, `cookie` or `oauth`.
    variables:  The stored names: user and password, client id and secret, or the one key.
    name:       The header, query key or cookie; for `oauth`, the token URL.
    prefix:     The word before the key in a header, such as `Token`.
    """

    kind: str
    variables: tuple[str, ...]
    name: str = ""
    scopes: tuple[str, ...] = ()
    prefix: str = ""


@dataclass(frozen=True)
class Action:
    """
    verb:       An HTTP method, or one of `OTHER_VERBS`.
    target:     The URL template, the command, or the name of the tool or the function.
    code:       For `PYTHON`, the text of its `act.ID.python` fence.
    timeout:    Seconds.
    read_only:  The author's mark that it changes nothing.
    confirm:    It runs only once a person has said yes.
    line:       The file line of the verb.
    bodiless:   No `{}` is sent in place of fields, and unplaced values go to the query.
    auth:       Ways to sign in. The first whose variables are all set is used; an empty one
                needs none.
    paging:     What its `paging:` line states, as pairs such as `("cursor", "after")`.
    graphql:    Its `graphql:` line: `query` or `mutation`, and then the way to a field, such as
                `repository.issues`. Without one, the caller gives the whole document.
    returns:    A sketch of its result's fields, as `sfmd/sketch.py` reads it. Never enforced.
    """

    id: str
    verb: str
    target: str
    parameters: tuple[Parameter, ...] = ()
    description: str = ""
    timeout: float | None = None
    read_only: bool = False
    line: int = 0
    headers: tuple[tuple[str, str], ...] = ()
    body: str | None = None
    bodiless: bool = False
    auth: tuple[tuple[Credential, ...], ...] = ()
    code: str = ""
    graphql: str = ""
    confirm: bool = False
    paging: tuple[tuple[str, str], ...] = ()
    returns: str = ""

    @property
    def is_http(self) -> bool:
        return self.verb not in OTHER_VERBS

    @property
    def templates(self) -> tuple[str, ...]:
        if self.verb in ("MCP", "PYTHON"):
            return ()
        return (self.target, *(value for _, value in self.headers), self.body or "")

    @cached_property
    def dollar_names(self) -> frozenset[str]:
        defaults = (each.default or "" for each in self.parameters if each.expands)
        texts = (*self.templates, *defaults)
        named = {part["dollar"] for text in texts for part in TEMPLATE_PART.finditer(text)}
        signing = {name for way in self.auth for each in way for name in each.variables}
        return frozenset(filter(None, named | signing))

    @cached_property
    def placeholders(self) -> frozenset[str]:
        parts = (part for text in self.templates for part in TEMPLATE_PART.finditer(text))
        return frozenset(part["name"] for part in parts if part["name"])

    @property
    def stdin(self) -> Parameter | None:
        """The parameter that a `CLI` command reads on its standard input."""
        return next((each for each in self.parameters if each.place == "stdin"), None)


def literal(text: str) -> str:
    """`text` for a URL or header template, so that nothing in it is replaced."""
    return re.sub(r"\\*([${])", r"\\\1", text)
