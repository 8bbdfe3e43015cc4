"""The paragraph that describes a cleaning in a paper, written from its records."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np

from simbec.labels import SURE

REFERENCES = [
    "Cruces-Alvarez, S. A., Cichocki, A. and Amari, S. (2004). From blind signal extraction to"
    " blind instantaneous signal separation: criteria, algorithms, and stability. IEEE"
    " Transactions on Neural Networks. doi:10.1109/TNN.2004.828764",
    "Vrins, F., Archambeau, C. and Verleysen, M. Towards a local separation performances estimator"
    " using common ICA contrast functions?",
]
REMOVALS = {
    "eye": "Eye components were subtracted below 3 Hz, and above that only during their bursts.",
    "heart": "Where heartbeats were detected, their waveform was subtracted at each beat.",
    "muscle": "Muscle components were subtracted above 20 Hz, and from 5 Hz during their bursts.",
    "line": "Lines at 50 or 60 Hz and their harmonics were cut to the spectrum's level nearby.",
    "channel": "Components that lay in a single channel were subtracted.",
}


def methods_paragraph(records: Sequence[dict[str, Any]]) -> str:
    """The records must share their options."""
    options, fits = records[0]["options"], [record["fit"] for record in records]
    which = "The recording was" if len(records) == 1 else f"Each of {len(records)} recordings was"
    joined = ", with the runs of each sitting fitted as one" * options["together"]
    how = (
        "with the filters of an earlier fit"
        if options["model"]
        else f"by the {options['contrast']} contrast (Cruces-Alvarez et al., 2004)"
        + ", followed by a maximum-likelihood refinement" * options["refine"]
        + f"{joined}, from random seed {options['seed']}"
    )
    sentences = [
        f"{which} decomposed into independent components with simbec {records[0]['simbec']},",
        f"{how}.",
        *_filters(fits),
        f"This gave {_spread([fit['n_sources'] for fit in fits])} components from"
        f" {_spread([len(record['channels']) for record in records])} channels, and the separation"
        " of each was estimated blindly (after Vrins et al.).",
        *_choice(records),
    ]
    lines = [" ".join(sentences), "References", *REFERENCES]
    return "\n\n".join(textwrap.fill(line, 100, break_on_hyphens=False) for line in lines) + "\n"


def _filters(fits: Sequence[dict[str, Any]]) -> list[str]:
    sentences = []
    for key, word in ("highpass", "high-passed"), ("lowpass", "low-passed"):
        if edges := [fit[key] for fit in fits if fit[key] and fit["rate"]]:
            some = f" in {len(edges)} of the recordings" * (len(edges) < len(fits))
            sentences.append(
                f"The fit used a copy {word} at {_spread(edges)} Hz{some} (zero phase), and the"
                " unfiltered data were cleaned."
            )
    return sentences


def _choice(records: Sequence[dict[str, Any]]) -> list[str]:
    options = records[0]["options"]
    fate = "kept" if options["keep"] else "removed"
    words, counts = list(records[0]["variance_by_label"]), [len(record[fate]) for record in records]
    outcome = (
        f"In all, {_spread(counts)} components and"
        f" {_spread([round(100 * record['variance']) for record in records], '%')} of the channels'"
        f" variance were {fate}."
    )
    if not words:
        leads = " and ".join(options["reference"] or ())
        return [
            f"The components most like {leads} were {fate}."
            if leads
            else f"The components to be {fate} were chosen by number.",
            outcome,
        ]
    by_number = any(map(str.isdecimal, options["keep"] or options["remove"]))
    review = "as were others that were chosen by number" if by_number else "with no manual review"
    return [
        "Components were labelled by fixed rules on their spectra, events and spatial patterns, and"
        f" on any EOG or ECG lead. Those labelled {', '.join(words)} with a confidence of at least"
        f" {SURE} were {fate}, {review}.",
        *(REMOVALS[word] for word in words if word in REMOVALS and fate == "removed"),
        outcome,
    ]


def _spread(values: Sequence[float], unit: str = "") -> str:
    if min(values) == max(values):
        return f"{values[0]:g}{unit}"
    return f"a median of {np.median(values):g}{unit} (range {min(values):g} to {max(values):g})"
