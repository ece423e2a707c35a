"""What every method does: read the data, learn the terms, fit, and report."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import ClassifierTags, RegressorTags, Tags

from bayesel.data.frames import as_pandas
from bayesel.data.labelling import GivenLabels, study_labels
from bayesel.data.labels import name_list
from bayesel.design import Design, DesignOptions, learn_design
from bayesel.design.formula import parse_candidates
from bayesel.design.shapes import SHAPES
from bayesel.errors import BayeselWarning, Message, listed, require_known
from bayesel.families import FAMILIES, FamilySpec
from bayesel.fitting.censoring import censoring_for_fitting
from bayesel.fitting.characteristics import cohort_profile
from bayesel.fitting.cohort import Cohort, columns_read, read_cohort
from bayesel.fitting.group_models import common_inputs
from bayesel.fitting.model import LinearModel, with_distributions
from bayesel.fitting.noise import with_noise
from bayesel.fitting.other_shapes import allowing_for_shapes
from bayesel.fitting.pilot import overdispersed, with_residuals
from bayesel.fitting.reselection import RESAMPLES, Reselection, allowing_for_selection
from bayesel.fitting.rows import per_row
from bayesel.fitting.shapes import with_shapes
from bayesel.methods.account import Account, FitTable
from bayesel.methods.hazard_check import check_hazards
from bayesel.methods.selector import Selector
from bayesel.methods.workspace import Workspace
from bayesel.metrics import metrics_for
from bayesel.progress import step
from bayesel.runtime import derive_seed, one_thread, root_seed
from bayesel.wording import joined

_REGRESSION = (
    "a missing predictor value was replaced by its expected value (for a category, each level's "
    "probability) under a linear regression on the patient's other predictors, estimated by the "
    "EM algorithm without the outcome (regression imputation)"
)
IMPUTATIONS = {
    "regression": f"{_REGRESSION}, and a predictor with ten or more gaps had a missing indicator",
    "chained": _REGRESSION,
    "indicator": "a missing number took the median and a missing category the levels' frequencies, "
    "except that with ten or more gaps a number had a missing indicator and a category a level",
}
SHAPED = (
    "A number entered as a line, unless its logarithm or a three-knot restricted cubic spline "
    "fitted the training rows clearly better."
)
AVERAGES_GROUPS = "Group effects were integrated out, so it predicts for a new group."
RESELECTED = (
    f"Its intervals and p-values allow for the selection, which was repeated on {RESAMPLES:,} "
    "draws from the full model's sampling distribution, a dropped term counting as zero."
)


@dataclass(kw_only=True, eq=False, repr=False)
class Method(Selector, TransformerMixin, BaseEstimator):
    """What every method shares.

    A subclass adds its options as fields, implements `_fit` and `_procedure`, names its fitted
    attributes in `_attributes`, and gives any tables in `_tables`.

    Parameters
    ----------
    family : str, Family or dict, default=None
        What y means: a name, a family, or a dict of them for several outcomes. By default two
        values are binomial and other numbers Gaussian.
    force : list of str, default=None
        Terms that every model keeps, unpenalised.
    formula : str, default=None
        The candidate terms, such as "ns(age, df=3) + log(crp) + sex * smoker". By default each
        column is a term. `Projection` also takes group terms, such as "(1|site)" and "(age|site)".
    impute : {"regression", "chained", "indicator"}, default=None
        "regression", the default, predicts a gap from the row's other columns, and flags it if
        training had ten gaps. "chained" does so without the flag. "indicator" gives it the median
        and a flag, or makes it a level.
    trust : list of str, default=None
        Columns whose extreme values are real, so that none is held in training or refused in a new
        row.
    shapes : {"auto", "linear"}, default="linear"
        With "auto" a number enters as its logarithm, or with a smooth bend, where that fits the
        training rows clearly better than a line. A `formula` is left as written.
    random_state : int, default=None
        The seed that makes the fit repeatable.

    Attributes
    ----------
    selected_ : list of str
        The terms kept, forced ones first.
    inputs_ : list of str
        The columns that a prediction needs.
    coef_ : Series
        A regression's slopes in the data's units, if there is one outcome.
    n_columns_ : int
        The columns that the candidate terms make, which `sample_size` calls parameters.
    proportional_hazards_ : DataFrame or None
        For survival, the tests of R's `cox.zph` for each term and for all ("GLOBAL"): chisq, df
        and p_value. They are of the maximum-likelihood fit of the terms that were kept.
    notes_ : list of str
        What a reader should know of the fit.
    """

    family: FamilySpec = None
    force: Sequence[str] | None = None
    formula: str | None = None
    impute: str | None = None
    trust: Sequence[str] | None = None
    shapes: str = "linear"

    # See `Account`.
    selects: ClassVar[bool] = True
    chosen_beforehand: ClassVar[bool] = False
    can_memorise: ClassVar[bool] = False
    precedence: ClassVar[int] = 1

    takes_group_terms: ClassVar[bool] = False

    _attributes = (*Selector._attributes, "n_columns_", "proportional_hazards_")

    # `set_output` wraps only what a subclass of the mixin defines itself.
    transform = Selector.transform

    def _impute(self) -> str:
        return self.impute or "regression"

    def design_options(self) -> DesignOptions:
        require_known(self.shapes, SHAPES, "shapes")
        return DesignOptions(
            force=tuple(map(str, name_list(self.force))),
            formula=None
            if self.formula is None
            else parse_candidates(self.formula, self.takes_group_terms),
            impute=self._impute(),
            trusted=tuple(map(str, name_list(self.trust))),
            shapes=self.shapes if self.formula is None else "linear",
        )

    def fit(
        self,
        X: object,
        y: object,
        groups: object = None,
        sample_weight: object = None,
        counts: object = None,
        labels: GivenLabels = None,
    ) -> Self:
        """Fit to a raw table.

        Parameters
        ----------
        X : DataFrame or array
            A row per patient or visit. Text and missing values are allowed.
        y : Series, DataFrame or array
            The outcome, or the columns that the families name.
        groups : str or array, default=None
            Each row's patient, or the column of X that holds it. A patient's rows stay together in
            any resampling, and tests and intervals allow for their likeness. By default, an
            identifier that repeats.
        sample_weight : str or array, default=None
            Sampling or class weights, whose scale does not matter, or their column.
        counts : str or array, default=None
            How many identical patients each row stands for, or that column.
        labels : dict, DataFrame or path, default=None
            What figures and reports call the columns, as in `compare`.

        Returns
        -------
        self
            The fitted model.
        """
        options = self.design_options()
        cohort = read_cohort(
            X,
            y,
            self.family,
            groups=groups,
            sample_weight=sample_weight,
            counts=counts,
            keep=options.named_columns,
            only=columns_read(options, X),
            grouping=options.grouping,
        )
        self.labels_ = study_labels(labels, X, y)
        self.fit_cohort(cohort, Workspace(root_seed(getattr(self, "random_state", 0))))
        self.notes_ = [*cohort.notes, *self.notes_]
        for note in [*cohort.notes, *self.warnings_]:
            warnings.warn(note, BayeselWarning, stacklevel=2)
        return self

    def fit_cohort(self, cohort: Cohort, workspace: Workspace) -> Self:
        """Fit to rows that have been read already, as validation does in each split."""
        self.__dict__.pop("models_", None)
        self.notes_ = []
        self.warnings_: list[str] = []
        with one_thread(), step(type(self).__name__):
            cohort, design = self._prepare(cohort, workspace)
            models = self._fit(cohort, design, workspace)
            reported = {}
            if not workspace.brief:
                if reselection := self._reselection():
                    models = allowing_for_selection(models, cohort, design, *reselection)
                models = allowing_for_shapes(models, cohort, design)
                models = with_distributions(models, cohort.table, cohort.outcomes)
                models = with_noise(models, cohort.table, cohort.outcomes)
                reported = {n: one for n, one in models.items() if isinstance(one, LinearModel)}
            self.proportional_hazards_, failures = check_hazards(reported, cohort)
            self.notes_ += failures
        self.models_ = models
        self._record(cohort, design)
        if not workspace.brief:
            described = common_inputs(self.inputs_, models.values())
            self.profile_ = cohort_profile(cohort, described, design.encoder.limits)
        return self

    def _prepare(self, cohort: Cohort, workspace: Workspace) -> tuple[Cohort, Design]:
        """What is learned before any method's own work, once for all the methods of a split."""
        options = self.design_options()
        lines = replace(options, shapes="linear")
        terms = partial(learn_design, cohort.table, lines, cohort.schema, patients=cohort.groups)
        design = workspace.once(lines, terms)
        learn = partial(censoring_for_fitting, cohort, design.encoder.sources)
        weighted, notes = workspace.once(("censoring", lines), learn)
        self.notes_ += notes
        self.check(weighted, design)
        examined = workspace.once(("pilot", lines), lambda: with_residuals(weighted, design))
        return workspace.once(("shapes", options), lambda: with_shapes(examined, design, options))

    def _record(self, cohort: Cohort, design: Design) -> None:
        """Set the fitted attributes and notes that every method has."""
        fitted = max(len(model.encoder.columns) for model in self.models_.values())
        self.n_columns_ = fitted if self.chosen_beforehand else len(design.encoder.columns)
        kept = {name for model in self.models_.values() for name in model.encoder.names}
        ranked = dict.fromkeys(
            [*design.forced, *getattr(self, "ranking_", []), *design.encoder.names]
        )
        self.selected_ = [name for name in ranked if name in kept]
        self.candidates_ = design.completed(design.candidates)
        if constant := [name for name in design.encoder.names if name not in self.candidates_]:
            self.notes_.append(f"These columns do not vary, and are left out: {listed(constant)}.")
        for note in design.notes:
            self._warn(note)
        self.columns_in_, self.time_units_ = list(cohort.columns), dict(cohort.time_units)
        self.typed_labels_ = dict(cohort.typed_labels)
        known = [name for name in self.inputs_ if name in cohort.notations]
        self.notations_ = {name: asdict(cohort.notations[name]) for name in known}
        self.overdispersed_ = overdispersed(cohort)
        if self.overdispersed_:
            self.notes_.append(
                f"{listed(self.overdispersed_)} varies more than its family allows. Tests, "
                "criteria and intervals are widened to match."
            )
        if absent := design.absent_levels():
            self.notes_.append(
                f"The training rows lack {listed(absent)}, predicted as the reference level."
            )
        for name, model in self.models_.items():
            for reason in dict.fromkeys(model.unestimable.values()):
                columns = [column for column, why in model.unestimable.items() if why == reason]
                self._warn(f"No estimate of {listed(columns)} for {name!r} ({reason}).")

    def check(self, cohort: Cohort, design: Design) -> None:
        """Refuse options that cannot work on this data. Validation calls it before any fit."""

    def _fit(self, cohort: Cohort, design: Design, workspace: Workspace) -> Mapping[str, Any]:
        """A model for each outcome."""
        raise NotImplementedError

    def _reselection(self) -> Reselection | None:
        """The selection to repeat, if the intervals of a refit must allow for one."""
        return None

    def describe(self) -> Account:
        """What the method does, which is known without a fit.

        Returns
        -------
        Account
            With the sentences for a Methods section, and no findings.
        """
        forced, remarks = list(map(str, name_list(self.force))), []
        if self.formula:
            remarks.append(f"Its candidates were {self.formula}.")
        if (shapes := self.design_options().shapes) == "auto":
            remarks.append(SHAPED)
        if forced:
            remarks.append(f"It always kept {joined(forced)}.")
        return Account(
            procedure=self._procedure(),
            remarks=remarks,
            imputation=self._imputation(IMPUTATIONS[self._impute()]),
            selects=self.selects,
            chosen_beforehand=self.chosen_beforehand,
            can_memorise=self.can_memorise,
            precedence=self.precedence,
            forced=forced,
            shapes=shapes,
        )

    def _procedure(self) -> str:
        return "was a method of the authors' own"

    def _imputation(self, how: str) -> str:
        return how

    def _tables(self) -> dict[str, FitTable]:
        return {}

    def _findings(self) -> Account:
        described, models = self.describe(), getattr(self, "models_", {}).values()
        linear = [model for model in models if isinstance(model, LinearModel)]
        reselected = any(one.reselected is not None and len(one.reselected) for one in linear)
        remarks = list(described.remarks)
        if any(one.within_groups is not None for one in linear):
            remarks.append(AVERAGES_GROUPS)
        if reselected:
            remarks.append(RESELECTED)
        return replace(
            described,
            remarks=remarks,
            candidates=self.candidates_,
            selected=self.selected_,
            ranking=getattr(self, "ranking_", None),
            tables=self._tables(),
            notes=[Message.of(note).anonymous for note in self.notes_],
            overdispersed=self.overdispersed_,
            reselected=reselected,
        )

    def _seed(self, workspace: Workspace, purpose: str | None = None) -> int:
        """Methods that name the same purpose get the same seed, and so can share a fit."""
        return derive_seed(
            workspace.seed, purpose or type(self).__name__, getattr(self, "random_state", None)
        )

    def _warn(self, message: str) -> None:
        self.notes_.append(message)
        self.warnings_.append(message)

    def score(self, X: object, y: object) -> float:
        """How well the model predicts these rows.

        Parameters
        ----------
        X : DataFrame or array
            The rows to predict.
        y : Series, DataFrame or array
            The outcome, or the columns that the families name.

        Returns
        -------
        float
            AUC, C or minus the RMSE, averaged over the outcomes, so that higher is better.
        """
        families = {name: model.family for name, model in self._models().items()}
        table, y = self._read(X), as_pandas(y)
        if isinstance(y, np.ndarray) and y.shape[1:] == (1,):
            y = y.ravel()
        if np.ndim(y) == 1 and len(families) == 1:  # type: ignore[arg-type]
            y = per_row(y, table, "y").rename(self.model_of().family.column)
        cohort = read_cohort(table, y, families, like=pd.DataFrame())
        table = table.iloc[cohort.rows]
        values = []
        for name, model in self.models_.items():
            metric, outcome = metrics_for(model.family)[0], cohort.outcomes[name]
            value = metric.measure(model.family, outcome, model.assess(table, outcome, np.inf))
            values.append(-value if metric.best == "low" else value)
        return float(np.mean(values))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        tags.target_tags.required = True
        family = FAMILIES.get(self.family) if isinstance(self.family, str) else self.family
        if models := list(vars(self).get("models_", {}).values()):
            family = models[0].family if len(models) == 1 else {}
        # Until y is seen it counts as classes, so that scikit-learn stratifies its folds if it can.
        if family is None or getattr(family, "has_classes", False):
            several = not getattr(family, "predicts_risk", False)
            tags.estimator_type = "classifier"
            tags.classifier_tags = ClassifierTags(multi_class=several)
        else:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        return tags
