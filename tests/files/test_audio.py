import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose, assert_array_equal

import simbec
from tests.files.helpers import (
    assert_cleaned,
    assert_is_the_source,
    contents,
    cut,
    opened,
    rewritten,
    samples,
    sources_of,
)

pytestmark = pytest.mark.usefixtures("workplace")


@pytest.fixture
def sound(generator):
    return generator.uniform(-1, 1, (40_000, 2))


@pytest.mark.parametrize("ending", ["wav", "flac"])
def test_a_sound_keeps_its_format(both, mixture, truth, ending):
    soundfile.write(f"in.{ending}", mixture.data / 40, 8000, "PCM_24")
    both(f"in.{ending}")
    assert_cleaned(40 * soundfile.read(f"out/cleaned.{ending}")[0], truth)
    sources, rate = soundfile.read(f"found/sources.{ending}")
    assert (rate, soundfile.info(f"out/cleaned.{ending}").subtype) == (8000, "PCM_24")
    assert abs(sources).max() < 1
    assert_is_the_source(sources[:, 0], mixture)


def test_mono_files_of_different_lengths_are_one_recording(both, mixture, truth):
    for number, values in enumerate(mixture.data.T):
        soundfile.write(f"m{number}.wav", values[: 5000 - number] / 40, 8000)
    both(*(f"m{number}.wav" for number in range(8)))
    cleaned = soundfile.read("out/cleaned-m7.wav")[0]
    assert_cleaned(40 * cleaned, truth[:4993, 7])
    assert_is_the_source(soundfile.read("found/source-0.wav")[0], mixture)


def test_a_cleaned_sound_that_would_clip_is_turned_down(command, generator):
    loud = generator.choice([-0.9, 0.9], 4000)
    soundfile.write("in.wav", np.c_[loud, np.roll(loud, 1)], 8000)
    soundfile.write("fit.wav", np.c_[loud / 9, loud / 3 + generator.uniform(-0.1, 0.1, 4000)], 8000)
    command("extract", "fit.wav", "-n", 1, "-o", "fit")
    run = command("clean", "in.wav", "--model", "fit/model.npz", "--remove", 0, "-o", "out.wav")
    wanted = simbec.load("fit/model.npz").remove(soundfile.read("in.wav")[0], 0)
    assert "so as not to clip" in run.stdout
    assert_allclose(soundfile.read("out.wav")[0], wanted / abs(wanted).max(), atol=1e-4)


def test_mono_files_are_matched_by_name_and_old_sources_go(command, workplace, mixture):
    names = [f"m{number}.wav" for number in range(8)]
    for name, values in zip(names, mixture.data.T, strict=True):
        soundfile.write(name, values / 40, 8000)
    command("extract", *names, "-o", "fit")
    command("apply", "fit/model.npz", *names[::-1], "-o", "out")
    assert_is_the_source(soundfile.read("out/source-0.wav")[0], mixture)
    command("extract", *names, "-n", 1, "-o", "fit", "--overwrite", "--no-report")
    assert [path.name for path in (workplace / "fit").glob("*.wav")] == ["source-0.wav"]


@pytest.mark.parametrize(
    "kind",
    [
        "wav PCM_U8",
        "wav PCM_16",
        "wav PCM_32",
        "wav FLOAT",
        "wav DOUBLE",
        "flac PCM_24",
        "aiff PCM_S8",
        "wav ULAW",
        "wav IMA_ADPCM",
        "aiff ALAW",
        "ogg VORBIS",
        "ogg OPUS",
        "mp3 MPEG_LAYER_III",
    ],
)
def test_an_unchanged_sound_keeps_its_values(sound, kind):
    ending, subtype = kind.split()
    soundfile.write(
        name := f"in.{ending}",
        sound * (3 if subtype in ("FLOAT", "DOUBLE") else 1),
        16_000,
        subtype,
    )
    path, notes = rewritten(name)
    assert_array_equal(soundfile.read(path)[0], samples(name))
    assert (path.suffix, notes) == (".wav" if ending in ("ogg", "mp3") else f".{ending}", "")


def test_a_lossy_ending_may_be_asked_for_and_is_noted(sound):
    soundfile.write("in.ogg", sound / 4, 16_000)
    assert opened("in.ogg").endings() == (".wav", ".ogg")
    path, notes = rewritten("in.ogg", name="out.ogg")
    assert soundfile.info(path).subtype == "VORBIS"
    assert "again with loss" in notes


def test_lossy_mono_files_each_get_a_lossless_copy(sound):
    soundfile.write("a.ogg", sound[:, 0] / 2, 16_000)
    soundfile.write("b.flac", sound[:, 1], 16_000)
    rewritten(["a.ogg", "b.flac"])
    assert_array_equal(
        samples(["out/cleaned-a.wav", "out/cleaned-b.flac"]), samples(["a.ogg", "b.flac"])
    )


@pytest.mark.parametrize("ending", ["wav", "flac", "ogg"])
def test_tags_stay_with_the_cleaned_sound_only(sound, ending):
    with soundfile.SoundFile(name := f"in.{ending}", "w", 16_000, 2) as file:
        file.artist = "SECRET"
        file.write(sound / 2)
    assert b"SECRET" not in contents(sources_of(name).parent)
    with soundfile.SoundFile(rewritten(name)[0]) as file:
        assert file.artist == "SECRET"


def test_gaps_written_as_zeros_are_counted(sound):
    soundfile.write("in.wav", sound, 16_000)
    path, notes = rewritten("in.wav", lambda values: np.r_[np.full((3, 2), np.nan), values[3:]])
    assert not samples(path)[:3].any()
    assert "6 missing values are written as zeros" in notes


@pytest.mark.parametrize("kind", ["WAV", "RF64", "AIFF", "OGG", "MP3", "FLAC"])
def test_a_sound_cut_in_half_says_so(sound, kind):
    name = f"in.{kind.lower().replace('rf64', 'wav')}"
    soundfile.write(name, sound / 2, 16_000, format=kind)
    assert not opened(name).notes
    try:
        said = opened(cut(name)).notes[0]
    except ValueError as error:
        said = str(error)
    assert "cut short" in said
