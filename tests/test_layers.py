import ast
import graphlib
from collections import defaultdict
from pathlib import Path

import pytest

import simbec

SOURCE = Path(simbec.__file__).parent
# From the lowest up, as in docs/architecture.md.
LAYERS = [
    "basics backends",
    "contrasts inputs solvers preparing models datasets metrics measures stability",
    "refinement quality search pulses labels",
    "files report results",
    "extraction pulse_extraction assessment estimator online cli __init__ __main__",
]
LAYER_OF = {part: number for number, parts in enumerate(LAYERS) for part in parts.split()}


@pytest.fixture(scope="module")
def imports():
    """For each module, the modules of simbec that it imports, at its top or anywhere else."""
    paths = {
        ".".join(each.relative_to(SOURCE).with_suffix("").parts): each
        for each in SOURCE.rglob("*.py")
    }
    found = defaultdict(set)
    for name, path in paths.items():
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("simbec"):
                module = node.module.removeprefix("simbec")
                for each in node.names:
                    options = f"{module}.{each.name}", module, f"{module}.__init__"
                    options = f"{module}.{each.name}.__init__", *options
                    found[name].add(next(one[1:] for one in options if one[1:] in paths))
    return found


def part_of(module):
    return module.partition(".")[0]


def test_no_layer_imports_a_higher_one(imports):
    pairs = {(part_of(name), part_of(other)) for name in imports for other in imports[name]}
    assert not {(one, other) for one, other in pairs if LAYER_OF[other] > LAYER_OF[one]}


@pytest.mark.parametrize("unit", [str, part_of], ids=["modules", "folders"])
def test_there_is_no_import_cycle(imports, unit):
    graph = defaultdict(set)
    for name, others in imports.items():
        graph[unit(name)] |= {*map(unit, others)} - {unit(name)}
    order = list(graphlib.TopologicalSorter(graph).static_order())
    assert order.index(unit("basics.arrays")) < order.index("extraction")


def test_a_model_of_a_source_is_known_only_through_its_seam(imports):
    used = {other for name in imports if part_of(name) != "models" for other in imports[name]}
    assert {name for name in used if part_of(name) == "models"} == {
        "models.__init__",
        "models.base",
    }
