"""Files to clean tables, laboratory series to rows, and example cohorts."""
