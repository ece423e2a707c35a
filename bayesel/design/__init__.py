"""From a table to a matrix of terms, learned on training rows only."""

from bayesel.design.design import Design, DesignOptions, imputed_designs, learn_design, schema_of
from bayesel.design.encoder import Encoder
from bayesel.design.learning import Schema

__all__ = [
    "Design",
    "DesignOptions",
    "Encoder",
    "Schema",
    "imputed_designs",
    "learn_design",
    "schema_of",
]
