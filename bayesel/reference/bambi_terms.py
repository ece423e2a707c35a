"""A Bambi model's terms as candidates, read from what its own parser made of the formula."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from bayesel.design.atoms import CURVES, Atom
from bayesel.design.formula import Formula, Product, parse_formula
from bayesel.errors import DataError

OPTION = "The Bambi model"
CODINGS = ("C", "S", "T", "B", "binary")


@dataclass(frozen=True)
class Renamed(Formula):
    """Its curves keep the names that Bambi gave them, in which knots are a variable's name."""

    names: Mapping[Atom, str] = field(default_factory=dict, compare=False)

    def products(self, columns: Sequence[str]) -> list[Product]:
        return [
            tuple(replace(atom, name=self.names.get(atom, atom.name)) for atom in term)
            for term in super().products(columns)
        ]


def candidates_of(parameter: Any, data: pd.DataFrame, with_groups: bool) -> Formula:
    """The terms of a distributional parameter. An interaction brings its parts, as anywhere."""
    spelling = _Spelling(data)
    try:
        terms = [spelling.term(term.term) for term in parameter.common_terms.values()]
        # A Gaussian process has no counterpart, so a spline in each of its inputs stands in.
        for process in parameter.hsgp_terms.values():
            inputs = process.term.components[0].call.args
            terms += [f"rcs({spelling.text(one, None)})" for one in inputs]
        if with_groups:
            common = parse_formula(" + ".join(terms) or "1", OPTION).columns
            terms += spelling.group_terms(parameter.group_specific_terms.values(), common)
        formula = parse_formula(" + ".join(terms) or "1", OPTION)
    except DataError as error:
        raise DataError(f"{error} Give the candidate terms with formula=.") from None
    return Renamed(**vars(formula), names=spelling.names)


class _Spelling:
    """Writes Bambi's terms in bayesel's notation, and notes the names of its curves."""

    def __init__(self, data: pd.DataFrame) -> None:
        self.data = data
        self.names: dict[Atom, str] = {}

    def term(self, term: Any) -> str:
        return ":".join(map(self._component, term.components))

    def group_terms(self, terms: Any, common: Sequence[str]) -> Iterator[str]:
        """Those that a submodel can hold: not a varying curve, nor by a common term's column."""
        for term in (one.term for one in terms):
            parts = getattr(term.expr, "components", ())
            callees = [part.call.callee for part in parts if hasattr(part, "call")]
            if term.factor.var_names.isdisjoint(common) and CURVES.keys().isdisjoint(callees):
                slope = f"0 + {self.term(term.expr)}" if parts else "1"
                yield f"({slope} | {self.term(term.factor)})"

    def _component(self, component: Any) -> str:
        if not hasattr(component, "call"):
            return f"`{component.name}`"
        call, columns = component.call, sorted(component.var_names & {*self.data.columns})
        # However a factor was coded, its indicators span the same predictions.
        if len(columns) == 1 and (call.callee in CODINGS or self._is_text(columns[0])):
            return f"C(`{columns[0]}`)"
        if call.callee not in CURVES:
            return self.text(call, component.env)
        text = self._curve(call, component.env)
        self.names[parse_formula(text, OPTION).atoms[0]] = component.name
        return text

    def _is_text(self, column: str) -> bool:
        return not pd.api.types.is_numeric_dtype(self.data[column])

    def _curve(self, call: Any, env: Any) -> str:
        """The same span of curves. Bounds do not change it within the data, nor raw powers."""
        order = ("degree", "raw") if call.callee == "poly" else (*CURVES["bs"], "intercept")
        given = dict(zip(order, call.args[1:], strict=False)) | call.kwargs
        values = {name: node.eval(self.data, env) for name, node in given.items()}
        options = {"degree": values["degree"]} if "degree" in values else {}
        if values.get("knots") is not None:
            options["knots"] = np.ravel(values["knots"]).astype(float).tolist()
        elif "df" in values:
            options["df"] = values["df"] - 1 if values.get("intercept") else values["df"]
        arguments = [self.text(call.args[0], env), *(f"{k}={v}" for k, v in options.items())]
        return f"{call.callee}({', '.join(arguments)})"

    def text(self, node: Any, env: Any) -> str:
        """Arithmetic on columns, with the values of any other names."""
        if hasattr(node, "callee"):
            arguments = [self.text(one, env) for one in node.args]
            arguments += [f"{name}={self.text(one, env)}" for name, one in node.kwargs.items()]
            return f"{node.callee}({', '.join(arguments)})"
        if hasattr(node, "symbol"):
            *left, right = (self.text(one, env) for one in node.args)
            return f"({''.join(left)} {node.symbol} {right})"
        if getattr(node, "name", None) in self.data.columns:
            return f"`{node.name}`"
        value = np.asarray(node.eval(self.data, env))
        if value.ndim or value.dtype.kind not in "iuf":
            raise DataError(f"{OPTION}: {node} is neither a column nor a number.")
        return f"({value.item()!r})"
