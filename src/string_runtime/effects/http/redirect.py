"""The request that a redirect asks for (RFC 9110, section 15.4)."""

import re
from urllib.parse import urljoin, urlsplit

from string_runtime.effects.http.request import Request, Response, encode_url
from string_runtime.errors import LoadError, NotAllowed
from string_runtime.trust.remote import same_origin, web_origin

REDIRECT_LIMIT = 10
# Any other header may hold a credential under a name of the API's own choosing.
_HARMLESS = frozenset({"accept", "accept-language", "content-type", "user-agent"})
_SIGN_IN = re.compile(r"(?i)(?<![a-z])(log[-_]?[io]n|sign[-_]?in|sso|o?auth2?|authorize)(?![a-z])")
_PASSWORD_FIELD = re.compile(rb"""(?i)<input[^>]{0,500}type=["']?password""")
_SNIFFED = 262_144
_NOT_SIGNED_IN = "That is a login page, so it most likely had no effect. Check the credentials."
_UNKNOWN = "Check whether it took effect before you send it again."


def is_redirect(response: Response) -> bool:
    return response.status in (301, 302, 303, 307, 308) and bool(response.header("location"))


def follow(request: Request, response: Response) -> Request:
    location = next(value for name, value in response.headers if name.lower() == "location")
    url = urljoin(request.url, encode_url(location))
    if not web_origin(url):
        raise NotAllowed("The server redirected to something that is not a web address.")
    method, headers, body = request.method, request.headers, request.body
    if method not in ("GET", "HEAD"):
        _refuse_misled_write(request, response, url)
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


def after_redirected_write(write: Request, answer: Response, last: Response) -> Response:
    """`last` came of fetching where `answer` pointed. Only a 303 says that the write was taken, so
    after a 302 it must at least be data, and not a web page."""
    if "html" in last.media:
        asks_to_sign_in = _PASSWORD_FIELD.search(last.body.read(0, _SNIFFED))
        if asks_to_sign_in or _SIGN_IN.search(urlsplit(last.url).path):
            raise _misled(write, answer, last.url, _NOT_SIGNED_IN)
    if not last.ok:
        raise _misled(write, answer, last.url, f"That gave HTTP {last.status}. {_UNKNOWN}")
    if answer.status != 303 and "html" in last.media:
        raise _misled(write, answer, last.url, f"That is a web page. {_UNKNOWN}")
    return last._replace(redirected_write=True)


def refuse_login_page(request: Request, last: Response) -> None:
    """A login page that an action was redirected to would pass for its result. Any page may have
    a password field, so for a read only the address counts."""
    if "html" not in last.media or not last.ok:
        return
    old, new = urlsplit(request.url).path, urlsplit(last.url).path
    if _SIGN_IN.search(old) or old.rstrip("/") == new.rstrip("/"):
        return
    has_field = _PASSWORD_FIELD.search(last.body.read(0, _SNIFFED))
    is_write = request.method not in ("GET", "HEAD")
    if _SIGN_IN.search(new) or (is_write and has_field):
        raise LoadError(
            f"The {request.method} was answered by a redirect to {last.url.partition('?')[0]}."
            f" {_NOT_SIGNED_IN if is_write else 'That is a login page. Check the credentials.'}"
        )


def _refuse_misled_write(write: Request, answer: Response, url: str) -> None:
    """A write that is sent on as a GET, or to a login page, would pass for one that succeeded."""
    old, new = urlsplit(write.url).path, urlsplit(url).path
    if _SIGN_IN.search(new) and not _SIGN_IN.search(old):
        raise _misled(write, answer, url, _NOT_SIGNED_IN)
    is_respelled = url != write.url and new.rstrip("/") == old.rstrip("/")
    has_moved = answer.status == 301 or (answer.status == 302 and is_respelled)
    if write.method == "POST" and has_moved:
        raise _misled(write, answer, url, "It was not sent there. If that is right, use it.")


def _misled(write: Request, answer: Response, url: str, advice: str) -> LoadError:
    """A query may hold a secret, so it is not quoted."""
    return LoadError(
        f"The {write.method} was answered by a redirect, HTTP {answer.status},"
        f" to {url.partition('?')[0]}. {advice}"
    )


class RedirectCookies:
    """The cookies that the redirects of one request set. Each goes back only to its own origin."""

    def __init__(self) -> None:
        self._by_origin: dict[str, dict[str, str]] = {}

    def take(self, response: Response) -> None:
        for name, value in response.headers:
            crumb = value.partition(";")[0].strip()
            if name.lower() == "set-cookie" and "=" in crumb:
                crumbs = self._by_origin.setdefault(web_origin(response.url), {})
                crumbs[crumb.partition("=")[0]] = crumb

    def added_to(self, request: Request) -> Request:
        crumbs = self._by_origin.get(web_origin(request.url)) if self._by_origin else None
        if not crumbs:
            return request
        others = [pair for pair in request.headers if pair[0].lower() != "cookie"]
        sent = ";".join(value for name, value in request.headers if name.lower() == "cookie")
        own = {each.partition("=")[0].strip(): each.strip() for each in sent.split(";") if each}
        return request._replace(headers=(*others, ("Cookie", "; ".join((own | crumbs).values()))))
