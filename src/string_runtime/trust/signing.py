"""A package's signature: Ed25519 over the path and SHA-256 of each of its files."""

import base64
import hashlib
import json
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from string_runtime.body import Body
from string_runtime.errors import StringError

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

SIGNATURE = "string.sig"
FORMAT = "sfmd-signature-1"


class BadSignature(StringError):
    default_code = "BAD_SIGNATURE"


@dataclass(frozen=True, slots=True)
class Signature:
    """`key` is the public key, and `files` maps each path to its digest in hex."""

    key: bytes
    files: Mapping[str, str]
    value: bytes

    def encode(self) -> bytes:
        key, value = (base64.b64encode(part).decode() for part in (self.key, self.value))
        fields = {"format": FORMAT, "key": key, "signature": value, "files": dict(self.files)}
        return f"{json.dumps(fields, indent=2)}\n".encode()

    def differences(self, digests: Mapping[str, str]) -> list[str]:
        """How files with these digests differ from the signed ones, a phrase each."""
        found = _in_one_spelling(digests)
        if len(found) < len(digests):
            return ["two files have one name"]
        faults = [f"{name} is missing" for name in self.files if name not in found]
        for name, value in found.items():
            if self.files.get(name) != value:
                faults.append(f"{name} was {'changed' if name in self.files else 'added'}")
        return faults


def file_digest(body: Body) -> str:
    state = hashlib.sha256()
    for chunk in body.chunks():
        state.update(chunk)
    return state.hexdigest()


def public_key(private: "Ed25519PrivateKey") -> bytes:
    return private.public_key().public_bytes_raw()


def key_name(key: bytes) -> str:
    """What people compare: 128 bits of the key's digest."""
    return hashlib.sha256(key).hexdigest()[:32]


def sign(digests: Mapping[str, str], private: "Ed25519PrivateKey") -> Signature:
    files = _in_one_spelling(digests)
    return Signature(public_key(private), files, private.sign(_message(files)))


def read_signature(data: bytes) -> Signature:
    """Raises unless the list of files is the one that the named key signed."""
    from cryptography.exceptions import InvalidSignature
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

    try:
        match json.loads(data):
            case {"format": form, "key": str(key), "signature": str(value), "files": dict(files)}:
                signature = Signature(base64.b64decode(key), files, base64.b64decode(value))
            case _:
                raise ValueError
        if form != FORMAT:
            raise BadSignature(f"Not installed: {SIGNATURE} has a newer format. Upgrade String.")
        Ed25519PublicKey.from_public_bytes(signature.key).verify(signature.value, _message(files))
    except (ValueError, RecursionError, InvalidSignature):
        raise BadSignature(
            f"Not installed: {SIGNATURE} is damaged or forged. Its author must run `sfmd sign`."
        ) from None
    return signature


def _in_one_spelling(digests: Mapping[str, str]) -> dict[str, str]:
    """Some file systems give accented names back decomposed."""
    return dict(
        sorted((unicodedata.normalize("NFC", name), each) for name, each in digests.items())
    )


def _message(files: Mapping[str, str]) -> bytes:
    return f"{FORMAT}\n{json.dumps(files, sort_keys=True, separators=(',', ':'))}".encode()
