"""Reading a reply's body whole, or failing. aiohttp takes a gzip stream that stops halfway, and a
reset that ends a body of no stated length, for the end."""

import asyncio
import zlib
from collections.abc import Iterator

import aiohttp

from string_runtime.body import IN_MEMORY, MIB, Body, Spool
from string_runtime.errors import LoadError, TooLarge

ENCODINGS = "gzip, deflate"
_GZIP = 16 + zlib.MAX_WBITS
_ZLIB_METHOD = 8


class _Inflater:
    """Undoes `gzip` or `deflate`, a bounded piece at a time."""

    def __init__(self, encoding: str) -> None:
        self._encoding = encoding
        self._stream: zlib._Decompress | None = None

    @property
    def is_whole(self) -> bool:
        return self._stream is None or self._stream.eof

    def pieces(self, data: bytes) -> Iterator[bytes]:
        while data:
            if self._stream and self._stream.eof and not data.startswith(b"\x1f"):
                return  # Only another gzip member may follow one; the rest is padding.
            if not self._stream or self._stream.eof:
                self._stream = zlib.decompressobj(self._window(data))
            yield self._stream.decompress(data, MIB)
            while not self._stream.eof:
                piece = self._stream.decompress(self._stream.unconsumed_tail, MIB)
                if not piece:
                    return
                yield piece
            data = self._stream.unused_data

    def _window(self, start: bytes) -> int:
        """Some servers send `deflate` without its zlib header."""
        if self._encoding != "deflate":
            return _GZIP
        return zlib.MAX_WBITS if start[0] & 0xF == _ZLIB_METHOD else -zlib.MAX_WBITS


async def read_body(reply: aiohttp.ClientResponse, limit: int) -> Body:
    encoding = reply.headers.get("Content-Encoding", "").strip().lower()
    if encoding in ("br", "zstd") and reply.method != "HEAD":
        raise LoadError(f"The reply is compressed with {encoding}, which String does not read.")
    inflater = _Inflater(encoding) if encoding in ("gzip", "x-gzip", "deflate") else None
    too_large = TooLarge(f"The reply is larger than the limit of {limit / MIB:.3g} MiB.")
    if reply.method != "HEAD" and reply.status != 304 and (reply.content_length or 0) > limit:
        raise too_large
    spool = Spool(limit + 2 * MIB)
    try:
        while chunk := await reply.content.readany():
            for piece in inflater.pieces(chunk) if inflater else (chunk,):
                spool.write(piece)
                if spool.size > limit:
                    raise too_large
                if spool.size > IN_MEMORY:
                    # Decompressing needs no input, so it would otherwise hold the event loop.
                    await asyncio.sleep(0)
    except zlib.error as error:
        raise aiohttp.ClientPayloadError from error
    if inflater and not inflater.is_whole:
        raise aiohttp.ClientPayloadError
    return spool.body()
