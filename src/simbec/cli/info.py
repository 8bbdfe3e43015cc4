"""`simbec info`."""

from typing import Any

from simbec.cli import batch, loading
from simbec.cli.batch import as_options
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
    file, recording = loaded.file, loaded.with_band()
    (n_samples, n_channels), rate = recording.data.shape, recording.rate
    try:
        loading.check_orientation(loaded, None)
    except ValueError as error:
        # What the file holds is worth showing, even if it cannot be fitted as it is.
        rank, left_out, notes = None, {}, [*recording.notes, str(error)]
    else:
        with prepare(recording, None, 0) as prepared:
            rank, notes = len(prepared.whitening.matrix), [*map(as_options, prepared.notes)]
        left_out = {name: len(each) for name, each in prepared.left_out._asdict().items()}

    length = f"{n_samples:,}"
    if file.image_shape:
        length += f", as an image of {' x '.join(map(str, file.image_shape))}"
    elif file.epoch_length:
        length += f", in epochs of {file.epoch_length:,}"
    lines = [
        f"Format    {file.kind}",
        f"Samples   {length}",
        f"Rate      {f'{rate:g} Hz, so {n_samples / rate:,.1f} s' if rate else 'unknown'}",
        f"Channels  {n_channels}: {', '.join(recording.names or ())}",
        f"Rank      {rank or 'unknown'}",
        *notes,
    ]
    chosen = set(loaded.places)
    facts: dict[str, Any] = {
        "format": file.kind,
        "n_samples": n_samples,
        "rate": rate,
        "channels": recording.names,
        "units": recording.units,
        "breaks": recording.breaks,
        "rank": rank,
        "other_channels": [name for place, name in enumerate(file.names) if place not in chosen],
        "left_out": left_out,
        "notes": notes,
    }
    return batch.Outcome("\n".join(map(printable, lines)), facts)
