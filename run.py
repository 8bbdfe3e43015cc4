"""Sets simbec up in .venv, and runs a job there: the demo, tests, manual or a benchmark."""

import argparse
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
MANUAL = "mkdocs build --strict --quiet"
# What each job installs, and the modules that it runs. The last one gets any further arguments.
JOBS = {
    "demo": (".", ["simbec demo"]),
    "test": (".[test]", ["ruff check", "ruff format --check", "mypy", MANUAL, "pytest"]),
    "docs": (".[docs]", [MANUAL]),
    "experiments": (".", ["experiments"]),
    "benchmark": (".[benchmark]", ["benchmarks"]),
    "scoreboard": (".[benchmark]", ["benchmarks.scoreboard"]),
    "benchmark-gpu": (".[benchmark-gpu]", ["benchmarks --only gpu"]),
}


def call(*words: str) -> None:
    if status := subprocess.call([PYTHON, "-m", *words], cwd=ROOT):
        sys.exit(status)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("job", choices=JOBS)
parser.add_argument("arguments", nargs=argparse.REMAINDER)
chosen = parser.parse_args()
requirement, (*checks, last) = JOBS[chosen.job]

if not PYTHON.exists():
    venv.create(ENVIRONMENT, with_pip=True, symlinks=sys.platform != "win32")
print(f"Installing into {ENVIRONMENT}", flush=True)
call("pip", "install", "--quiet", "--disable-pip-version-check", "--editable", requirement)
for check in checks:
    call(*check.split())
call(*last.split(), *chosen.arguments)
