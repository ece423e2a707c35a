"""What every scheme does, in the order in which `compare` asks for it."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from bayesel.data.plain import plain
from bayesel.design import DesignOptions
from bayesel.fitting.cohort import Cohort
from bayesel.metrics import metrics_for
from bayesel.runtime import Array
from bayesel.validation import displays, estimates, intervals
from bayesel.validation.displays import Tables
from bayesel.validation.intervals import OPTIMISTIC, Estimates
from bayesel.validation.records import SchemeRecords, Split
from bayesel.validation.scoring import Scorer

# More splits than this would add much to the cost of permutation importance, and little else.
SHUFFLED_SPLITS = 25


class Scheme(ABC):
    """A way to test methods on rows that they have not seen.

    By default each of its `splits` is scored on its test rows, and the estimate is their mean,
    with an interval that takes them as independent.
    """

    kind: ClassVar[str]
    """Its name in the results."""
    title: ClassVar[str]
    internal: ClassVar[bool] = True
    """Whether it scores the development rows, and so tests the whole procedure."""
    supplementary: ClassVar[bool] = False
    """Whether it comes with another scheme, and adds only estimates to that one's."""
    corrected: ClassVar[bool] = False
    """Whether its estimates are apparent figures less their optimism."""
    unit: ClassVar[str | None] = None
    """What a split holds out, if each is worth a look. It is then named `unit-label`."""
    borrows: ClassVar[str | None] = None
    """The scheme whose fits it scores, if it has no splits of its own."""
    takes_all_rows: ClassVar[bool] = False
    """Whether X and y are its external cohort, so that there is none to develop a model on."""

    @abstractmethod
    def describe(self) -> str:
        """Say what the scheme does.

        Returns
        -------
        str
            A phrase for a heading or a Methods section.
        """

    def settings(self) -> dict[str, Any]:
        """Give the scheme's options, without any patient's data.

        Returns
        -------
        dict
            Plain values, by the options' names.
        """
        return plain(vars(self))

    def name_among(self, schemes: Sequence[object]) -> str:
        """Name the scheme for the results.

        Parameters
        ----------
        schemes : sequence of Scheme
            All those of the study.

        Returns
        -------
        str
            Its kind, and whatever tells it from others of that kind.
        """
        return self.kind

    def prepare(
        self, X: object, groups: object, designs: Collection[DesignOptions]
    ) -> tuple[object, list[str], list[str]]:
        """Check or amend the development table before it is read.

        Parameters
        ----------
        X : table
            As `compare` was given it.
        groups : str, array-like or None
            As `compare` was given them.
        designs : collection of DesignOptions
            What the methods make of the columns.

        Returns
        -------
        X : table
            The table to read.
        columns : list of str
            Those that the scheme uses, which are then no candidates.
        notes : list of str
            What was amended.
        """
        return X, [], []

    def own_table(self) -> pd.DataFrame | None:
        """Give the scheme's own rows as they came, for those who read them in their own way.

        Returns
        -------
        DataFrame or None
            None if it has no rows of its own.
        """
        return None

    def read(self, cohort: Cohort, columns: list[str], per_row: Mapping[str, Any]) -> Cohort | None:
        """Read the scheme's own rows.

        Parameters
        ----------
        cohort : Cohort
            The development rows.
        columns : list of str
            Those that some method's terms read.
        per_row : mapping
            The `groups`, `sample_weight` and `counts` of `compare`.

        Returns
        -------
        Cohort or None
            None if it has no rows of its own.
        """
        return None

    def parts(self, name: str, names: Collection[str]) -> dict[str, "Scheme"]:
        """List what is run and reported for this scheme, once its rows have been read.

        Parameters
        ----------
        name : str
            Its name in the results.
        names : collection of str
            Those of all the study's schemes.

        Returns
        -------
        dict of str to Scheme
            Itself and any supplementary scheme. They are sent to the workers.
        """
        return {name: self}

    def splits(self, X: object, cohort: Cohort, seed: int) -> list[Split]:
        """Split the development rows.

        Parameters
        ----------
        X : table
            The table that the cohort was read from.
        cohort : Cohort
            The development rows.
        seed : int
            The study's.

        Returns
        -------
        list of Split
            Row positions to fit on and to hold out.
        """
        return []

    def score(self, name: str, scorer: Scorer) -> None:
        """Record how a method did in one of the scheme's splits.

        Parameters
        ----------
        name : str
            The scheme's name in the results.
        scorer : Scorer
            The fitted method, its split and its record.
        """
        scorer.test(name, scorer.study.cohort.take(scorer.split.test))

    def score_final(self, name: str, scorer: Scorer) -> None:  # noqa: B027
        """Record whatever else the scheme needs of a method's fit to all the rows.

        Parameters
        ----------
        name : str
            The scheme's name in the results.
        scorer : Scorer
            The fitted method and its record.
        """

    def tables(self, records: SchemeRecords) -> Tables:
        """Turn the records of the scheme's splits into results.

        Parameters
        ----------
        records : SchemeRecords
            What `score` and `score_final` recorded.

        Yields
        ------
        name : str
            One of the tables of `Results`.
        rows : DataFrame
            Some of its rows.
        """
        study, values = records.study, self._values(records)
        stacked = np.array([*values.values()])
        yield "scores", estimates.labelled(records, ["split", "method"], [*values], value=stacked)
        keys = [(split.name, method) for split in records.shared for method in records.methods]
        shape = len(records.shared), len(records.methods), len(study.columns)
        shared = records.contrasts(np.reshape([values[key] for key in keys], shape))
        # The number of terms describes the splits' models, and estimates nothing.
        spread = intervals.spread(shared, study.options.level)
        found = self._estimate(records, shared).unless(study.is_metric("terms"), spread)
        are_own_rows = self.internal or not study.developed
        chosen = [[are_own_rows and study.methods[m].chosen_beforehand] for m in records.methods]
        notes = np.where(chosen, OPTIMISTIC, self._notes(records))
        yield "estimates", estimates.of_methods(records, found).assign(note=notes.ravel())
        yield "pairs", estimates.of_pairs(records, found, notes)
        if self.supplementary or not records.shared:
            return
        for method in records.methods:
            if self.internal:
                yield "selection", displays.selection(records, method).assign(method=method)
            for outcome in study.cohort.families:
                for name, table in self._displays(records, method, outcome):
                    yield name, table.assign(method=method, outcome=outcome)

    def _values(self, records: SchemeRecords) -> dict[tuple[str, str], Array]:
        """By split and method, each fit's version of the figures, whether or not it is shared."""
        return {key: scores[records.name] for key, scores in records.fitted.items()}

    def _estimate(self, records: SchemeRecords, values: Array) -> Estimates:
        """Contrasts x columns, from the `values` of the shared splits."""
        return self._mean(records, values)

    def _mean(self, records: SchemeRecords, values: Array) -> Estimates:
        """The mean of a value that each test set gives, with the interval that suits the scheme."""
        return intervals.student(values, records.study.options.level)

    def _notes(self, records: SchemeRecords) -> Array:
        """Methods x columns: what a figure is, if it is not the scheme's usual one."""
        return np.full((len(records.methods), len(records.study.columns)), "")

    def _held_out(self, records: SchemeRecords, means: list[Array]) -> list[tuple[Array, Array]]:
        """The rows and predictions that the curves show, from each shared split's predictions."""
        return [(split.test, mean) for split, mean in zip(records.shared, means, strict=True)]

    def _displays(self, records: SchemeRecords, method: str, outcome: str) -> Tables:
        held_out = self._held_out(records, records.predictions(method, outcome))
        yield from displays.held_out_curves(records, outcome, held_out)
        if (losses := displays.losses(records, method, outcome)).size:
            metric = metrics_for(records.study.cohort.families[outcome])[0]
            table = pd.DataFrame(vars(self._mean(records, losses)))
            yield "importance", table.assign(term=records.study.terms[method], metric=metric.name)
