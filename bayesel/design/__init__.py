"""From a table to a matrix of terms, learned on training rows only."""

from bayesel.design.design import Design, DesignOptions, Schema, learn_design, schema_of
from bayesel.design.encoder import Encoder

__all__ = ["Design", "DesignOptions", "Encoder", "Schema", "learn_design", "schema_of"]
