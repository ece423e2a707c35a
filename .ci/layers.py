"""Check that each layer of the package imports only from the layers before it."""

import ast
import sys
from pathlib import Path

LAYERS = ["docstrings", "wording", "errors", "runtime"]
LAYERS += ["data", "design", "families", "fitting", "metrics", "reference"]
LAYERS += ["projection", "methods", "validation", "exploration", "storage", "report", "cli"]
# Methods such as `model.save()` and `results.report()` hand over to these, inside the function.
OUTPUTS = {"storage", "report"}
SAMPLERS = {"pymc", "pytensor", "nutpie", "bambi"}


def imports(tree):
    """Each imported module's name, its line, and whether importing the file skips it."""
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    for_types = [
        node
        for node in tree.body
        if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"
    ]
    deferred = {node for block in [*functions, *for_types] for node in ast.walk(block)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((alias.name, node.lineno, node in deferred) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names = (f"{'.' * node.level}{node.module}.{alias.name}" for alias in node.names)
            yield from ((name, node.lineno, node in deferred) for name in names)


def breaches(path, layer):
    for name, line, deferred in imports(ast.parse(path.read_text(encoding="utf-8"))):
        package, target = [*name.split("."), ""][:2]
        upward = package == "bayesel" and target in LAYERS[LAYERS.index(layer) + 1 :]
        samples = package in SAMPLERS and layer != "reference"
        if not package or samples or (upward and not (deferred and target in OUTPUTS)):
            yield f"{path}:{line}: {layer} may not import {name}"


if __name__ == "__main__":
    root = Path(__file__).parents[1] / "bayesel"
    layer_of = {
        path: path.relative_to(root).parts[0].removesuffix(".py") for path in root.rglob("*.py")
    }
    found = [
        breach
        for path, layer in sorted(layer_of.items())
        if not layer.startswith("__")
        for breach in breaches(path, layer)
    ]
    print("\n".join(found) or "The layers are in order.")
    sys.exit(bool(found))
