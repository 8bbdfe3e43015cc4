"""Libraries that only some users need."""

from importlib import import_module
from typing import Any

# For each module: the package that holds it, and the extra of simbec that installs it.
OPTIONAL = {
    "edfio": ("edfio", "eeg"),
    "eeglabio": ("eeglabio", "eeg"),
    "mne": ("mne", "eeg"),
    "mne_bids": ("mne-bids", "eeg"),
    "odf": ("odfpy", "tables"),
    "openpyxl": ("openpyxl", "tables"),
    "pyarrow": ("pyarrow", "tables"),
    "pyxdf": ("pyxdf", "eeg"),
    "xlrd": ("xlrd", "tables"),
    "pybv": ("pybv", "eeg"),
    "sklearn": ("scikit-learn", "sklearn"),
    "torch": ("torch", "gpu"),
    "wfdb": ("wfdb", "ecg"),
}


def require(module: str, purpose: str) -> Any:
    """The module, or an error that says how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        if error.name != module:
            raise
        package, extra = OPTIONAL[module]
        raise ModuleNotFoundError(
            f'{purpose} needs {module}. Run: pip install "{package}" (or, in a clone of simbec,'
            f' pip install ".[{extra}]").',
            name=module,
        ) from None


def comes_from(library: str, value: Any) -> bool:
    """Whether the value's class is from this library, or is derived from one. It loads nothing."""
    return any(kind.__module__.partition(".")[0] == library for kind in type(value).__mro__)
