"""The one exception that is meant for people."""


class ChirpfixError(Exception):
    """One line that names the cause and the next step. Commands print it without a traceback."""
