"""Downloading one commit of a repository with the user's own git, and so with their sign-ins.

Nothing is checked out, so nothing of the repository runs. Git follows no redirect, since the
policy would not see where it leads.
"""

import re
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlsplit

from string_runtime.body import MIB, RESULT_LIMIT, Body, Spool
from string_runtime.effects.gate import Gate
from string_runtime.effects.shell.process import Process, inherited_environment, run_process
from string_runtime.errors import LoadError, NotFound, TooLarge
from string_runtime.paths import path_of, without_login
from string_runtime.phrases import clip
from string_runtime.trust.effects import Read, Send
from string_runtime.trust.origin import CALLER

_SECONDS = 300
_NO_REF, _NO_PATH, _NO_GIT = 3, 4, 127
# The words are those of curl, which git does not translate.
_REDIRECT = re.compile(r"returned error: 30[12378]\b")
_SETTINGS = {
    "GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_LITERAL_PATHSPECS": "1",
}
# Some servers send no shallow copy, and some no commit that is asked for by its hash.
_SCRIPT = f"""
set -e
unset GIT_WORK_TREE GIT_INDEX_FILE GIT_OBJECT_DIRECTORY GIT_COMMON_DIR GIT_NAMESPACE
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export GIT_DIR=$scratch
git init -q --bare --template=
fetch() {{
  git -c gc.auto=0 -c maintenance.auto=false -c http.followRedirects=false fetch -q --no-tags "$@"
}}
wanted=FETCH_HEAD
if ! fetch --depth 1 -- "$GIT_FROM" "$GIT_AT" 2>/dev/null; then
  fetch -- "$GIT_FROM" '+refs/heads/*:refs/heads/*' '+refs/tags/*:refs/tags/*'
  fetch -- "$GIT_FROM" "$GIT_AT" 2>/dev/null || wanted=$GIT_AT
fi
commit=$(git rev-parse -q --verify "$wanted^{{commit}}") || exit {_NO_REF}
kind=$(git cat-file -t "$commit:$GIT_BELOW") || exit {_NO_PATH}
if [ "$kind" = tree ] && [ -n "$GIT_BELOW" ]; then set -- "$GIT_BELOW"; fi
git -c core.autocrlf=false archive --format=tar --prefix=top/ "$commit" -- "$@"
"""


class NotInRepository(NotFound):
    """The repository was reached, and lacks the ref or the path."""


class Redirected(LoadError):
    """The server says that the repository is at another address."""


async def fetch_archive(gate: Gate, env: Mapping[str, str], url: str, ref: str, path: str) -> Body:
    """A tarball of the folder `path` at `ref`; of the whole tree if `path` is a file."""
    public = without_login(url)
    await gate.check(_download(public))
    # To the policy this is a download, though a rule against programs and the sandbox still hold.
    gate = gate.with_intent(reads_only=True)
    given = {"GIT_FROM": url, "GIT_AT": ref or "HEAD", "GIT_BELOW": path}
    whole_env = {**env, **inherited_environment(env), **_SETTINGS, **given}
    process = Process(_SCRIPT, f"git fetch {public}", Path("/"), whole_env, timeout=_SECONDS)
    output, errors = Spool(), Spool()
    status = await run_process(process, gate, CALLER, output, errors)
    if status == _NO_REF:
        lacking = f"branch, tag or commit {ref}" if ref else "default branch. Add @REF"
        raise NotInRepository(f"{public} has no {lacking}.")
    if status == _NO_PATH:
        raise NotInRepository(f"{public} has no {path} at {ref or 'its default branch'}.")
    if status == _NO_GIT:
        raise LoadError("A git URL needs the program git, which is not on the PATH.")
    if status:
        said = " ".join(errors.body().text().replace(url, public).split())
        if _REDIRECT.search(said):
            raise Redirected(f"{public} redirects. Give the repository's new address.")
        raise LoadError(f"git cannot fetch {public}: {clip(said, 300)}")
    if output.size > RESULT_LIMIT:
        raise TooLarge(f"A download from git may be {RESULT_LIMIT // MIB} MiB at most.")
    return output.body()


def _download(url: str) -> Read | Send:
    """The fetch, as the rules on paths and hosts know it."""
    if url.startswith("file:"):
        return Read(path_of(url))
    if "://" not in url:
        url = "ssh://" + url.replace(":", "/", 1)
    parts = urlsplit(url)
    return Send("GET", parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl())
