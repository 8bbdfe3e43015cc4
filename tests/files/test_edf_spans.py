import edfio
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from simbec.files.base import Hints
from simbec.files.opening import open_file


def masked(tmp_path, kind, *replacements):
    """Six records of 10 samples, with a bad span from 3.2 to 3.7 s, and some bytes then changed."""
    signal = getattr(edfio, f"{kind}Signal")
    signals = [signal(np.sin(np.arange(60) * step), 10) for step in (1, 2)]
    notes = [edfio.EdfAnnotation(3.2, 0.5, "Bad blink"), edfio.EdfAnnotation(1, 1, "not bad")]
    content = getattr(edfio, kind)(signals, annotations=notes).to_bytes()
    for old, new in replacements:
        assert content.count(old) == 1
        content = content.replace(old, new)
    (path := tmp_path / f"in.{kind.lower()}").write_bytes(content)
    file = open_file([path], Hints())
    file.choose([0, 1])
    return np.flatnonzero(~file.mask)


@pytest.mark.parametrize("kind", ["Edf", "Bdf"])
@pytest.mark.parametrize("text", [b"not bad", "Gr\N{LATIN SMALL LETTER U WITH DIAERESIS}n 12"])
def test_a_span_is_masked_whatever_the_encoding(tmp_path, kind, text):
    text = text if isinstance(text, bytes) else text.encode("latin-1")
    assert_array_equal(masked(tmp_path, kind, (b"not bad", text)), range(32, 37))


def test_a_pause_moves_the_samples_that_a_span_covers(tmp_path):
    later = [(b"+%d\x14\x14" % start, b"+%d\x14\x14" % (start + 1)) for start in (5, 4, 3, 2)]
    assert_array_equal(masked(tmp_path, "Edf", (b"EDF+C", b"EDF+D"), *later), range(22, 27))


def test_a_span_that_cannot_be_placed_is_an_error(tmp_path):
    with pytest.raises(ValueError, match="lack the times"):
        masked(tmp_path, "Edf", (b"+4\x14\x14", bytes(4)))
