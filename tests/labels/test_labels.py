import itertools
import pickle

import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal

import simbec

WORDS = ["eye", "heart", "muscle", "line"]


@pytest.fixture(scope="module")
def planted():
    return simbec.datasets.eeg(random_state=4)


@pytest.fixture(scope="module")
def result(planted):
    return simbec.extract(planted.data, rate=planted.rate, channel_names=planted.names)


def as_raw(data, names, kinds="eeg"):
    return mne.io.RawArray(1e-6 * data.T, mne.create_info(list(names), 250, kinds), verbose="error")


def left_of(part, data):
    return np.sum(part * data) / np.sum(part**2)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("is_named", [True, False])
def test_each_planted_source_gets_its_label(seed, is_named):
    data, rate, names, parts = simbec.datasets.eeg(random_state=seed)
    result = simbec.extract(data, rate=rate, channel_names=names if is_named else None)
    assert ("confidence" in repr(result)) == is_named
    truth = np.transpose([part.sum(axis=1) for part in parts.values()])
    numbers = simbec.metrics.match(truth, result.sources).estimated
    assert [result.labels[number] for number in numbers] == list(parts)
    assert result.labels.confidence[numbers].min() > 0.7
    assert set(np.delete(result.labels, numbers)) <= {"other"}


@pytest.mark.parametrize("word", WORDS)
def test_a_word_removes_its_artefact_and_no_other(planted, result, word):
    taken = planted.data - result.remove(planted.data, word)
    for name, part in planted.parts.items():
        assert left_of(part, taken) == pytest.approx(float(name == word), abs=0.08)
    assert_allclose(result.keep(planted.data, word), taken, atol=1e-9)


def test_words_take_less_of_the_brain_than_whole_sources_do(planted, result):
    wanted = planted.data - sum(map(planted.parts.get, ["muscle", "line"]))
    numbers = [result.labels.index("muscle"), result.labels.index("line")]
    by_word, whole = (
        result.remove(planted.data, each) - wanted for each in ("muscle, line", numbers)
    )
    assert by_word.std() < 0.9 * whole.std()


def test_glitches_and_masked_spans_do_not_sway_the_labels(planted, generator):
    data, mask = planted.data.copy(), np.arange(15_000) // 1000 != 7
    data[[900, 5000, 12_000], [3, 9, 20]] = 3e5
    data[~mask] += generator.normal(0, 2000, (1000, 32))
    labels = simbec.extract(data, rate=250, mask=mask, channel_names=planted.names).labels
    assert sorted(each for each in labels if each != "other") == sorted(planted.parts)


def test_a_glitch_in_a_beat_is_not_spread(planted, result):
    data = planted.data.copy()
    data[5000 + planted.parts["heart"][5000:5250, 22].argmax(), 22] = 3e5
    assert abs(result.keep(data, WORDS)[:, 22]).max() < 300


def test_a_headsets_blinks_are_found_beside_its_glitches(recordings):
    data = np.loadtxt(recordings / "eeg_eye_state/eeg-eye-state.csv", delimiter=",", skiprows=1)
    result = simbec.extract(data[:, :14], rate=128)
    assert (result.labels[0], result.labels._taken(["muscle"]).size) == ("eye", 0)


def test_a_noisy_electrode_is_a_channel(planted, generator):
    data = planted.data.copy()
    data[:, 15] += signal.lfilter(
        [1], [1, -0.95], 10 * generator.standard_t(2, len(data)).clip(-20, 20)
    )
    labels = simbec.extract(data, rate=250, channel_names=planted.names).labels
    assert "largest at Cz" in labels.evidence[labels.index("channel")]


def test_an_ecg_lead_reveals_a_heart_too_faint_for_any_source(planted, generator):
    heart = planted.parts["heart"]
    data = planted.data - 0.985 * heart
    lead = 30 * heart[:, 22] + generator.normal(0, 20, len(data))
    raw = as_raw(np.c_[data, lead], [*planted.names, "chest"], ["eeg"] * 32 + ["ecg"])
    result = simbec.extract(raw)
    assert "heart" not in result.labels
    assert result._artefacts(result._recording(raw), choice("heart"), False, True).beats.size > 60
    assert_array_equal(result.remove(raw, "heart").get_data("chest"), raw.get_data("chest"))


def test_two_hearts_both_go(planted):
    slow = signal.resample_poly(simbec.datasets.eeg(48).parts["heart"], 5, 4)[:, ::-1]
    data = planted.data + slow
    taken = simbec.extract(data, rate=250).keep(data, "heart")
    assert (
        min(
            left_of(each, taken - other)
            for each, other in itertools.permutations([slow, planted.parts["heart"]])
        )
        > 0.8
    )


def choice(word):
    return simbec.results.by_label.Choice(np.empty(0, int), [word])


def test_an_eog_lead_names_a_slow_source_with_no_blinks_and_no_positions(planted, generator):
    gaze = np.repeat(generator.normal(size=60), 250)
    data = planted.data + 40 * np.outer(gaze, generator.normal(size=32))
    names = [f"E{number}" for number in range(32)]
    raw = as_raw(np.c_[data, 100 * gaze], [*names, "side"], ["eeg"] * 32 + ["eog"])
    assert "EOG lead" in " ".join((labels := simbec.extract(raw).labels).evidence)
    assert labels.count("eye") == 1 + simbec.extract(raw.drop_channels("side")).labels.count("eye")


@pytest.mark.parametrize("jitter", [0, 0.03])
def test_a_response_to_regular_stimuli_is_no_heart(planted, generator, jitter):
    onsets = np.round(np.arange(1, 58, 0.8) + generator.normal(0, jitter, 72), 2)
    marks = np.zeros(len(planted.data))
    marks[np.rint(250 * (onsets + 0.1)).astype(int)] = 60
    evoked = np.outer(np.convolve(marks, np.hanning(9), "same"), np.hanning(32))
    raw = as_raw(planted.data - planted.parts["heart"] + evoked, planted.names)
    raw.set_annotations(mne.Annotations(onsets, 0, "tone") if jitter else None)
    assert_array_equal(simbec.extract(raw).remove(raw, "heart").get_data(), raw.get_data())


def test_a_doubtful_source_stays_and_is_listed(planted, result):
    labels = result.labels
    unsure = simbec.Labels(labels, np.full(len(labels), 0.6), labels.evidence)
    doubting = type(result)(**vars(result) | {"_labelling": unsure})
    assert_array_equal(doubting.remove(planted.data, "eye,muscle"), planted.data)
    assert f"{labels.index('eye')} (eye)" in repr(doubting)


def test_labels_are_saved_and_clean_another_recording(planted, result, tmp_path):
    result.save(tmp_path / "a.npz", sources=False)
    for copy in simbec.load(tmp_path / "a.npz"), pickle.loads(pickle.dumps(result)):
        assert (copy.labels, copy.labels.evidence) == (result.labels, result.labels.evidence)
        later = planted.data[5000:].copy()
        later[100:110, 3] = np.nan
        cleaned = copy.remove(later, ["eye", "heart"])
        assert_array_equal(np.isnan(cleaned), np.isnan(later))
        for word in "eye", "heart":
            assert left_of(planted.parts[word][6000:], (later - cleaned)[1000:]) > 0.9


def test_bad_requests_name_their_cause(planted, result):
    with pytest.raises(ValueError, match="label 'blink'; they are eye, heart"):
        result.remove(planted.data, "blink")
    with pytest.raises(ValueError, match="give rate="):
        simbec.extract(planted.data, 2).remove(planted.data, "eye")


def test_runs_are_fitted_as_one_on_the_channels_that_all_have(planted):
    runs = [
        as_raw(half + 500 * n, planted.names) for n, half in enumerate(np.split(planted.data, 2))
    ]
    runs[1].reorder_channels(planted.names[::-1]).info["bads"] = ["Cz"]
    result = simbec.extract(runs)
    assert (result.n_samples, list(result.breaks)) == (15_000, [7500])
    assert "Cz (not in every run)" in " ".join(result.notes)
    for run, cleaned, blink in zip(
        runs, result.remove(runs, "eye"), np.split(planted.parts["eye"], 2), strict=True
    ):
        taken = 1e6 * (run.get_data("Fp1") - cleaned.get_data("Fp1"))[0]
        assert np.corrcoef(taken, blink[:, 0])[0, 1] > 0.97
    with pytest.raises(ValueError, match="differ in rate"):
        simbec.extract([runs[0], runs[1].resample(200, verbose="error")])


def test_closed_eyes_lose_no_rhythm_and_keep_their_alpha(recordings):
    raw = mne.io.read_raw(recordings / "eegmmidb/S003R02.edf", preload=True, verbose="error")
    result = simbec.extract(raw)
    assert not result.labels._taken(["eye"]).size
    before, after = (
        each.copy().filter(8, 13, verbose="error").get_data(["O1..", "Oz..", "O2.."]).std()
        for each in (raw, result.remove(raw, WORDS))
    )
    assert after == pytest.approx(before, rel=0.04)


@pytest.mark.parametrize("run", [3, 4, 5, 6])
def test_real_blinks_are_labelled_with_no_names(recordings, run):
    raw = mne.io.read_raw(recordings / f"eegmmidb/S001R0{run}.edf", verbose="error")
    result = simbec.extract(raw.get_data().T, rate=160)
    blink = abs(result.patterns[raw.ch_names.index("Fp1.")]).argmax()
    assert result.labels._taken(["eye"]).tolist() == [blink]
