// Prediction from the values in calculator.py, step for step as LinearModel does it.
// A row is a Map from column to number or level, with null for a missing value.
const bayesel = (() => {
  const sum = (values) => values.reduce((total, value) => total + value, 0);
  const dot = (a, b) => sum(a.map((value, i) => value * b[i]));
  const product = (values) => values.reduce((total, value) => total * value, 1);
  const range = (length) => Array.from({ length }, (_, i) => i);
  const clip = (value, low, high) => Math.min(Math.max(value, low), high);
  const expit = (value) => 1 / (1 + Math.exp(-value));
  const boundedExp = (value) => Math.exp(Math.min(value, 300));
  const indicators = (levels, code) => levels.slice(1).map((_, i) => +(code === i + 1));

  const OPERATIONS = {
    log: Math.log, log2: Math.log2, log10: Math.log10, log1p: Math.log1p, exp: Math.exp,
    sqrt: Math.sqrt, abs: Math.abs, min: Math.min, max: Math.max,
    "+": (a, b) => a + b, "-": (a, b) => a - b, "*": (a, b) => a * b, "/": (a, b) => a / b,
    "**": (a, b) => a ** b, "<": (a, b) => +(a < b), "<=": (a, b) => +(a <= b),
    ">": (a, b) => +(a > b), ">=": (a, b) => +(a >= b), "==": (a, b) => +(a === b),
    "!=": (a, b) => +(a !== b),
  };

  function sources(expression) {
    if (Array.isArray(expression)) return expression.slice(1).flatMap(sources);
    return typeof expression === "string" ? [expression] : [];
  }

  function evaluate(expression, row, term) {
    if (typeof expression === "number") return expression;
    if (typeof expression === "string") return Number(row.get(expression));
    const [operation, ...parts] = expression;
    const value = OPERATIONS[operation](...parts.map((part) => evaluate(part, row, term)));
    if (!Number.isFinite(value)) throw new RangeError(`${term} is not defined at these values.`);
    return value;
  }

  function spline({ knots, pieces }, value) {
    const interval = knots.filter((knot) => knot <= value).length;
    const distance = value - knots[Math.max(interval - 1, 0)];
    return pieces[interval].reduceRight((total, weights) =>
      total.map((part, column) => part * distance + weights[column]));
  }

  function isUnknown(part, row) {
    if (part.levels) return row.get(part.name) === null && part.gap === null;
    return sources(part.expression ?? part.name).some((name) => row.get(name) === null);
  }

  function valuesOf(part, row) {
    if (part.levels) {
      const level = row.get(part.name);
      // A level that training lacked counts as the reference.
      return indicators(part.levels, level === null ? part.gap : part.levels.indexOf(level));
    }
    const value = evaluate(part.expression ?? part.name, row, part.name);
    if (part.pieces) return spline(part, value);
    return part.varies ? [value] : [];
  }

  // A part's columns, with NaN in a gap.
  function observe(part, row) {
    const gap = isUnknown(part, row);
    if (gap && part.required) throw new RangeError(`${part.name} is needed.`);
    const columns = gap ? part.stand_in.map(() => NaN) : valuesOf(part, row);
    return part.flags_missing ? [...columns, +gap] : columns;
  }

  const ownColumns = ({ start, stand_in }) => stand_in.map((_, i) => start + i);

  // Each block's gaps, as places in the block, with the precision among them.
  function blocksWithGaps({ blocks }, observed) {
    return blocks.flatMap(({ columns, precision }) => {
      const gaps = columns.flatMap((column, i) => (Number.isNaN(observed[column]) ? [i] : []));
      const among = gaps.map((i) => gaps.map((j) => precision[i][j]));
      return gaps.length ? [{ columns, precision, gaps, among }] : [];
    });
  }

  function regressed(filler, observed) {
    const { centre, scale, low, high } = filler;
    const standard = observed.map((x, c) => (Number.isNaN(x) ? 0 : (x - centre[c]) / scale[c]));
    for (const { columns, precision, gaps, among } of blocksWithGaps(filler, observed)) {
      const own = columns.map((column) => standard[column]);
      const means = solve(among, gaps.map((i) => -dot(precision[i], own)));
      gaps.forEach((i, at) => { standard[columns[i]] = means[at]; });
    }
    return standard.map((z, c) => clip(centre[c] + scale[c] * z, low[c], high[c]));
  }

  // The parts' columns side by side, as `observed` and with their gaps `filled`.
  function encode({ parts, imputer, filler }, given) {
    const row = imputer ? impute(imputer, given) : given;
    const observed = parts.flatMap((part) => observe(part, row));
    const standIns = filler
      ? regressed(filler, observed)
      : parts.flatMap((part) => (part.flags_missing ? [...part.stand_in, 0] : part.stand_in));
    const filled = observed.map((x, c) => (Number.isNaN(x) ? standIns[c] : x));
    for (const columns of parts.filter((part) => part.levels).map(ownColumns)) {
      const total = Math.max(sum(columns.map((c) => filled[c])), 1);
      for (const c of columns) filled[c] /= total;
    }
    return { observed, filled };
  }

  // Correlations and precisions are positive definite, so elimination needs no pivoting.
  function solve(matrix, target) {
    const rows = matrix.map((row, i) => [...row, target[i]]);
    rows.forEach((pivot, i) => rows.forEach((row, j) => {
      const factor = row[i] / pivot[i];
      if (j !== i) pivot.forEach((value, k) => { row[k] -= factor * value; });
    }));
    return rows.map((row, i) => row.at(-1) / row[i]);
  }

  // The imputer of a model from a version 1 file.
  function impute({ variables, centre, scale, correlation }, row) {
    const blocks = variables.map(({ name, levels }) => {
      const value = row.get(name);
      if (!levels) return [value];
      return indicators(levels, levels.indexOf(value)).map((x) => (value === null ? null : x));
    });
    const given = blocks.flat();
    const seen = given.flatMap((value, i) => (value === null ? [] : [i]));
    const weights = solve(
      seen.map((i) => seen.map((j) => correlation[i][j])),
      seen.map((i) => (given[i] - centre[i]) / scale[i]));
    const expected = given.map((_, i) =>
      centre[i] + scale[i] * dot(weights, seen.map((j) => correlation[j][i])));
    const completed = new Map(row);
    variables.forEach((variable, index) => {
      const own = expected.splice(0, blocks[index].length);
      if (row.get(variable.name) === null) completed.set(variable.name, valid(variable, own));
    });
    return completed;
  }

  function valid({ levels, low, high, binary }, expected) {
    if (levels) {
      const shares = [1 - sum(expected), ...expected];
      return levels[shares.indexOf(Math.max(...shares))];
    }
    if (binary) return expected[0] > low + 0.5 * (high - low) ? high : low;
    return clip(expected[0], low, high);
  }

  // The share of each increment that counts for this row. A stratum without training rows takes
  // the others' mean.
  function sharesOf({ baseline, strata }, row, time) {
    if (!(baseline.limits.floor <= time && time <= baseline.limits.ceiling)) {
      throw new RangeError("The time must lie within follow-up.");
    }
    if (!strata) return accrued(baseline, time);
    const [name, levels] = strata, own = levels.indexOf(row.get(name));
    if (own < 0) throw new RangeError(`${name} is needed.`);
    return baseline.strata.flatMap((stratum, i) => {
      const weight = baseline.weights[own] ? +(i === own) : baseline.weights[i];
      return accrued(stratum, time).map((share) => weight * share);
    });
  }

  function accrued({ times, events, steps, shares, tolerance }, time) {
    const reached = time + tolerance;
    const last = steps ? steps.filter((step) => step <= reached).length - 1 : -1;
    return times.map((end, i) => {
      if (events || end <= reached) return +(end <= reached);
      if (steps) return last >= 0 && (i === 0 || steps[last] > times[i - 1]) ? shares[last] : 0;
      const start = i ? times[i - 1] : 0;
      return clip((time - start) / (end - start), 0, 1);
    });
  }

  function increments(base, shares) {
    const top = base.reduce((a, b) => Math.max(a, b));
    return [base.map((value, i) => Math.exp(value - top) * shares[i]), top];
  }

  const logit = (mean) => {
    const share = clip(mean, 1e-15, 1 - 1e-15);
    return Math.log(share) - Math.log1p(-share);
  };
  const logSum = (logs) => {
    const top = Math.max(...logs);
    return top + Math.log(sum(logs.map((value) => Math.exp(value - top))));
  };
  const logExpit = (value) => Math.min(value, 0) - Math.log1p(Math.exp(-Math.abs(value)));
  const logOdds = (logs) => logs.map((value, k) => value - logSum(logs.filter((_, i) => i !== k)));
  const LINKS = {
    identity: { link: (x) => x, inverse: (x) => x },
    log: { link: (mean) => Math.log(Math.max(mean, 1e-300)), inverse: boundedExp },
    logit: { link: logit, inverse: expit },
    cloglog: {
      link: (mean) => Math.log(-Math.log1p(-clip(mean, 1e-300, 1 - 1e-15))),
      inverse: (linked) => -Math.expm1(-boundedExp(linked)),
    },
  };
  // Each gives the prediction on the link's scale, where a risk near 1 keeps its digits.
  const RULES = {
    intercept: ([eta], base) => [eta + base[0]],
    hazard([eta], base, shares) {
      const [steps, top] = increments(base, shares);
      return [Math.log(Math.max(sum(steps), 1e-300)) + top + eta];
    },
    thresholds([eta], base) {
      const cuts = [-Infinity, ...base, Infinity];
      return logOdds(cuts.slice(1).map((cut, i) => logExpit(cut - eta) + logExpit(eta - cuts[i])
        + Math.log(Math.max(-Math.expm1(cuts[i] - cut), 1e-300))));
    },
    softmax: (eta, base) => logOdds([0, ...eta.map((value, i) => value + base[i])]),
  };

  function offsetOf({ offset, exposure }, row) {
    if (offset === null) return 0;
    const value = row.get(offset);
    if (value === null) throw new RangeError(`${offset} is needed.`);
    if (exposure && value <= 0) throw new RangeError(`${offset} must be positive.`);
    return exposure ? Math.log(value) : value;
  }

  function quantile(sorted, share) {
    const place = share * (sorted.length - 1), below = Math.floor(place);
    return sorted[below] + (place - below) * (sorted[Math.ceil(place)] - sorted[below]);
  }

  function baselineVariance({ baseline, bases, draws }, shares) {
    if (!baseline) return 0;
    const [steps] = increments(draws[0].slice(0, bases), shares);
    return sum(steps.map((step, i) => step ** 2 / baseline.events[i])) / sum(steps) ** 2 || 0;
  }

  // Width x width: what the gaps leave unknown of eta, at the parameters of `draw`.
  function gapCovariance({ filler, products, bases, width }, { observed, filled }, draw) {
    const gradients = range(width).map((k) => {
      const gradient = observed.map(() => 0);
      products.forEach((factors, column) => factors.forEach((c, at) => {
        if (!Number.isNaN(observed[c])) return;
        const others = product(factors.map((other, i) => (i === at ? 1 : filled[other])));
        gradient[c] += others * draw[bases + column * width + k] * filler.scale[c];
      }));
      return gradient;
    });
    const blocks = blocksWithGaps(filler, observed);
    const weighted = gradients.map((gradient) => {
      const result = [...gradient];
      for (const { columns, gaps, among } of blocks) {
        const solved = solve(among, gaps.map((i) => gradient[columns[i]]));
        gaps.forEach((i, at) => { result[columns[i]] = solved[at]; });
      }
      return result;
    });
    return gradients.map((gradient) => weighted.map((other) => dot(gradient, other)));
  }

  // A covariance's principal axes, each one standard deviation long, by Jacobi's rotations.
  function principalAxes(covariance) {
    const places = range(covariance.length), matrix = covariance.map((row) => [...row]);
    const axes = places.map((i) => places.map((j) => +(i === j)));
    const pairs = places.flatMap((q) => range(q).map((p) => [p, q]));
    // The error is squared in each sweep, so a dozen are more than enough.
    for (const [p, q] of range(12).flatMap(() => pairs)) {
      if (matrix[p][q] === 0) continue;
      const angle = Math.atan(2 * matrix[p][q] / (matrix[p][p] - matrix[q][q])) / 2;
      const cos = Math.cos(angle), sin = Math.sin(angle);
      const turn = (a, b) => [cos * a + sin * b, cos * b - sin * a];
      for (const i of places) [matrix[i][p], matrix[i][q]] = turn(matrix[i][p], matrix[i][q]);
      for (const i of places) [matrix[p][i], matrix[q][i]] = turn(matrix[p][i], matrix[q][i]);
      for (const i of places) [axes[p][i], axes[q][i]] = turn(axes[p][i], axes[q][i]);
    }
    return axes.map((axis, i) => axis.map((x) => x * Math.sqrt(Math.max(matrix[i][i], 0))));
  }

  // The limits that the coefficients' uncertainty gives, and how far they lie from the `centre` on
  // the link's scale. `linkedAt` predicts from one draw.
  function intervals(model, linkedAt, shares) {
    const { link, inverse } = LINKS[model.link], { draws, covariance_factor } = model;
    const linked = draws.map((draw) => linkedAt(draw));
    return linked[0].map((centre, k) => {
      const values = linked.map((one) => inverse(one[k])).sort((a, b) => a - b);
      const estimate = sum(values) / values.length, tail = (1 - model.level) / 2;
      if (draws.length > 1 && !model.clustered) {
        const lower = quantile(values, tail), upper = quantile(values, 1 - tail);
        const middle = link(estimate);
        const below = Math.max(middle - link(lower), 0), above = Math.max(link(upper) - middle, 0);
        return { estimate, lower, upper, centre: middle, below, above };
      }
      let margin = NaN;
      if (covariance_factor) {
        const moved = (row, step) => linkedAt(draws[0].map((value, i) => value + step * row[i]))[k];
        const slopes = covariance_factor.map((row) => (moved(row, 1e-4) - moved(row, -1e-4)) / 2e-4);
        margin = model.critical * Math.sqrt(dot(slopes, slopes) + baselineVariance(model, shares));
      }
      const lower = inverse(centre - margin), upper = inverse(centre + margin);
      return { estimate, lower, upper, centre, below: margin, above: margin };
    });
  }

  function widened(model, found, encoded, varying, linkedAt) {
    const { inverse } = LINKS[model.link], { draws } = model;
    const typical = draws[0].map((_, i) => sum(draws.map((draw) => draw[i])) / draws.length);
    const middle = linkedAt(typical);
    const own = [...typical]; // with the slopes of the row's own groups
    for (const { at, columns, weights } of varying) {
      columns.forEach((column, i) => { own[model.bases + column] += weights[i] * typical[at]; });
    }
    const ends = principalAxes(gapCovariance(model, encoded, own)).map((axis) =>
      [-1, 1].map((side) => linkedAt(typical, axis.map((x) => side * model.normal_critical * x))));
    return found.map(({ estimate, lower, upper, centre, below, above }, k) => {
      const moves = ends.map((pair) => pair.map((linked) => linked[k] - middle[k]));
      const falls = moves.map((pair) => Math.min(...pair, 0));
      const rises = moves.map((pair) => Math.max(...pair, 0));
      return {
        estimate,
        lower: Math.min(lower, inverse(centre - Math.hypot(below, ...falls))),
        upper: Math.max(upper, inverse(centre + Math.hypot(above, ...rises))),
      };
    });
  }

  // "refused" past an input's fences, "marked" between them and its training range, or else null.
  function verdict({ kind, low, high, floor, ceiling, codes }, value) {
    if (low <= value && value <= high) {
      if (kind !== "binary" || value === low || value === high) return null;
      return floor === low ? "refused" : "marked";
    }
    const isWild = value < (floor ?? -Infinity) || value > (ceiling ?? Infinity);
    return isWild || codes.includes(value) ? "refused" : "marked";
  }

  // Each part that the row leaves unknown, with the values that its columns take.
  function assumptions(model, row) {
    const { filled } = encode(model, row);
    return model.parts
      .filter((part) => isUnknown(part, row) && (part.stand_in.length || part.flags_missing))
      .map((part) => ({ part, values: ownColumns(part).map((c) => filled[c]) }));
  }

  // For each varying coefficient, where the row's group has its effect in a draw, and what
  // multiplies that. The effects follow the slopes, and each coefficient's last is a new group's.
  function groupColumns({ groups, bases, width }, row, x) {
    let start = bases + x.length * width;
    return groups.map(({ by, levels, constant, columns, weights }) => {
      const code = levels.findIndex((level) =>
        by.every((name, i) => String(row.get(name) ?? "missing") === level[i]));
      const at = start + (code < 0 ? levels.length : code);
      start += levels.length + 1;
      const value = constant + dot(weights, columns.map((column) => x[column]));
      return { at, value, columns, weights };
    });
  }

  // Returns {estimate, lower, upper} for the risk or mean, or for each category.
  function predict(model, row, time) {
    const { bases, width } = model;
    for (const limits of model.limits) {
      const value = row.get(limits.name);
      if (value !== null && verdict(limits, value) === "refused") {
        throw new RangeError(`${limits.name} is far from the study's values.`);
      }
    }
    const encoded = encode(model, row);
    const x = model.products.map((factors) => product(factors.map((c) => encoded.filled[c])));
    const offset = offsetOf(model, row), shares = model.baseline && sharesOf(model, row, time);
    const varying = groupColumns(model, row, x);
    const linkedAt = (draw, shift) => RULES[model.rule](
      range(width).map((k) => offset + (shift?.[k] ?? 0)
        + sum(varying.map(({ at, value }) => value * draw[at]))
        + sum(x.map((value, column) => value * draw[bases + column * width + k]))),
      draw.slice(0, bases), shares);
    const found = intervals(model, linkedAt, shares);
    const isWidened = model.filler && encoded.observed.some(Number.isNaN);
    const limits = isWidened ? widened(model, found, encoded, varying, linkedAt) : found;
    return limits.map(({ estimate, lower, upper }) =>
      ({ estimate, lower: Math.min(lower, estimate), upper: Math.max(upper, estimate) }));
  }

  return { predict, verdict, assumptions };
})();
