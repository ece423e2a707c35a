"""Projection: clustering the draws, searching for terms, validating the search, choosing a size."""
