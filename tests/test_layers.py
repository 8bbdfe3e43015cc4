import ast
from pathlib import Path

import simbec

SOURCE = Path(simbec.__file__).parent
# From the lowest up. Each may import only those before it.
LAYERS = """
    version extras arrays segments assignment entropy progress summary left_out backends contrasts
    inputs mne_bridge datasets metrics stability solvers measures preparing refinement quality
    search assessment separating files report cleaning unmixing presentation result assembly
    extraction adoption comparison sensors pursuit online estimator __init__ cli __main__
""".split()  # noqa: SIM905


def test_no_layer_imports_a_higher_one():
    upward = set()
    for path in SOURCE.rglob("*.py"):
        layer = path.relative_to(SOURCE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("simbec"):
                names = (f"{node.module}.{each.name}".split(".")[1] for each in node.names)
                used = {name if name in LAYERS else "__init__" for name in names}
                upward |= {
                    (layer, name) for name in used if LAYERS.index(name) > LAYERS.index(layer)
                }
    # `extract` makes results, and a result's `next` calls it.
    assert upward == {("result", "extraction")}
