"""What any model hands to the metrics."""

from dataclasses import dataclass

from bayesel.runtime import Array


@dataclass(frozen=True, eq=False)
class Prediction:
    """`mean` is a risk, an expected value or rows x categories. For survival it is the risk by
    `time`, and `index` is the linear predictor, which ranks the rows at every time.
    """

    mean: Array
    index: Array
    log_density: Array | None = None
    time: float | None = None

    def take(self, rows: Array) -> "Prediction":
        density = None if self.log_density is None else self.log_density[rows]
        return Prediction(self.mean[rows], self.index[rows], density, self.time)
