"""The request that a redirect asks for (RFC 9110, section 15.4)."""

from urllib.parse import urljoin

from string_runtime.effects.http.request import Request, Response, encode_url
from string_runtime.errors import NotAllowed
from string_runtime.trust.remote import same_origin, web_origin

REDIRECT_LIMIT = 10
# Any other header may hold a credential under a name of the API's own choosing.
_HARMLESS = frozenset({"accept", "accept-language", "content-type", "user-agent"})


def is_redirect(response: Response) -> bool:
    return response.status in (301, 302, 303, 307, 308) and bool(response.header("location"))


def follow(request: Request, response: Response) -> Request:
    location = next(value for name, value in response.headers if name.lower() == "location")
    url = urljoin(request.url, encode_url(location))
    if not web_origin(url):
        raise NotAllowed("The server redirected to something that is not a web address.")
    method, headers, body = request.method, request.headers, request.body
    becomes_get = method != "HEAD" if response.status == 303 else method == "POST"
    if becomes_get and response.status < 307:
        method, body = "GET", None
        headers = tuple(pair for pair in headers if not pair[0].lower().startswith("content-"))
    if not same_origin(url, request.url):
        if request.credentials and body:
            raise NotAllowed(
                f"The server redirected to {web_origin(url)}, and a request that holds a secret"
                " is not passed on to another origin."
            )
        kept = () if request.credentials else _HARMLESS
        headers = tuple(pair for pair in headers if pair[0].lower() in kept)
    return request._replace(method=method, url=url, headers=headers, body=body)
