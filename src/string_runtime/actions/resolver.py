"""What binding and planning ask of the topic and the file system."""

from typing import Protocol

from string_runtime.sfmd.values import Value


class Resolver(Protocol):
    def shortcut(self, name: str) -> Value:
        """What `@name` stands for, or None."""

    async def read(self, path: str, typed: bool) -> bytes:
        """`typed` says that the caller spelled the path out, so that a remote page may read it."""
