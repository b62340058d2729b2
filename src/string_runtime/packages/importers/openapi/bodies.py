"""A request body as parameters: one for each field of an object, else one for the whole."""

from dataclasses import dataclass, replace

from string_runtime.packages.importers.schema.documents import Node, mapping, text
from string_runtime.packages.importers.schema.flags import Flags
from string_runtime.packages.importers.schema.schemas import SCALARS, Schema
from string_runtime.packages.importers.schema.shapes import bounds
from string_runtime.packages.summary import flatten
from string_runtime.sfmd.action import Parameter
from string_runtime.sfmd.body_template import JSON, encoding_of

STYLES = {
    "spaceDelimited": "space",
    "pipeDelimited": "pipe",
    "tabDelimited": "tab",
    "deepObject": "deep",
    "label": "label",
    "matrix": "matrix",
}

_PREFERENCE = ("json", "form", "multipart", "xml", "text")


@dataclass(frozen=True, slots=True)
class RequestBody:
    """
    parameters: Still under their wire names.
    optional:   Nothing is sent unless a field is given.
    needs:      Sets of fields, of which a call must give one. A field may have a fixed value.
    needs_any:  No field is required, yet a body without any is refused.
    """

    media: str = ""
    parameters: tuple[Parameter, ...] = ()
    optional: bool = True
    needs: tuple[dict[str, str], ...] = ()
    needs_any: bool = False


def form_style(declared: Node, parameter: Parameter) -> str:
    """For a query, a cookie or a form, where members are repeated unless it says otherwise."""
    if not (parameter.is_list or parameter.takes_json):
        return ""
    style = STYLES.get(text(declared.get("style")), "")
    if declared.get("explode") is True and style != "deep":
        return ""
    return style or ("comma" if declared.get("explode") is False else "")


def request_body(flags: Flags, declared: Node) -> RequestBody:
    content = {
        flatten(media): flags.documents.resolve(each)
        for media, each in mapping(declared.get("content")).items()
    }
    if not content:
        return RequestBody()
    media = min(content, key=lambda each: _rank(flags, each, content[each]))
    schema = flags.schemas.of(content[media].get("schema"))
    encodings = mapping(content[media].get("encoding"))
    if not _is_concrete(media) and schema.kind != "file":
        media = "text/plain" if media.startswith("text/") else JSON if schema.keywords else media
    shapes = [each for each in flags.schemas.variants(schema) if each.kind == "object"] or [schema]
    has_fields = any(map(flags.schemas.fields, shapes)) and shapes[0].kind == "object"
    closed = schema.keywords.get("additionalProperties") is False and not schema.variants
    if closed and not has_fields and not declared.get("required"):
        return RequestBody()
    if media == "application/form-data" and has_fields:
        # No such type exists, and its authors mean a multipart body.
        media, has_fields = "multipart/form-data", False
    if not has_fields or encoding_of(media) in ("xml", "text"):
        return RequestBody(media, (_whole(flags, declared, media, schema),))
    # Many descriptions forget `required: true`, so only a plain `false` makes a body optional.
    optional = declared.get("required") is False
    body = _by_fields(flags, media, shapes, encodings, optional)
    if "oneOf" in schema.keywords and sum(not each.required for each in shapes) > 1:
        # `{}` fits several variants, so `oneOf` refuses it.
        optional = declared.get("required") is not True
        body = replace(body, optional=optional, needs=_tags(flags, shapes))
    # An empty form is no body at all.
    never_empty = declared.get("required") is True and encoding_of(media) != "json"
    if (never_empty or bounds(schema)[0]) and not (optional or body.needs):
        return replace(body, needs_any=not any(each.required for each in body.parameters))
    return body


def _is_concrete(media: str) -> bool:
    return "/" in media and "*" not in media


def _rank(flags: Flags, media: str, content: Node) -> tuple[int, bool]:
    encoding, schema = encoding_of(media), flags.schemas.of(content.get("schema"))
    if encoding == "multipart":
        fields = flags.schemas.fields(schema).values()
        if any("file" in (each.kind, flags.schemas.items(each).kind) for each in fields):
            return -1, False
    return _PREFERENCE.index(encoding), media.partition(";")[0] not in (JSON, "text/plain")


def _whole(flags: Flags, declared: Node, media: str, schema: Schema) -> Parameter:
    encoding = encoding_of(media)
    must = declared.get("required") is True
    body = flags.flag(schema, "body", required=must, files=True, about=declared)
    # JSON is also YAML, and one line of JSON Lines.
    as_json = body.type == "object" and ("yaml" in media or "json" in media)
    plain = body.type == "string" and media.startswith("text/plain")
    if encoding in ("xml", "text") and body.type != "file" and not (as_json or plain):
        readable = encoding == "xml" or media.startswith("text/") or schema.kind in SCALARS
        readable = readable or "json" in media or "yaml" in media
        kind, shape = ("string", media.partition(";")[0]) if readable else ("file", "")
        body = Parameter("body", kind, must, body.description, shape=shape, see=body.see)
    elif encoding == "multipart" and body.type == "file":
        return replace(body, name="file", place="field")
    elif encoding == "multipart" and body.type != "object":
        body = Parameter("body", "object", must, body.description)
    return replace(body, place="body")


def _by_fields(
    flags: Flags, media: str, shapes: list[Schema], encodings: Node, optional: bool
) -> RequestBody:
    """Variants of a body share one set of flags."""
    encoding = encoding_of(media)
    variants = [flags.schemas.fields(shape) for shape in shapes]
    needs = [
        {name: _fixed(fields[name]) for name in shape.required if name in fields}
        for shape, fields in zip(shapes, variants, strict=True)
    ]
    common = set.intersection(*map(set, needs))
    parameters = []
    for name in dict.fromkeys(name for fields in variants for name in fields):
        options = [fields[name] for fields in variants if name in fields]
        required = name in common and not optional
        field = flags.flag(
            flags.either(options), name, required=required, files=encoding == "multipart"
        )
        if encoding != "json":
            field = _encoded(field, mapping(encodings.get(name)), encoding)
        parameters.append(replace(field, place="field"))
    others = shapes[0].keywords.get("additionalProperties")
    if encoding != "multipart" and (others is True or isinstance(others, dict)):
        parameters.append(
            Parameter("more", "object", description="Other fields", place="field", explode=True)
        )
    fixed = {each.name for each in parameters if each.default is not None}
    distinct = [
        {
            name: value
            for name, value in each.items()
            if name not in fixed and (optional or value or name not in common)
        }
        for each in needs
    ]
    return RequestBody(media, tuple(parameters), optional, tuple(distinct) if all(distinct) else ())


def _tags(flags: Flags, shapes: list[Schema]) -> tuple[dict[str, str], ...]:
    """A field whose fixed value tells the variants apart, with what else each requires."""
    variants = [flags.schemas.fields(shape) for shape in shapes]
    for name in variants[0]:
        values = [_fixed(fields[name]) if name in fields else "" for fields in variants]
        if all(values) and len(set(values)) == len(values):
            return tuple(
                dict.fromkeys(shape.required, "") | {name: value}
                for shape, value in zip(shapes, values, strict=True)
            )
    return ()


def _fixed(schema: Schema) -> str:
    return schema.choices[0] if len(schema.choices) == 1 else ""


def _encoded(field: Parameter, declared: Node, encoding: str) -> Parameter:
    media = flatten(text(declared.get("contentType")))
    style = form_style(declared, field)
    unstyled = "style" not in declared and "explode" not in declared
    if unstyled and encoding_of(media) == "json" and (field.is_list or field.takes_json):
        style = "json"
    elif unstyled and encoding == "form" and field.takes_json:
        style = "deep"
    exact = encoding == "multipart" and _is_concrete(media) and "," not in media
    return replace(field, style=style, media=media if exact else "")
