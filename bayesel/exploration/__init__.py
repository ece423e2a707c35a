"""Tables to read before modelling."""

from bayesel.exploration.association import associations
from bayesel.exploration.screening import screen_markers
from bayesel.exploration.table_one import characteristics

__all__ = ["associations", "characteristics", "screen_markers"]
