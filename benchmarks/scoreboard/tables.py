"""Scores as Markdown and as JSON, and their change from an earlier run."""

import json
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
from scipy import stats

from benchmarks.scoreboard.board import Case, Measure, Score, Trial
from benchmarks.timing import print_header, print_row

Board = Mapping[str, Sequence[Score]]
SECONDS = "Seconds"


def save(board: Board, path: Path) -> None:
    entries = [
        {"case": case, **trial._asdict(), "held_out": trial.held_out, "tool": tool}
        | {"figures": {name: float(value) for name, value in figures.items()}}
        for case, scores in board.items()
        for trial, tool, figures in scores
    ]
    path.write_text(json.dumps(entries, indent=1) + "\n", "utf-8")


def load(path: Path) -> Board:
    board = defaultdict(list)
    for entry in json.loads(path.read_text("utf-8")):
        trial = Trial(entry["group"], tuple(entry["recordings"]), entry["seed"])
        board[entry["case"]].append(Score(trial, entry["tool"], entry["figures"]))
    return dict(board)


def _grouped(scores: Iterable[Score], key: Callable[[Score], Hashable]) -> list[list[Score]]:
    groups = defaultdict(list)
    for score in scores:
        groups[key(score)].append(score)
    return list(groups.values())


def _pairs(scores: Iterable[Score], earlier: Iterable[Score], measure: str) -> np.ndarray:
    """Rows of now and before. Only the same trial of the same tool compares."""
    before = {(trial, tool): figures.get(measure) for trial, tool, figures in earlier}
    pairs = [(figures.get(measure), before.get((trial, tool))) for trial, tool, figures in scores]
    return np.array([pair for pair in pairs if None not in pair], float).reshape(-1, 2)


def _slowdown(scores: Iterable[Score], earlier: Iterable[Score]) -> str:
    now, before = _pairs(scores, earlier, SECONDS).T
    return f"x{stats.gmean(now / before):.2f}" if len(now) else ""


def _cell(scores: Sequence[Score], earlier: Sequence[Score], name: str, digits: int) -> str:
    values = [score.figures[name] for score in scores if name in score.figures]
    if not values:
        return ""
    now, before = _pairs(scores, earlier, name).T
    change = f"{np.mean(now - before):+z.{digits}f}" if len(now) else ""
    if name == SECONDS:
        change = _slowdown(scores, earlier)
    return f"{np.mean(values):z.{digits}f}" + (f" ({change})" if change else "")


def print_case(case: Case, scores: Sequence[Score], earlier: Sequence[Score]) -> None:
    """Each cell is a mean over the row's trials."""
    columns = case.measures | {SECONDS: Measure(2)}
    print_header(case.title, "Input", "Tool", "Trials", *columns)
    for group in _grouped(scores, lambda score: score.trial.group):
        heading = group[0].trial.group + " (held out)" * group[0].trial.held_out
        for row in _grouped(group, lambda score: score.tool):
            cells = (_cell(row, earlier, name, each.digits) for name, each in columns.items())
            print_row(heading, row[0].tool, len(row), *cells)
            heading = ""
    if case.published:
        print(f"\nPublished, not measured here: {case.published}")


def print_changes(cases: Mapping[str, Case], board: Board, earlier: Board) -> None:
    """A row for each of simbec's settings in each case. Held-out trials are summed up apart."""
    print_header(
        "Change from the earlier run",
        *("Case", "Tool", "Measure", "Mean change", "Its standard error"),
        *("Figures better", "Figures worse", "Time"),
    )
    for name, scores in board.items():
        ours = [score for score in scores if score.tool.startswith("simbec")]
        before, measures = earlier.get(name, []), cases[name].measures
        headline, (digits, _) = next(iter(measures.items()))
        for row in _grouped(ours, lambda score: (score.tool, score.trial.held_out)):
            changes = {each: _pairs(row, before, each) @ [1, -1] for each in measures}
            if not len(main := changes[headline]):
                continue
            # A change too small to print is no change.
            gains = np.concatenate(
                [each.better * changes[key].round(each.digits) for key, each in measures.items()]
            )
            print_row(
                name + " (held out)" * row[0].trial.held_out,
                *(row[0].tool, headline, f"{main.mean():+z.{digits}f}"),
                f"{stats.sem(main):.{digits}f}" if len(main) > 1 else "",
                *((gains > 0).sum(), (gains < 0).sum(), _slowdown(row, before)),
            )
