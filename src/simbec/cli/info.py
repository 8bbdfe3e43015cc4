"""`simbec info`."""

from typing import Any

from simbec.backends import open_recording
from simbec.cli import batch, loading
from simbec.cli.groups import Files, Json, Reading
from simbec.preparing.preparation import prepare
from simbec.summary import printable


def info(files: Files, reading: Reading, json: Json = False) -> None:
    """Show the channels, the rate, the rank, and what a fit would leave out."""
    with batch.plain_errors(json):
        loading.check_reading(reading)
    batch.run(files, json, lambda job: _survey(job, reading))


def _survey(job: batch.Job, reading: Reading) -> batch.Outcome:
    loaded = loading.load(loading.open_job(job, reading), reading)
    loading.check_orientation(loaded, None)
    file, given, rate = loaded.file, loaded.given, loaded.display.rate
    with open_recording(given.data) as whole:
        prepared = prepare(whole, given, None, 0)
    (n_samples, n_channels), rank = given.data.shape, len(prepared.whitening.matrix)

    length = f"{n_samples:,}"
    if file.image_shape:
        length += f", as an image of {' x '.join(map(str, file.image_shape))}"
    elif file.epoch_length:
        length += f", in epochs of {file.epoch_length:,}"
    lines = [
        f"Format    {file.kind}",
        f"Samples   {length}",
        f"Rate      {f'{rate:g} Hz, so {n_samples / rate:,.1f} s' if rate else 'unknown'}",
        f"Channels  {n_channels}: {', '.join(given.names or ())}",
        f"Rank      {rank}",
        *prepared.notes,
    ]
    chosen = set(loaded.places)
    facts: dict[str, Any] = {
        "format": file.kind,
        "n_samples": n_samples,
        "rate": rate,
        "channels": given.names,
        "rank": rank,
        "other_channels": [name for place, name in enumerate(file.names) if place not in chosen],
        "left_out": {name: len(each) for name, each in prepared.left_out._asdict().items()},
        "notes": prepared.notes,
    }
    return batch.Outcome("\n".join(map(printable, lines)), facts)
