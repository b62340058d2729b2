"""Fetching the next page of a list."""

from string_runtime.actions.paging_trail import CountsFromOne, Trail, request_mark
from string_runtime.actions.running import run_trail
from string_runtime.body import Body
from string_runtime.calls.call import Call
from string_runtime.calls.result import Paging, Result
from string_runtime.errors import Conflict, LoadError, NotFound, TooLarge

MOST_PAGES = 10_000
# How servers say that a page past the end was asked for.
_PAST_THE_END = (404, 416)


async def next_page(call: Call, paging: Paging) -> Result:
    """The page after that of `paging`. Unless it has a `code`, it has a `paging` of its own."""
    trail = paging.following
    if not isinstance(trail, Trail):
        raise NotFound("There is no more: that was the last page.")
    _check(call, trail)
    assert trail.page
    try:
        result = await run_trail(call, trail.page, trail)
    except CountsFromOne as found:
        result = await run_trail(call, trail.page, found.trail)
    progress = trail.progress
    is_past_the_end = result.http_status in _PAST_THE_END or result.http_status == 204
    if is_past_the_end and not progress.is_sure:
        last = Paging((), progress.total, None, trail.chosen, 0, progress.rows)
        return Result(body=Body.of("[]"), media="application/json", http_status=200, paging=last)
    if not result.code and not result.paging:
        raise LoadError(f"Page {progress.pages + 1} is not JSON, so the list is incomplete.")
    return result


def _check(call: Call, trail: Trail) -> None:
    progress = trail.progress
    if trail.is_lost:
        raise LoadError(
            f"Rows {'' if progress.is_sure else 'may '}remain, but String cannot tell how to ask"
            " for them. Pass a size, page or cursor yourself."
        )
    if request_mark(trail) in progress.marks:
        raise LoadError(
            f"Page {progress.pages} leads back to an earlier one, so the list may be incomplete."
        )
    if progress.pages >= MOST_PAGES:
        raise TooLarge(f"The list goes on past the limit of {MOST_PAGES:,} pages. Narrow it.")
    package = trail.page.package if trail.page else None
    if package and call.packages.get(package.name) != package:
        raise Conflict(f"{package.name} was updated meanwhile. Ask for the list again.")
