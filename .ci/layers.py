"""Check that each layer imports only from the layers before it, and that no imports go round."""

import ast
import sys
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

LAYERS = ["docstrings", "wording", "errors", "progress", "compiling", "runtime", "outputs"]
LAYERS += ["data", "design", "families", "fitting", "metrics", "reference", "projection"]
LAYERS += ["priors", "methods", "validation", "exploration", "storage", "report", "cli"]
SAMPLERS = {"pymc", "pytensor", "nutpie", "bambi"}
TWINS = "bayesel.families.twins"
ROOT = Path(__file__).parents[1]


def imports(path):
    """Each imported name, its line, and whether it waits for a function to be called."""
    tree = ast.parse(path.read_text(encoding="utf-8"))
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    deferred = {node for function in functions for node in ast.walk(function)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((alias.name, node.lineno, node in deferred) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names = (f"{'.' * node.level}{node.module}.{alias.name}" for alias in node.names)
            yield from ((name, node.lineno, node in deferred) for name in names)


def breaches(module, path):
    layer = module.split(".")[1]
    for name, line, deferred in imports(path):
        package, target = [*name.split("."), ""][:2]
        upward = package == "bayesel" and target in LAYERS[LAYERS.index(layer) + 1 :]
        # A family's twin imports PyMC when it is called, so that predicting never does.
        samples = package in SAMPLERS or name.startswith(f"{TWINS}.") or name == TWINS
        may_sample = layer == "reference" or module == TWINS or (layer == "families" and deferred)
        if not package or upward or (samples and not may_sample):
            yield f"{path}:{line}: {layer} may not import {name}"


def circles(paths):
    def module_of(name):
        return name if name in paths else name.rpartition(".")[0]

    graph = {
        module: {module_of(name) for name, _, _ in imports(path)}.intersection(paths) - {module}
        for module, path in paths.items()
    }
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        yield f"These modules import each other in a circle: {', '.join(error.args[1])}"


if __name__ == "__main__":
    paths = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
        for path in sorted((ROOT / "bayesel").rglob("*.py"))
        if path.parent.name != "bayesel" or not path.name.startswith("__")
    }
    found = [breach for module, path in paths.items() for breach in breaches(module, path)]
    found += circles(paths)
    print("\n".join(found) or "The layers are in order.")
    sys.exit(bool(found))
