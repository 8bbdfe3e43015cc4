"""Gene expression, in which the genes are the samples: how many regulators get an output."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks import size
from benchmarks.cases import cropped
from benchmarks.scoreboard.board import Case, Measure, Plan, Score, singly
from benchmarks.scoreboard.recordings import located
from benchmarks.scoreboard.tools import Job, timed

FEWEST_GENES, MOST_GENES, FOUND_F1 = 3, 150, 0.5
# The number of the published components, and the rank at which a peer runs.
COUNT, PEER_RANK = 92, 100


def expression() -> tuple[np.ndarray, np.ndarray]:
    """Genes x experiments, and regulators x genes, which is true where one controls the other."""
    with np.load(located("expression/precise.npz")) as stored:
        data = cropped(stored["X"])
        genes = stored["genes"][: len(data)]
    listed = pd.read_csv(located("expression/regulators.csv")).groupby("regulator")["gene_id"]
    controls = np.array([np.isin(genes, each.tolist()) for _, each in listed])
    return data, controls[controls.sum(axis=1) >= FEWEST_GENES]


def best_f1(outputs: np.ndarray, controls: np.ndarray) -> np.ndarray:
    """For each regulator, over every output and every number of its most extreme genes."""
    extreme = np.argsort(-abs(outputs), axis=0)[:MOST_GENES]
    hits = controls[:, extreme].cumsum(axis=1)
    taken = np.arange(1, MOST_GENES + 1)[:, None]
    f1 = 2 * hits / (taken + controls.sum(axis=1)[:, None, None])
    return f1[:, FEWEST_GENES - 1 :].max(axis=(1, 2), initial=0)


def run(plan: Plan) -> Iterator[Score]:
    data, controls = expression()
    asks = [{"n_sources": size.either(COUNT, 4)}, {"n_sources": "auto"}]
    for trial in plan.trials(singly({"PRECISE": ["PRECISE"]}), quick=1, full=5):
        for label, tool in plan.tools(trial, asks, ["PCA", "FastICA", "Picard"]).items():
            fit, seconds = timed(tool, Job(data, trial.seed, rank=PEER_RANK))
            outputs = fit.transform(data)
            f1 = best_f1(outputs, controls)
            figures = {
                "Regulators": (f1 >= FOUND_F1).sum(),
                "Mean F1": f1.mean(),
                "Outputs": outputs.shape[1],
                "Seconds": seconds,
            }
            if fit.result is not None:
                verdicts = fit.result.quality.verdict
                figures["Called good or fair"] = verdicts.count("good") + verdicts.count("fair")
            yield Score(trial, label, figures)


CASE = Case(
    f"Few samples: regulators whose genes an output picks with an F1 of {FOUND_F1}",
    {
        "Regulators": Measure(1),
        "Mean F1": Measure(3),
        "Outputs": Measure(0, better=0),
        "Called good or fair": Measure(0, better=0),
    },
    run,
    published="PRECISE's components (Sastry et al. 2019), from 100 runs of FastICA, have 59.",
)
