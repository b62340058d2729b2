"""The system's certificate authorities, and any that the caller's environment names."""

import ssl
from collections.abc import Mapping

from string_runtime.errors import LoadError

_AUTHORITY_FILES = ("SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE")


def named_authorities(env: Mapping[str, str]) -> tuple[str | None, str | None]:
    """A file and a folder of certificates."""
    file = next((env[name] for name in _AUTHORITY_FILES if env.get(name)), None)
    return file, env.get("SSL_CERT_DIR") or None


def load_authorities(file: str | None, folder: str | None) -> ssl.SSLContext:
    context = ssl.create_default_context()
    if file or folder:
        try:
            context.load_verify_locations(file, folder)
        except OSError as error:
            raise LoadError(f"Cannot read the certificates in {file or folder}.") from error
    return context
