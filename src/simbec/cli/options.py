"""The options that several commands share."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from simbec.contrasts import NAMED
from simbec.inputs.options import SOLVERS

Files = Annotated[
    list[Path],
    Argument(
        metavar="FILE...",
        help="Recordings, or folders of them. Mono sounds or single images make one recording.",
    ),
]
Folder = Annotated[Path, Option("--output", "-o", help="The folder for the results.")]
Json = Annotated[bool, Option("--json", help="Print a line of JSON for each recording.")]
Rank = Annotated[int | None, Option(help="Keep this many principal components.")]


@dataclasses.dataclass(frozen=True)
class Picking:
    channels: Annotated[
        str | None,
        Option(help="Use these: names, patterns (EEG*), numbers or ranges from 1, between commas."),
    ] = None
    skip: Annotated[str | None, Option(help="Leave these channels out.")] = None
    rate: Annotated[float | None, Option(help="Samples a second, if the file does not say.")] = None
    variable: Annotated[str | None, Option(help="The array, sheet or stream to use.")] = None
    transpose: Annotated[bool, Option("--transpose", help="The file has a channel a row.")] = False
    channel_axis: Annotated[int | None, Option(help="An array's axis of channels, from 0.")] = None
    decimal: Annotated[
        str | None, Option(help="A table's decimal mark, if it is ambiguous: '.' or ','.")
    ] = None


@dataclasses.dataclass(frozen=True)
class Reading(Picking):
    highpass: Annotated[
        float | None,
        Option(
            min=0, help="In Hz, for the fit only. By default 1 if the channels drift; 0 is none."
        ),
    ] = None
    lowpass: Annotated[float | None, Option(min=0, help="In Hz, for the fit only.")] = None


@dataclasses.dataclass(frozen=True)
class Fitting:
    n_sources: Annotated[
        str, Option("--n-sources", "-n", metavar="N", help="A number, 'all' or 'auto'.")
    ] = "auto"
    reference: Annotated[
        list[str] | None, Option(help="Take the source nearest this channel. Repeatable.")
    ] = None
    band: Annotated[
        str | None, Option(metavar="LOW-HIGH", help="Take the sources that stand out here, in Hz.")
    ] = None
    refine: Annotated[bool, Option(help="Polish each source with its own density.")] = True
    time_structure: Annotated[bool, Option(help="Use each source's spectrum and loudness.")] = True
    contrast: Annotated[str, Option(help=f"One of {', '.join(NAMED)}.")] = "negentropy"
    solver: Annotated[str, Option(help=f"One of {', '.join(SOLVERS)}.")] = "lbfgs"
    step: Annotated[float | None, Option(help="A fixed step for the natural gradient.")] = None
    rank: Rank = None
    tol: Annotated[float | None, Option(help="Stop at this gradient.")] = None
    max_iter: Annotated[int, Option(help="Stop after this many iterations.")] = 1000
    seed: Annotated[int, Option(min=0, help="Seeds the search.")] = 0


@dataclasses.dataclass(frozen=True)
class Placing:
    device: Annotated[str | None, Option(help="Work on this GPU, such as cuda or cuda:1.")] = None
    max_memory: Annotated[
        float | None, Option(help="Bytes to work in, such as 4e9. More data are read in blocks.")
    ] = None


@dataclasses.dataclass(frozen=True)
class Choosing:
    remove: Annotated[
        str | None,
        Option(
            help="Remove these: labels such as eye,heart,muscle,line, numbers from 0, or 'all'."
        ),
    ] = None
    keep: Annotated[str | None, Option(help="Keep only these sources.")] = None
    force: Annotated[
        bool, Option("--force", help="Go on with a source that is no match, or with other units.")
    ] = False


@dataclasses.dataclass(frozen=True)
class Writing:
    report: Annotated[bool, Option(help="Write report.html.")] = True
    overwrite: Annotated[bool, Option("--overwrite", help="Replace earlier results.")] = False
    json: Json = False


def expanded(command: Callable[..., None]) -> Callable[..., None]:
    """The command, with an option for each field of its dataclass parameters.

    Typer has no way to share a group of options between commands.
    """
    parameters = inspect.signature(command).parameters
    groups: dict[str, Any] = {
        name: parameter.annotation
        for name, parameter in parameters.items()
        if dataclasses.is_dataclass(parameter.annotation)
    }

    @functools.wraps(command)
    def call(**values: Any) -> None:
        for name, group in groups.items():
            fields = dataclasses.fields(group)
            values[name] = group(**{field.name: values.pop(field.name) for field in fields})
        command(**values)

    flat = [
        each.replace(kind=each.KEYWORD_ONLY)
        for name, parameter in parameters.items()
        for each in (
            inspect.signature(groups[name]).parameters.values() if name in groups else [parameter]
        )
    ]
    call.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    call.__annotations__ = {each.name: each.annotation for each in flat}
    return call
