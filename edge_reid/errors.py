"""The one error that users are meant to see."""

from importlib.util import find_spec


class EdgeReidError(ValueError):
    """Bad input or a missing part. The message is one line that names the cause."""


def require(module: str, extra: str) -> None:
    """Fail with the install command when an optional dependency is missing."""
    if find_spec(module) is None:
        raise EdgeReidError(
            f"{module} is not installed: run pip install '.[{extra}]' in the edgereid checkout"
        )


def first_line(error: BaseException) -> str:
    """A library's error, cut down to fit in one of ours."""
    lines = [line for line in str(error).splitlines() if line.strip()]
    return next((line for line in lines if not line.startswith("Exception from")), repr(error))
