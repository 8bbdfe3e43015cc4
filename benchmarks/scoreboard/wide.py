"""The top sources of a language model's token embedding, against the cost of one covariance."""

from collections.abc import Iterator

import numpy as np
from scipy import stats

import simbec
from benchmarks import size
from benchmarks.scoreboard.board import Case, Measure, Plan, Score, singly
from benchmarks.scoreboard.recordings import AbsentError
from benchmarks.scoreboard.tools import Job, timed
from benchmarks.timing import race

TENSORS = {
    "distilbert/distilgpt2": "transformer.wte.weight",
    "sentence-transformers/all-MiniLM-L6-v2": "embeddings.word_embeddings.weight",
    "FacebookAI/roberta-base": "roberta.embeddings.word_embeddings.weight",
}
COUNT = 16
# A peer cannot extract a few. It separates this many principal components, and keeps the best.
QUICK_RANK, FULL_RANK = 32, 128


def embedding(model: str) -> np.ndarray:
    """Tokens x dimensions, in float32 as stored."""
    from huggingface_hub import hf_hub_download
    from safetensors import safe_open

    try:
        path = hf_hub_download(model, "model.safetensors")
    except OSError as error:
        raise AbsentError(f"{model} could not be downloaded ({type(error).__name__})") from error
    with safe_open(path, "np") as tensors:
        return tensors.get_tensor(TENSORS[model])


def stand_in(model: str) -> np.ndarray:
    """For the toy size, which downloads nothing."""
    return simbec.datasets.mixture(["spikes"] * COUNT, 2 * COUNT, size.TOY_SAMPLES).data


def negentropy(outputs: np.ndarray) -> np.ndarray:
    """By SciPy's estimate, so that the measure stays put when simbec's index changes."""
    return stats.norm.entropy() - stats.differential_entropy(stats.zscore(outputs.astype(float)))


def product_seconds(data: np.ndarray) -> float:
    """In float64, which is the yardstick of the other benchmarks too."""
    X = data.astype(float)
    return race({"": lambda: X.T @ X}, rounds=1, calls=3)[""].seconds


def run(plan: Plan) -> Iterator[Score]:
    groups = singly({model.partition("/")[2]: [model] for model in TENSORS})
    for trial in plan.trials(groups, quick=1, full=2):
        data = size.either(embedding, stand_in)(*trial.recordings)
        product = product_seconds(data)
        job = Job(data, trial.seed, rank=QUICK_RANK if plan.quick else FULL_RANK)
        peers, slow = ["PCA", "FastICA"], ["Picard"]
        for label, tool in plan.tools(trial, [{"n_sources": COUNT}], peers, slow).items():
            fit, seconds = timed(tool, job)
            figures = {
                "Summed negentropy": np.sort(negentropy(fit.transform(data)))[-COUNT:].sum(),
                "Times X.T @ X": seconds / product,
                "Seconds": seconds,
            }
            if fit.result is None:
                label += f", rank {job.rank}"
            else:
                figures["Summed index"] = fit.result.index.sum()
            yield Score(trial, label, figures)


CASE = Case(
    f"Wide: the top {COUNT} of a token embedding",
    {
        "Summed negentropy": Measure(2),
        "Summed index": Measure(2),
        "Times X.T @ X": Measure(1, better=0),
    },
    run,
)
