"""A fault of the command line or of the connection, as opposed to a command that failed."""


class ClientError(Exception):
    """Its text is a whole message for the user."""


def unusable_root(root: object, error: OSError) -> ClientError:
    return ClientError(f"Cannot use {root}: {error.strerror}. Check STRING_ROOT.")
