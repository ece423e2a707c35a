"""A scikit-learn estimator per file."""
