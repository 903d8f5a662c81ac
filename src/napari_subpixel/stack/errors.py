"""The errors that users are meant to read."""


class InputError(ValueError):
    """The frames, a file or an option cannot be used; the message names the cause and way out."""
