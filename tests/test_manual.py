import re
from pathlib import Path

import pytest

import simbec

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = {
    page.name: re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S) for page in PAGES
}
# The weakest true SINR in dB of each fit that a page leaves in `result`, less a margin of 2.
LEAST_DB = {
    "README.md": [29],
    "contrasts.md": [29, 30, 30],
    "eeg.md": [],
    "embeddings.md": [],
    "pulses.md": [],
    "extracting.md": [30],
    "moving.md": [31, 31],
    "papers.md": [28],
    "quality.md": [31],
    "scaling.md": [44],
    # The high-pass filter takes a part of each white source.
    "time.md": [19],
    "time-structure.md": [21],
}
# What the pages with no such fit must have found.
OUTCOMES = {
    "eeg.md": "abs(cleaned.get_data()).max() < 0.3 * abs(raw.get_data()).max()",
    "embeddings.md": "axes.quality.significant.all() and more.n_sources == 4",
    "pulses.md": "abs(beats - true_beats[1]).max() < 5 and min(later.accuracy[:8]) > 0.9",
}


@pytest.mark.parametrize("page", [name for name, blocks in EXAMPLES.items() if blocks])
def test_a_pages_examples_run_in_order_and_find_the_planted_sources(
    page, tmp_path, monkeypatch, true_db
):
    planted, mixture = [], simbec.datasets.mixture

    def recorded(*arguments, **settings):
        planted.append(mixture(*arguments, **settings))
        return planted[-1]

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(simbec.datasets, "mixture", recorded)
    names, last, weakest = {"__name__": "example"}, None, []
    for block in EXAMPLES[page]:
        exec(block, names)
        if names.get("result") is not last:
            last, sources = names["result"], planted[-1].sources
            assert last.converged
            weakest.append(min(sorted(true_db(sources, last.sources))[-sources.shape[1] :]))
    assert LEAST_DB[page] or eval(OUTCOMES[page], names)
    assert all(found > least for found, least in zip(weakest, LEAST_DB[page], strict=True)), weakest
