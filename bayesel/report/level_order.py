"""The order of levels, for the report."""

from bayesel.design.level_order import in_reading_order as in_reading_order
