"""Judges recorded requests with `openapi-core`. Runs in that peer's environment.

Each line of input is one service: its file, and the path, method and request of each operation.
Each line of output lists the validator's complaints, with "" for a request that it accepts.
"""

import base64
import json
import sys
import warnings
from http.cookies import SimpleCookie
from pathlib import Path
from urllib.parse import parse_qsl, unquote

from jsonschema_path import SchemaPath
from openapi_core.testing import MockRequest
from openapi_core.validation.request.validators import V30RequestValidator, V31RequestValidator

HOST = "http://api.test"


def complaint(spec, path, method, request):
    """The description keeps only this path, on the server that the app was given."""
    item = spec["paths"][path]
    if reference := item.get("$ref"):
        item = spec["paths"][unquote(reference).rpartition("/")[2].replace("~1", "/")] | item
    item = {key: value for key, value in item.items() if key not in ("servers", "$ref")}
    item[method] = {key: value for key, value in item[method].items() if key != "servers"}
    sent = path.partition("#")[0].partition("?")[0]

    whole = spec | {"servers": [{"url": HOST}], "paths": {sent: item}, "x-paths": spec["paths"]}
    judge = V31RequestValidator if spec["openapi"].startswith("3.1") else V30RequestValidator
    address, _, query = request["target"].partition("?")
    headers = {name.lower(): value for name, value in request["headers"]}
    cookies = SimpleCookie(headers.get("cookie", ""))
    mock = MockRequest(
        HOST,
        request["method"],
        unquote(address.replace("%2F", "%252F")),
        args=parse_qsl(query, keep_blank_values=True),
        headers=headers,
        cookies={name: unquote(morsel.value) for name, morsel in cookies.items()},
        data=base64.b64decode(request["body"]),
        content_type=headers.get("content-type", ""),
    )
    try:
        judge(SchemaPath.from_dict(whole)).validate(mock)
    except Exception as error:
        causes = [error]
        while causes[-1].__cause__:
            causes.append(causes[-1].__cause__)
        details = [each.message for each in getattr(causes[-1], "schema_errors", ())]
        return f"{type(error).__name__}: {str(error)[:80]}: {'; '.join(details) or causes[-1]}"
    return ""


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for line in sys.stdin:
        file, calls = json.loads(line)
        text = Path(file).read_text(encoding="utf-8")
        spec = json.loads(text.replace('"#/paths/', '"#/x-paths/'))
        print(json.dumps([complaint(spec, *call) for call in calls]), flush=True)
