"""Cleaning EEG by labels, against MNE with Picard and ICLabel."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import mne
import numpy as np
from scipy import signal

import simbec
from benchmarks import eeg_pipeline, size
from benchmarks.scoreboard import planted
from benchmarks.scoreboard.recordings import EEG, HELD_OUT, Scalp, Signal, located, scalp
from benchmarks.timing import print_header, print_row

WORDS = "eye,heart,muscle,line"
PLANTS = planted.PLANTS | {"Line": planted.Plant("fc3", 0.6, 10)}
ARTEFACTS, RHYTHMS = ["Blink", "Muscle", "Heart", "Line"], ["Alpha", "Beta"]
OCCIPITAL = ["O1", "Oz", "O2"]
PLANTED_HOSTS = "eeglab_data", "S001R03", "S003R02", "S001R07", "S003R01"
# In seconds from the stimulus.
BASELINE, P3 = (-0.2, 0), (0.3, 0.5)


def as_raw(host: Scalp, data: np.ndarray, averaged: bool = True) -> Any:
    """The scalp's channels with their positions. ICLabel needs the average reference."""
    montage = mne.channels.make_standard_montage("spherical_1005")
    proper = {name.lower(): name for name in montage.ch_names}
    picks = [number for number, name in enumerate(host.names) if name in proper]
    info = mne.create_info([proper[host.names[pick]] for pick in picks], host.rate, "eeg")
    raw = mne.io.RawArray(1e-6 * data[:, picks].T, info, verbose="error").set_montage(montage)
    return raw.set_eeg_reference(verbose="error") if averaged else raw


def by_simbec(raw: Any, seed: int) -> Any:
    return simbec.extract(raw, random_state=seed).remove(raw, WORDS)


def by_peer(raw: Any, seed: int) -> Any:
    return eeg_pipeline.cleaned(raw, eeg_pipeline.picard(eeg_pipeline.prepared(raw), seed))


TOOLS: dict[str, Callable[[Any, int], Any]] = {"simbec": by_simbec, "Picard, ICLabel": by_peer}


def label(name: str) -> str:
    return name + " (held out)" * (name in HELD_OUT)


def planted_parts(name: str, seed: int) -> tuple[Scalp, dict[str, np.ndarray]]:
    host, generator = scalp(name), np.random.default_rng(seed)
    host = host._replace(data=host.data[: round(size.either(planted.SECONDS, 15) * host.rate)])
    hum = 2**0.5 * np.sin(2 * np.pi * 50.05 / host.rate * np.arange(len(host.data)))
    courses = [*planted.waveforms(planted.donors(name), host, generator).T, hum]
    return host, {
        name: np.outer(course, planted.pattern(plant, host, generator))
        for course, (name, plant) in zip(courses, PLANTS.items(), strict=True)
    }


def planted_figures(name: str, seed: int, tool: Callable[[Any, int], Any]) -> list[float]:
    """Two errors in microvolts, and the share of each planted source's amplitude that is left."""
    host, parts = planted_parts(name, seed)
    wanted = as_raw(host, host.data + sum(parts[each] for each in RHYTHMS))
    cleaned = tool(as_raw(host, host.data + sum(parts.values())), seed).get_data()
    errors = [1e6 * (cleaned - each.get_data()).std() for each in (wanted, tool(wanted, seed))]
    # The host is a regressor too, so that its chance likeness to a plant does not count.
    terms = [
        as_raw(host, each).get_data().ravel()
        for each in (*map(parts.get, ARTEFACTS + RHYTHMS), host.data)
    ]
    return [*errors, *np.linalg.lstsq(np.transpose(terms), cleaned.ravel())[0][:-1]]


def alpha(raw: Any) -> float:
    return Signal(raw.get_data(OCCIPITAL).T, raw.info["sfreq"]).band(8, 13).data.std()


def alpha_between(raw: Any, beats: np.ndarray) -> float:
    """The same with each QRS complex bridged by a line, since that has power in the band too."""
    data, rate = raw.get_data(OCCIPITAL), raw.info["sfreq"]
    every = np.arange(data.shape[1])
    clear = np.setdiff1d(
        every, np.add.outer(beats, np.arange(-round(0.06 * rate), round(0.06 * rate)))
    )
    bridged = np.transpose([np.interp(every, clear, each[clear]) for each in data])
    return Signal(bridged, rate).band(8, 13).data.std()


def p3(raw: Any) -> float:
    stored = mne.io.read_raw(located("eeglab/eeglab_data.set"), verbose="error").annotations
    onsets = stored.onset[(stored.description == "square") & (stored.onset < raw.times[-1] - 1)]
    trace, rate = raw.get_data("Pz")[0], raw.info["sfreq"]
    before, peak = (
        np.mean(
            [
                trace[round((each + start) * rate) : round((each + stop) * rate)].mean()
                for each in onsets
            ]
        )
        for start, stop in (BASELINE, P3)
    )
    return peak - before


def run(seed: int) -> None:
    print_header(
        "Planted artefacts: errors in µV, and the share of each amplitude that is left",
        *("Host", "Tool", "From the host", "From its cleaning", *ARTEFACTS, *RHYTHMS),
    )
    for name in size.either(PLANTED_HOSTS, PLANTED_HOSTS[:1]):
        for title, tool in TOOLS.items():
            print_row(
                label(name), title, *(f"{each:z.2f}" for each in planted_figures(name, seed, tool))
            )

    names = [name for group in EEG.values() for name in group]
    print_header(
        "On the recorded reference: the amplitude of occipital alpha that simbec leaves",
        *("Recording", "Beats", "Their height, µV", "Alpha", "Between the beats", "Without heart"),
    )
    for name in size.either(names, names[:1]):
        raw = as_raw(scalp(name), scalp(name).data[: size.either(None, 2000)], False)
        result = simbec.extract(raw, random_state=seed)
        ours, spared = result.remove(raw, WORDS), result.remove(raw, "eye,muscle,line")
        heart = (spared.get_data(OCCIPITAL) - ours.get_data(OCCIPITAL)).mean(axis=0)
        beats = signal.find_peaks(abs(heart), abs(heart).max() / 2, distance=raw.info["sfreq"] / 2)[
            0
        ]
        shares = (
            alpha(ours) / alpha(raw),
            alpha_between(ours, beats) / alpha_between(raw, beats),
            alpha(spared) / alpha(raw),
        )
        height = f"{1e6 * abs(heart[beats]).mean():.0f}" if len(beats) else ""
        print_row(label(name), len(beats), height, *(f"{each:.3f}" for each in shares))

    print_header(
        "Real recordings: what is left, and the components that ICLabel calls brain",
        *("Recording", "Alpha, simbec", "Peer", "P3, simbec", "Peer", "Brain, simbec", "Peer"),
        *("Removed by simbec", "Of those, brain"),
    )
    # Both tools are timed from the start of a process.
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, "-c", "import mne.preprocessing, mne_icalabel, picard"], check=True
    )
    peer_seconds = time.perf_counter() - start
    with tempfile.TemporaryDirectory() as folder:
        (study := Path(folder, "study")).mkdir()
        for name in size.either(names, names[:1]):
            host = scalp(name)
            raw = as_raw(host, host.data[: size.either(None, 2000)])
            raw.save(path := study / f"{name}_raw.fif", verbose="error")
            start, steady = (
                time.perf_counter(),
                eeg_pipeline.prepared(mne.io.read_raw(path, preload=True, verbose="error")),
            )
            found = eeg_pipeline.picard(steady, seed)
            theirs = eeg_pipeline.cleaned(raw, found)
            theirs.save(Path(folder, path.name), verbose="error")
            peer_seconds += time.perf_counter() - start

            ours = by_simbec(raw, seed)
            full = simbec.extract(steady, "all", random_state=seed)
            named = np.array(eeg_pipeline.named(steady, full.to_mne()).labels)
            taken = named[full.labels._taken(WORDS.split(","))]
            print_row(
                label(name),
                *(f"{alpha(each) / alpha(raw):.3f}" for each in (ours, theirs)),
                *(
                    f"{p3(each) / p3(raw):.3f}" if name == "eeglab_data" else ""
                    for each in (ours, theirs)
                ),
                *(
                    (named == "brain").sum(),
                    found.labels.count("brain"),
                    len(taken),
                    (taken == "brain").sum(),
                ),
            )

        print_header(
            "The study, from files to cleaned files", "Tool", "Seconds", "The peer's over it"
        )
        print_row("Picard, ICLabel", f"{peer_seconds:.1f}", 1)
        for more in size.either([[], ["--no-report"], ["--jobs", "1"]], [[]]):
            words = [
                "clean",
                study,
                "--remove",
                WORDS,
                "-o",
                Path(folder, f"out{len(more)}"),
                *more,
            ]
            start = time.perf_counter()
            subprocess.run(
                [sys.executable, "-m", "simbec", *words], check=True, capture_output=True
            )
            seconds = time.perf_counter() - start
            print_row(
                " ".join(["simbec clean", *more]), f"{seconds:.1f}", f"{peer_seconds / seconds:.1f}"
            )
