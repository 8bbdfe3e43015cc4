"""Scores simbec and its peers on real recordings, and prints the tables as Markdown."""

import argparse
import ast
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import simbec
from benchmarks import size
from benchmarks.scoreboard import (
    fetal_beats,
    few_samples,
    known_units,
    motor_units,
    planted,
    recurring,
    remixed,
    tables,
    tools,
    wide,
)
from benchmarks.scoreboard.board import Plan, Score
from benchmarks.scoreboard.recordings import AbsentError
from benchmarks.timing import print_setting

CASES = {
    module.__name__.rpartition(".")[2]: module.CASE
    for module in (
        planted,
        remixed,
        recurring,
        wide,
        few_samples,
        fetal_beats,
        motor_units,
        known_units,
    )
}


def variant(text: str) -> tuple[str, dict[str, Any]]:
    """Keywords, written as in a call."""
    try:
        call = ast.parse(f"extract({text})", mode="eval").body
        if not isinstance(call, ast.Call) or call.args:
            raise ValueError(text)
        return text, {each.arg: ast.literal_eval(each.value) for each in call.keywords}
    except (SyntaxError, ValueError) as error:
        message = f"expected keywords such as \"refine=False, solver='jade'\"; got {text!r}"
        raise argparse.ArgumentTypeError(message) from error


def parser() -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(prog="python -m benchmarks.scoreboard", description=__doc__)
    add = made.add_argument
    add("--quick", action="store_true", help="fewer inputs and seeds, and nothing held out")
    add("--toy", action="store_true", help="the quick form on tiny inputs, to show that it runs")
    add("--only", nargs="+", choices=CASES, default=list(CASES), help="run only these cases")
    add("--seed", type=int, default=0, help="the first seed")
    add("--variant", type=variant, action="append", default=[], help="keywords for one more row")
    add("--save", type=Path, metavar="FILE", help="write every figure of every trial as JSON")
    add("--against", type=Path, metavar="FILE", help="show the change from a saved run")
    add = made.add_mutually_exclusive_group().add_argument
    add("--no-peers", action="store_true", help="run simbec alone")
    add("--slow-peers", action="store_true", help="add AMICA, CBSS, and Picard on wide data")
    return made


def main(words: Sequence[str] | None = None) -> None:
    chosen = parser().parse_args(words)
    # A wrong path should fail now, and not after the run.
    if chosen.against and not chosen.against.is_file():
        parser().error(f"--against: there is no file {chosen.against}")
    if chosen.save and not chosen.save.parent.is_dir():
        parser().error(f"--save: there is no folder {chosen.save.parent}")
    earlier = tables.load(chosen.against) if chosen.against else {}
    plan = Plan(
        quick=chosen.quick or chosen.toy,
        peers=not chosen.no_peers,
        slow_peers=chosen.slow_peers,
        variants=tools.VARIANTS | dict(chosen.variant),
        first_seed=chosen.seed,
    )
    print_setting("coroICA", "jamica")
    # Loads the compiled kernels, which the first row would otherwise pay for.
    simbec.extract(simbec.datasets.mixture(["laplace", "uniform"], 4).data)

    board: dict[str, list[Score]] = {}
    for name in chosen.only:
        board[name] = []
        try:
            with size.toy(chosen.toy):
                for score in CASES[name].run(plan):
                    board[name].append(score)
        except AbsentError as error:
            print(f"\nSkipped {'the rest of ' * bool(board[name])}{name}, since {error}.")
        if board[name]:
            tables.print_case(CASES[name], board[name], earlier.get(name, []))
        if chosen.save:
            tables.save(board, chosen.save)
    if chosen.against:
        tables.print_changes(CASES, board, earlier)


if __name__ == "__main__":
    main()
