import warnings

import matplotlib.pyplot as plt
import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import simbec

EEG = ["Fp1", "Fp2", "F3", "F4", "C3", "C4", "P3", "P4", "O1", "O2", "Fz", "Cz"]


@pytest.fixture(autouse=True)
def quiet():
    plt.switch_backend("agg")
    with mne.use_log_level("error"):
        yield
    plt.close("all")


@pytest.fixture
def planted():
    return simbec.datasets.mixture(["spikes", "sine", "uniform"], 16, 12_000)


@pytest.fixture
def raw(planted, generator):
    """EEG and magnetometers, with an EOG lead and a trigger."""
    lead = planted.sources[:, 0] + generator.normal(0, 0.3, 12_000)
    data = np.c_[
        planted.data * np.repeat([1e-5, 1e-13], [12, 4]), 1e-4 * lead, np.arange(12_000) // 5000
    ]
    kinds = ["eeg"] * 12 + ["mag"] * 4 + ["eog", "stim"]
    info = mne.create_info([*EEG, "M1", "M2", "M3", "M4", "EOG", "STI"], 200, kinds)
    return mne.io.RawArray(data.T, info, first_samp=333).set_montage("colin27_1020")


def marked_bad_later(raw):
    raw.set_eeg_reference(projection=True).apply_proj().info["bads"] = ["O1"]
    return raw


def epochs_of(raw):
    return mne.make_fixed_length_epochs(raw, 2, preload=False)


def test_bad_channels_and_spans_are_left_out(raw, planted, generator):
    raw[2, :] = generator.standard_cauchy(12_000)
    raw[:12, 2000:2400] = generator.laplace(size=(12, 400))
    raw.info["bads"] = ["F3"]
    raw.set_annotations(mne.Annotations([10, 30], [2, 1], ["BAD_move", "tone"]))
    result = simbec.extract(raw)
    assert (result.n_sources, len(result.channel_names)) == (3, 15)
    assert_array_equal(result.left_out.masked, np.arange(2000, 2400))
    assert "F3 (marked bad); EOG (eog); STI (stim)" in result.notes[0]
    assert (
        simbec.metrics.match(planted.sources[2400:], result.sources[2400:]).correlation.min() > 0.8
    )

    cleaned = result.remove(raw, [0])
    assert_array_equal(cleaned.get_data(["F3", "EOG", "STI"]), raw.get_data(["F3", "EOG", "STI"]))
    assert len(cleaned.annotations) == 2


@pytest.mark.parametrize(
    "convert", [mne.io.RawArray.copy, epochs_of, lambda raw: epochs_of(raw).average("all")]
)
def test_remove_gives_the_same_type_and_leaves_the_input(raw, convert):
    result, recording = simbec.extract(raw), convert(raw)
    before = recording.get_data().copy()
    cleaned = result.remove(recording, [0, 2])
    assert type(cleaned) is type(recording)
    assert_array_equal(recording.get_data(), before)
    truth = result.remove(before[..., :16, :].swapaxes(-1, -2).reshape(-1, 16), [0, 2])
    assert_allclose(cleaned.get_data()[..., :16, :].swapaxes(-1, -2).reshape(-1, 16), truth)


def test_the_next_group_and_a_stream_honour_later_annotations(raw):
    result, online = simbec.extract(raw, 1), simbec.Online(1, memory=2000)
    raw.set_annotations(mne.Annotations([10], [10], ["BAD"]))
    assert result.next(raw, 1).n_samples == 10_000
    assert result.next(raw, 1).to_mne().ch_names == list(result.channel_names)
    online.update(raw)
    assert online.result.n_samples == 10_000


def test_epochs_give_the_sources_of_their_raw(raw):
    assert_allclose(simbec.extract(epochs_of(raw)).sources, simbec.extract(raw).sources, atol=1e-3)


def test_a_lead_outside_the_fit_can_be_the_reference(raw, planted):
    source = simbec.extract(raw, reference="EOG").sources[:, 0]
    assert np.mean(source * planted.sources[:, 0]) > 0.99


def test_channels_are_matched_by_name(raw):
    result = simbec.extract(raw)
    assert_allclose(
        result.transform(raw.copy().reorder_channels(raw.ch_names[::-1])), result.sources
    )
    with pytest.raises(ValueError, match=r"lacks.*Cz"):
        result.remove(raw.copy().drop_channels("Cz"), 0)
    raw.info["bads"] = ["Cz"]
    with pytest.raises(ValueError, match=r"marked bad.*Cz"):
        result.remove(raw, 0)


def with_projector(raw):
    raw.info["bads"] = ["O1"]
    return raw.set_eeg_reference(projection=True).apply_proj()


@pytest.mark.parametrize(("count", "rank"), [(1, None), (3, None), ("all", None), (2, 9)])
@pytest.mark.parametrize(
    "prepare", [mne.io.RawArray.copy, with_projector, marked_bad_later, epochs_of]
)
def test_mnes_apply_equals_remove_even_after_saving(raw, tmp_path, prepare, count, rank):
    recording = prepare(raw)
    result = simbec.extract(recording, count, rank=rank, contrast="logcosh")
    result.to_mne().save(tmp_path / "made-ica.fif")
    result.save(tmp_path / "model.npz")
    truth, data = result.remove(recording, [0]).get_data(), recording.get_data()
    scale = data.std(axis=-1, keepdims=True) + (np.arange(18) == 17)[:, None]
    for ica in (
        result.to_mne(),
        mne.preprocessing.read_ica(tmp_path / "made-ica.fif"),
        simbec.load(tmp_path / "model.npz").to_mne(recording),
    ):
        applied = ica.apply(recording.copy().load_data(), exclude=[0]).get_data()
        assert_allclose(applied / scale, truth / scale, atol=1e-5)
        sources = ica.get_sources(recording).get_data([0])
        assert_allclose(sources.ravel(), result.sources[:, 0], atol=1e-5)


def test_mnes_own_tools_work_on_it(raw):
    raw.pick(["eeg", "eog"])
    ica = simbec.extract(raw, 2).to_mne()
    assert ica.labels_["residual"] == list(range(2, 12))
    blink = abs(
        np.corrcoef(raw.get_data("EOG"), ica.get_sources(raw).get_data([0, 1]))[0, 1:]
    ).argmax()
    assert ica.find_bads_eog(raw, threshold=2.5)[0] == [blink]
    assert len(ica.plot_components([0, 1], show=False).axes) == 2
    assert len(ica.plot_properties(raw, [0], show=False)) == 1
    assert ica.plot_sources(raw, show=False).axes
    assert ica.plot_overlay(raw, exclude=[0], show=False).axes
    assert "simbec" in repr(ica)


@pytest.mark.filterwarnings("ignore:FastICA did not converge")
def test_mnes_own_ica_can_be_assessed(raw, planted, command, tmp_path):
    ica = mne.preprocessing.ICA(16, random_state=0, max_iter=30).fit(raw)
    found = simbec.metrics.match(planted.sources, ica.get_sources(raw).get_data().T)
    estimate = simbec.assess(raw, ica).sinr_db
    assert_allclose(estimate[found.estimated], -10 * np.log10(found.correlation**-2 - 1), atol=3)
    ica.save(tmp_path / "own-ica.fif")
    raw.save(tmp_path / "own_raw.fif")
    command(
        "assess",
        tmp_path / "own_raw.fif",
        "--filters",
        tmp_path / "own-ica.fif",
        "--highpass",
        0,
        "-o",
        tmp_path,
    )
    assert_allclose(
        simbec.load(tmp_path / "model.npz").quality.sinr_db[found.estimated],
        estimate[found.estimated],
        atol=0.5,
    )


def test_a_fit_on_an_array_needs_the_recording(mixture):
    with pytest.raises(ValueError, match=r"to_mne\(raw\)"):
        simbec.extract(mixture.data).to_mne()


def test_icalabel_calls_the_blink_a_blink(recordings):
    with warnings.catch_warnings(action="ignore"):
        from mne_icalabel import label_components

        raw = mne.io.read_raw(recordings / "eeglab/eeglab_data.set", preload=True)
        raw.filter(1, None).set_eeg_reference()
        labels = label_components(raw, simbec.extract(raw, 3).to_mne(), "iclabel")
    assert labels["labels"][0] == "eye blink"


@pytest.mark.parametrize("count", [1, 3, "auto"])
def test_find_bads_eog_takes_the_blink_and_spares_the_brain(recordings, tmp_path, count):
    raw = mne.io.read_raw(recordings / "eeglab/eeglab_data.set", preload=True).filter(1, None)
    made = simbec.extract(raw, count).to_mne()
    made.save(tmp_path / "made-ica.fif")
    for ica in made, mne.preprocessing.read_ica(tmp_path / "made-ica.fif"):
        ica.exclude, _ = ica.find_bads_eog(raw, ch_name="FPz")
        before, after = (each.get_data(["FPz", "Pz"]) for each in (raw, ica.apply(raw.copy())))
        front, back = after.var(axis=1) / before.var(axis=1)
        assert (front < 0.5, back > 0.95) == (True, True)


def test_a_residual_component_is_never_found_bad_or_removed(raw):
    result = simbec.extract(raw, 2)
    ica = result.to_mne()
    assert set(ica.find_bads_eog(raw, ch_name="Cz", threshold=0.1)[0]) <= {0, 1}
    with pytest.warns(UserWarning, match=r"Components \[5\] are not separated"):
        applied = ica.apply(raw.copy(), exclude=[0, 5])
    assert_allclose(applied.get_data("eeg"), result.remove(raw, 0).get_data("eeg"), atol=1e-12)


def test_a_fit_behind_a_projector_cleans_data_that_still_await_it(raw):
    raw.set_eeg_reference(projection=True)
    result, projected = simbec.extract(epochs_of(raw)), raw.copy().apply_proj()
    late, early = result.remove(raw, 0).apply_proj(), result.remove(projected, 0)
    assert_allclose(late.get_data("eeg"), early.get_data("eeg"), atol=1e-12)


def test_a_projector_that_is_applied_after_the_fit_is_allowed_for(raw):
    raw.pick("eeg").set_eeg_reference(projection=True)
    result, projected = simbec.extract(raw, 1), raw.copy().apply_proj()
    # No filter on the projected data can do better than the regression.
    data = projected.get_data().T - projected.get_data().mean(axis=1)
    best = data @ np.linalg.lstsq(data, result.sources, rcond=1e-9)[0]
    assert_allclose(result.transform(projected), best, atol=1e-6)
    assert abs(result.remove(projected, 0).get_data().mean(axis=0)).max() < 1e-15


def test_maxfiltered_data_have_the_rank_of_their_header(recordings):
    raw = mne.io.read_raw(recordings / "meg/maxfiltered_raw.fif", preload=True).pick("meg")
    assert simbec.extract(raw, 1, contrast="logcosh", refine=False).rank == 80


def test_an_mne_object_has_its_own_rate(raw):
    assert simbec.extract(raw, 1).rate == 200
    with pytest.raises(ValueError, match="states a rate of 200"):
        simbec.extract(raw, rate=250)


@pytest.mark.parametrize("others", [[], [0], [5], [1, 3]])
def test_a_cleaned_raw_shares_nothing_with_its_input(others):
    """A loaded Raw is read and copied without `get_data`, which must agree."""
    kinds = ["stim" if number in others else "eeg" for number in range(6)]
    values = simbec.datasets.mixture(["spikes", "sine"], 6, 4000).data.T
    raw = mne.io.RawArray(values.copy(), mne.create_info(6, 100, kinds), verbose="error")
    result, fitted = simbec.extract(raw, 1), np.delete(np.arange(6), others)
    cleaned, expected = result.remove(raw, 0), values.copy()
    expected[fitted] = result.remove(raw.get_data(fitted).T, 0).T
    assert_allclose(cleaned.get_data(), expected, atol=1e-12)
    cleaned[:, :] = 0
    cleaned.info["bads"] = ["2"]
    raw.apply_function(np.negative, "all")
    assert_array_equal(raw.get_data(), -values)
    assert not raw.info["bads"]
