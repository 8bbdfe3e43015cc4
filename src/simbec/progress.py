"""A status line for long fits."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Report = Callable[[str], object]


@contextmanager
def reporting(progress: bool | Report) -> Iterator[Report | None]:
    """The function to tell about each step, if there is one."""
    if callable(progress):
        yield progress
    elif progress:
        from rich.console import Console
        from rich.text import Text

        with Console(stderr=True).status("Whitening") as status:
            # As plain text, since a file's name may look like markup.
            yield lambda message: status.update(Text(message))
    else:
        yield None
