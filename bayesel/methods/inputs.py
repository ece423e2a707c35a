"""How a fitted model's inputs are to be read from a file or a form."""

from dataclasses import replace

from bayesel.data.labels import EVERY_COLUMN, match_name
from bayesel.data.notation import Notation
from bayesel.methods.predictor import Predictor


def input_notations(model: Predictor) -> dict[str, Notation]:
    """A notation for every input, with its study's missing codes.

    A model from a version 1 file knows only those codes, and which inputs are factors.
    """
    stored, codes = model.notations(), getattr(model, "missing_codes_", {})
    factors = {factor.name for one in model.models_.values() for factor in one.encoder.factors}
    columns, notations = model.columns_in_ or model.inputs_, {}
    for name in model.inputs_:
        notation = stored.get(name, Notation(numeric=name not in factors))
        missing = list(notation.missing)
        for column, own in codes.items():
            if column == EVERY_COLUMN or match_name(column, columns) == name:
                missing += own
        notations[name] = replace(notation, missing=tuple(dict.fromkeys(map(str, missing))))
    return notations
