"""Models, results and finished splits on disk, as plain data."""

from bayesel.storage.saved import SavedModel, load, save_model, save_results

__all__ = ["SavedModel", "load", "save_model", "save_results"]
