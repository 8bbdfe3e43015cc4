"""Everything public has a numpydoc docstring that is complete, and whose examples run."""

import doctest
import inspect
import re
from pathlib import Path

import pytest

import simbec
from simbec.basics.pairing import Matching
from simbec.contrasts import Contrast, CumulantContrast, Evaluation
from simbec.preparing.preparation import LeftOut
from simbec.quality.replication import Replication
from simbec.results.comparison import Pairs
from simbec.results.sensors import SensorChoice
from simbec.solvers.climbing import History

# Users only read the fields of these.
RECORDS = [
    Evaluation,
    History,
    LeftOut,
    Matching,
    Pairs,
    Replication,
    SensorChoice,
    simbec.datasets.Mixture,
    simbec.datasets.PulseMixture,
    simbec.datasets.ScalpMixture,
]
# Users are given these, and never call their constructors.
RESULTS = [*RECORDS, simbec.Extraction, simbec.Labels, simbec.Pulses, simbec.Quality]


def exported(module):
    """What a module offers, and what the modules that it offers do."""
    for name in getattr(module, "__all__", ()):
        value = getattr(module, name)
        yield from exported(value) if inspect.ismodule(value) else [value] * callable(value)


def members(kind):
    """A class's public methods and properties, less those that it has from other libraries."""
    if kind in RECORDS:
        return
    if issubclass(kind, Contrast):
        # The other contrasts only override what these two describe.
        owners = {kind} & {Contrast, CumulantContrast}
        hidden = set() if kind is Contrast else set(vars(Contrast))
    else:
        owners, hidden = [each for each in kind.__mro__ if "simbec" in each.__module__], set()
    for name in {name for owner in owners for name in vars(owner)} - hidden:
        value = getattr(kind, name, None)
        if not name.startswith("_") and (inspect.isroutine(value) or isinstance(value, property)):
            yield value


def name_of(value):
    return getattr(value, "fget", value).__qualname__


def sections(value):
    parts = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.cleandoc(value.__doc__ or ""), flags=re.M)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def described(value, section):
    """The names in a section that have an indented description under them."""
    entries = re.findall(r"^(\S.*?)(?: : .*)?\n +\S", sections(value).get(section, ""), re.M)
    return {name.strip(" *") for entry in entries for name in entry.split(",")}


def over(values):
    return pytest.mark.parametrize("value", sorted(values, key=name_of), ids=name_of)


NAMED = {*exported(simbec), simbec.SIMBEC, *RECORDS}
CLASSES = set(filter(inspect.isclass, NAMED))
PUBLIC = NAMED | {member for kind in CLASSES for member in members(kind)}
FUNCTIONS = set(filter(inspect.isroutine, PUBLIC))
BUILT = {kind for kind in CLASSES - set(RESULTS) if not issubclass(kind, Warning)}


def test_the_search_for_public_names_reaches_every_kind():
    wanted = {"extract", "infomax", "Custom", "SIMBEC.fit", "Unmixing.remove", "Quality.verdict"}
    assert wanted <= set(map(name_of, PUBLIC))


@over(PUBLIC)
def test_it_starts_with_a_whole_sentence(value):
    assert inspect.cleandoc(value.__doc__ or "").partition("\n")[0].endswith(".")


@over(FUNCTIONS | BUILT)
def test_its_parameters_are_those_described(value):
    assert described(value, "Parameters") == set(inspect.signature(value).parameters) - {"self"}


@over(FUNCTIONS)
def test_it_says_what_it_returns(value):
    returns = inspect.signature(value).return_annotation not in (None, "None")
    assert bool(described(value, "Returns")) == returns


@over(RESULTS)
def test_its_fields_are_described(value):
    fields = getattr(value, "_fields", None) or getattr(
        value, "__dataclass_fields__", value.__annotations__
    )
    assert {name for name in fields if name[0] != "_"} <= described(value, "Attributes")


@over(FUNCTIONS | BUILT | {each for each in PUBLIC if ">>>" in (each.__doc__ or "")})
def test_its_examples_run(value, tmp_path, monkeypatch):
    assert ">>>" in sections(value).get("Examples", "")
    monkeypatch.chdir(tmp_path)
    examples = doctest.DocTestParser().get_doctest(value.__doc__, {}, name_of(value), None, None)
    report = []
    outcome = doctest.DocTestRunner(verbose=False).run(examples, out=report.append)
    assert not outcome.failed, "".join(report)


def test_no_docstring_is_in_google_style():
    heading = re.compile(r"^ +(Args|Attributes|Returns|Raises):$", re.M)
    paths = Path(simbec.__file__).parent.rglob("*.py")
    assert not [path.name for path in paths if heading.search(path.read_text("utf-8"))]
