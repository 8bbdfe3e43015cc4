"""Sets simbec up in .venv, and runs a job there: the demo, tests, manual or a benchmark."""

import argparse
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
MANUAL = "mkdocs build --strict --quiet"
# The tests that lean on other libraries. Those that need PyTorch are left to the full run.
LIBRARY_TESTS = (
    "tests/cli tests/files tests/inputs tests/report/test_panels.py"
    " tests/test_awkward_inputs.py tests/test_estimator.py tests/test_manual.py"
)
# What each job installs, and the modules that it runs. The last one gets any further arguments.
JOBS = {
    "demo": (".", ["simbec demo"]),
    "test": (".[test]", ["ruff check", "ruff format --check", "mypy", MANUAL, "pytest"]),
    # An old library's warnings about a newer one are not simbec's to mend.
    "test-lowest": (".[ecg,eeg,sklearn,tables]", [f"pytest -o filterwarnings= {LIBRARY_TESTS}"]),
    "docs": (".[docs]", [MANUAL]),
    "experiments": (".", ["experiments"]),
    "benchmark": (".[benchmark]", ["benchmarks"]),
    "scoreboard": (".[benchmark]", ["benchmarks.scoreboard"]),
    "benchmark-gpu": (".[benchmark-gpu]", ["benchmarks --only gpu"]),
}


def lowest_versions() -> list[str]:
    """Each library but Dask and PyTorch, at the lowest version that simbec states for it."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = project["optional-dependencies"]
    stated = sum((extras[name] for name in ("ecg", "eeg", "sklearn", "tables")), [])  # noqa: RUF017
    return [each.replace(">=", "==") for each in project["dependencies"] + stated]


def call(*words: str) -> None:
    if status := subprocess.call([python, "-m", *words], cwd=ROOT):
        sys.exit(status)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("job", choices=JOBS)
parser.add_argument("arguments", nargs=argparse.REMAINDER)
chosen = parser.parse_args()
requirement, (*checks, last) = JOBS[chosen.job]
is_lowest = chosen.job == "test-lowest"
environment = ROOT / (".venv-lowest" if is_lowest else ".venv")
python = environment / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")

if not python.exists():
    venv.create(environment, with_pip=True, symlinks=sys.platform != "win32")
print(f"Installing into {environment}", flush=True)
more = [*lowest_versions(), "bids-validator-deno", "imageio", "pytest"] if is_lowest else []
call("pip", "install", "--quiet", "--disable-pip-version-check", "--editable", requirement, *more)
for check in checks:
    call(*check.split())
call(*last.split(), *chosen.arguments)
