"""One split's work: fit every method on its training rows, and score it on the others."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from sklearn.base import clone

from bayesel.design import schema_of
from bayesel.errors import DataError
from bayesel.fitting.cohort import Cohort
from bayesel.methods.base import Method
from bayesel.methods.workspace import Workspace
from bayesel.metrics import metrics_for
from bayesel.runtime import derive_seed, one_thread
from bayesel.validation.schemes import FINAL, Split


@dataclass(frozen=True, eq=False)
class Study:
    """All that a worker needs, so that no shared disk is assumed."""

    methods: Mapping[str, Method]
    cohort: Cohort
    external: Cohort | None
    horizons: Mapping[str, float]
    seed: int


@dataclass
class SplitResult:
    """`scores` has rows of scheme, split, method, outcome, metric and value."""

    name: str
    scores: list[tuple[str, str, str, str, str, float]] = field(default_factory=list)
    selected: dict[str, list[str]] = field(default_factory=dict)
    notes: dict[str, list[str]] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    fitted: dict[str, Method] = field(default_factory=dict)


def run_split(study: Study, split: Split) -> SplitResult:
    cohort, result = study.cohort, SplitResult(split.name)
    train = replace(cohort.take(split.train), schema=schema_of(cohort.table))
    tests = {scheme: cohort.take(rows) for scheme, rows in split.tests.items()}
    if study.external is not None and split.external:
        tests[split.external] = study.external
    workspace = Workspace(derive_seed(study.seed, split.name), brief=split.name != FINAL)
    for name, template in study.methods.items():
        try:
            train.check()
            method = clone(template).fit_cohort(train, workspace)
        except DataError as error:
            result.failures[name] = str(error)
            continue
        result.selected[name], result.notes[name] = method.selected_, method.notes_
        if split.name == FINAL:
            result.fitted[name] = method
        with one_thread():
            for scheme, test in tests.items():
                for outcome, metric, value in _scores(method, test, study.horizons):
                    result.scores.append((scheme, split.name, name, outcome, metric, value))
    return result


def _scores(
    method: Method, test: Cohort, horizons: Mapping[str, float]
) -> list[tuple[str, str, float]]:
    scores = []
    for name, family in test.families.items():
        model, outcome = method.models_[name], test.outcomes[name]
        prediction = model.assess(test.table, outcome, horizons.get(name))
        scores += [
            (name, m.name, m.measure(family, outcome, prediction)) for m in metrics_for(family)
        ]
        scores.append((name, "terms", len(model.encoder.terms)))
    return scores
