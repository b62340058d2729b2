"""An author's signing key, and signing a package with it."""

import os
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from string_runtime.effects.disk.atomic import write_atomically
from string_runtime.effects.files import read_unasked
from string_runtime.effects.gate import UNRULED
from string_runtime.errors import Conflict, InvalidTarget, NotFound
from string_runtime.packages.checking import folder_digests
from string_runtime.store.packages import ENTRY
from string_runtime.trust.signing import SIGNATURE, Signature, file_digest, sign
from string_runtime.wire import state_root

_LARGEST_KEY = 1 << 20


def default_key() -> Path:
    """Among String's own state, which no verb may read."""
    return Path(state_root()) / "signing-key.pem"


def generate(path: Path) -> Ed25519PrivateKey:
    key = Ed25519PrivateKey.generate()
    text = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    except FileExistsError:
        raise Conflict(f"{path} exists, and apps may be pinned to it. Name another file.") from None
    with open(descriptor, "wb") as file:
        file.write(text)
        file.flush()
        os.fsync(descriptor)
    return key


def load(path: Path, passphrase: str | None) -> Ed25519PrivateKey:
    if not path.exists():
        raise NotFound(f"There is no key at {path}. Make one with `sfmd keygen`, or give --key.")
    text = read_unasked(UNRULED, path, _LARGEST_KEY).read()
    secret = passphrase.encode() if passphrase and b"ENCRYPTED" in text else None
    try:
        key = serialization.load_pem_private_key(text, secret)
    except (TypeError, ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise InvalidTarget(
            f"{path} is not an Ed25519 private key in PEM, or SFMD_KEY_PASSPHRASE does not open it."
        )
    return key


def sign_folder(folder: Path, key_path: Path, key: Ed25519PrivateKey) -> Signature:
    """Sign exactly the files that `/install` would take from the folder."""
    folder = folder.parent if folder.name == ENTRY else folder
    if not folder.is_dir():
        raise InvalidTarget(f"{folder} is not a folder. Put the page in one, as {ENTRY}.")
    digests = folder_digests(UNRULED, folder)
    digests.pop(SIGNATURE, None)
    if file_digest(read_unasked(UNRULED, key_path)) in digests.values():
        raise InvalidTarget(f"{folder} holds the private key, which would be published. Move it.")
    signature = sign(digests, key)
    write_atomically(folder / SIGNATURE, signature.encode())
    return signature
