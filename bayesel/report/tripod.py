"""Which items of the TRIPOD+AI checklist a report has material for."""

import pandas as pd

from bayesel.report import reading
from bayesel.report.table import Table
from bayesel.validation.results import Results

# Number, topic, what the run must have, the section that has material, and what is left to write.
ITEMS = (
    ("1, 2", "Title and abstract", None, "", ""),
    ("3, 4", "Background and objectives", None, "", ""),
    ("5", "Sources and dates of the data", None, "", ""),
    ("6", "Setting, eligibility and treatments", None, "", ""),
    ("7", "Preparation of the data", None, "", ""),
    ("8", "Outcome", "", "Cohort", "Its clinical definition, assessors and blinding"),
    ("9", "Predictors", "", "Selection", "Why these candidates, and how they were measured"),
    ("10", "Sample size", "sized", "Cohort", "How the size was arrived at"),
    ("11", "Missing data", "", "Methods", "Why values were missing"),
    ("12a-c", "Use of the data, model building", "", "Methods", "The reasons for these choices"),
    ("12d", "Differences between clusters", "sites", "Methods", "How the sites differ"),
    ("12e", "Measures of performance", "validated", "Methods", "Why these measures"),
    ("12f", "Updating the model", "updated", "Methods", "Why it was updated"),
    ("12g", "How predictions were calculated", "equation", "Model", ""),
    ("13", "Class imbalance", None, "", ""),
    ("14", "Fairness", "subgroups", "Performance", "Why these groups"),
    ("15", "The model's output", "equation", "Model", "The reason for any threshold"),
    ("16", "Development against evaluation data", "cohorts", "Cohort", "Setting and eligibility"),
    ("17", "Ethical approval", None, "", ""),
    ("18", "Funding, interests, protocol, registration, sharing", None, "", ""),
    ("19", "Patient and public involvement", None, "", ""),
    ("20", "Flow and characteristics of participants", "described", "Cohort", "The flow"),
    ("21", "Participants and events", "", "Cohort", ""),
    ("22", "The full model", "equation", "Model", "Any limits on its reuse"),
    ("23a", "Performance, with intervals", "validated", "Performance", ""),
    ("23b", "Performance across clusters", "sites", "Performance", ""),
    ("24", "Results of updating", "updated", "Performance", ""),
    ("25, 26", "Interpretation and limitations", None, "", ""),
    ("27", "Use in practice, and next steps", None, "", ""),
)


def checklist(results: Results, method: str | None) -> list[str | Table]:
    schemes = reading.schemes_of(results)
    has = {
        "": True,
        None: False,
        "validated": bool(schemes),
        "sites": any(results.schemes[name]["unit"] for name in schemes),
        "equation": bool(method and reading.linear_models(results.accounts[method])),
        "updated": bool(reading.updated(results)),
        "subgroups": not results.subgroups.empty,
        "sized": not results.sample_size.empty,
        "described": not results.characteristics.empty,
        "cohorts": results.characteristics["cohort"].nunique() > 1,
    }
    table = pd.DataFrame(ITEMS, None, ["Item", "Topic", "needs", "Section", "Still to add"])
    filled = pd.Series([has[item[2]] for item in ITEMS])
    return [
        "The checklist for reporting prediction models (Collins and others, BMJ 2024;385:e078378), "
        "by topic. This report supplies material for some items. The author must add the rest.",
        Table(
            "Items that this report fills, wholly or in part", table[filled].drop(columns="needs")
        ),
        Table("Items left to the author", table.loc[~filled, ["Item", "Topic"]]),
    ]
