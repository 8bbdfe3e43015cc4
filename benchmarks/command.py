"""Whole processes: the help, and from an EDF file to sources and a report."""

import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import mne
import numpy as np
from scipy import stats

import simbec
from benchmarks import size
from benchmarks.cases import RECORDINGS, eeg, high_passed
from benchmarks.peers import information_removed
from benchmarks.timing import print_header, print_row, race

MNE_SCRIPT = """
import sys, mne, numpy

path, folder, detail = sys.argv[1:]
mne.set_log_level("error")
raw = mne.io.read_raw(path, preload=True).filter(1, None)
mne.datasets.eegbci.standardize(raw)
raw.set_montage("colin27_1005")
ica = mne.preprocessing.ICA(method="picard", random_state=0).fit(raw)
ica.get_sources(raw).save(f"{folder}/sources_raw.fif", overwrite=True)
filters = ica.unmixing_matrix_ @ ica.pca_components_[: ica.n_components_] / ica.pre_whitener_.T
numpy.save(f"{folder}/filters.npy", filters)
if detail != "none":
    report = mne.Report()
    report.add_ica(ica, "ICA", inst=raw if detail == "each source" else None)
    report.save(f"{folder}/report.html", open_browser=False, overwrite=True)
"""
EDFIO_SCRIPT = """
import sys, edfio

edf = edfio.read_edf(sys.argv[1])
for signal in edf.signals:
    signal.update_data(signal.data)
edf.write(f"{sys.argv[2]}/copy.edf")
"""
HOUR_RATE = 256


def python(*words: object) -> None:
    subprocess.run([sys.executable, *map(str, words)], check=True, capture_output=True)


def excerpt(path: Path, folder: Path) -> Path:
    """A few seconds of a few channels, since MNE's report draws a page for each."""
    raw = high_passed(path).pick(["Fpz.", "C3..", "C4..", "Oz.."]).crop(0, 12, include_tmax=False)
    raw.export(short := folder / "excerpt.edf", verbose="error")
    return short


def an_hour(folder: Path, seed: int) -> Path:
    """Six runs, over and over, each time with fresh noise of 2 microvolts."""
    runs = [
        mne.io.read_raw(RECORDINGS / f"eegmmidb/S001R0{run}.edf", verbose="error")
        for run in size.either(range(3, 9), [3])
    ]
    # A file's last second is filled out with zeros.
    joined = np.hstack([raw.get_data()[:, :-160] for raw in runs])
    data = joined.take(np.arange(size.either(3600, 20) * HOUR_RATE), axis=1, mode="wrap")
    data += np.random.default_rng(seed).normal(0, 2e-6, data.shape)
    info = mne.create_info(runs[0].ch_names, HOUR_RATE, "eeg")
    mne.io.RawArray(data, info, verbose="error").export(
        path := folder / "hour.edf", verbose="error"
    )
    return path


def cleaning(seed: int) -> None:
    print_header("An hour of 64 channels, from EDF to EDF", "Process", "Seconds", "Times edfio's")
    with tempfile.TemporaryDirectory() as name:
        path, out = an_hour(Path(name), seed), Path(name) / "out"

        def clean(*words: object) -> None:
            shutil.rmtree(out, ignore_errors=True)
            python("-m", "simbec", "clean", path, "-o", out, *words)

        times = race(
            {
                "edfio, reading and writing": partial(python, "-c", EDFIO_SCRIPT, path, name),
                "`simbec clean --reference Fp1`": partial(clean, "--reference", "Fp1"),
                "`simbec clean -n 4 --remove 0`": partial(clean, "-n", 4, "--remove", 0),
                "`simbec clean --remove 0`": partial(clean, "--remove", 0),
            },
            rounds=3,
            budget=10,
        )
    floor = times["edfio, reading and writing"].seconds
    for job, (seconds, _) in times.items():
        print_row(job, f"{seconds:.2f}", f"{seconds / floor:.1f}")


def run(seed: int) -> None:
    if RECORDINGS.exists():
        cleaning(seed)
    print_header("Whole processes", "Job", "Seconds", "Mutual information removed, bits")
    seconds = race({"": partial(python, "-m", "simbec", "--help")}, rounds=5)[""].seconds
    print_row("`simbec --help`", f"{seconds:.2f}", "")
    if not (path := RECORDINGS / "eegmmidb/S001R03.edf").exists():
        return
    with tempfile.TemporaryDirectory() as name:
        if size.is_toy():
            path = excerpt(path, Path(name))
        data = eeg(path)
        ours = partial(python, "-m", "simbec", "extract", path, "--overwrite", "-o", name)
        jobs = {
            "`simbec extract`": ours,
            # MNE's 1 Hz filter is 6 dB down at 0.5 Hz, and all are judged on what it lets through.
            "`simbec extract -n all --highpass 0.5`": partial(ours, "-n", "all", "--highpass", 0.5),
            "MNE and Picard, with no report": partial(python, "-c", MNE_SCRIPT, path, name, "none"),
            "the same, with a report of maps": partial(
                python, "-c", MNE_SCRIPT, path, name, "maps"
            ),
            "the same, with panels for each source": partial(
                python, "-c", MNE_SCRIPT, path, name, "each source"
            ),
        }
        for job, tool in jobs.items():
            seconds = race({job: tool}, rounds=3, budget=10)[job].seconds
            mine = "simbec" in job
            filters = (
                simbec.load(f"{name}/model.npz").filters
                if mine
                else np.load(Path(name) / "filters.npy")
            )
            square = len(filters) == data.shape[1]
            removed = square and information_removed(stats.zscore(data), filters * data.std(axis=0))
            print_row(job, f"{seconds:.1f}", f"{removed:.2f}" if square else "")
