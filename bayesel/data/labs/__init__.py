"""Laboratory series to one row per patient."""

from bayesel.data.labs.assembly import Prepared
from bayesel.data.labs.preparation import prepare

__all__ = ["Prepared", "prepare"]
