// Prediction from the values in calculator.py, step for step as LinearModel does it.
// A row is a Map from column to number or level, with null for a missing value.
const bayesel = (() => {
  const sum = (values) => values.reduce((total, value) => total + value, 0);
  const dot = (a, b) => sum(a.map((value, i) => value * b[i]));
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

  function encode(term, row) {
    if (term.parts) {
      const blocks = term.parts.map((part) => encode(part, row));
      return term.products.map((chosen) => chosen.reduce((x, at, k) => x * blocks[k][at], 1));
    }
    if (term.levels) {
      const level = row.get(term.name);
      if (level === null && term.gap === null) throw new RangeError(`${term.name} is needed.`);
      // A level that training lacked counts as the reference.
      return indicators(term.levels, level === null ? term.gap : term.levels.indexOf(level));
    }
    const expression = term.expression ?? term.name;
    const gap = sources(expression).some((name) => row.get(name) === null);
    const value = gap ? term.median : evaluate(expression, row, term.name);
    const columns = term.pieces ? spline(term, value) : term.varies ? [value] : [];
    return term.flags_missing ? [...columns, +gap] : columns;
  }

  // A correlation matrix is positive definite, so elimination needs no pivoting.
  function solve(matrix, target) {
    const rows = matrix.map((row, i) => [...row, target[i]]);
    rows.forEach((pivot, i) => rows.forEach((row, j) => {
      const factor = row[i] / pivot[i];
      if (j !== i) pivot.forEach((value, k) => { row[k] -= factor * value; });
    }));
    return rows.map((row, i) => row.at(-1) / row[i]);
  }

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

  function accrued({ times, events, first_event, follow_up }, time) {
    if (!(first_event <= time && time <= follow_up)) {
      throw new RangeError(`The time must lie within follow-up: ${first_event} to ${follow_up}.`);
    }
    return times.map((end, i) => {
      const start = i ? times[i - 1] : 0;
      return events || end <= time ? +(end <= time) : clip((time - start) / (end - start), 0, 1);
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
  const SHARES = { link: logit, inverse: expit };
  const FAMILIES = {
    binary: { ...SHARES, mean: ([eta], base) => [expit(eta + base[0])] },
    continuous: { link: (x) => x, inverse: (x) => x, mean: ([eta], base) => [eta + base[0]] },
    count: {
      link: (mean) => Math.log(Math.max(mean, 1e-300)),
      inverse: boundedExp,
      mean: ([eta], base) => [boundedExp(eta + base[0])],
    },
    survival: {
      link: (mean) => Math.log(-Math.log1p(-clip(mean, 1e-300, 1 - 1e-15))),
      inverse: (linked) => -Math.expm1(-boundedExp(linked)),
      mean([eta], base, shares) {
        const [steps, top] = increments(base, shares);
        return [-Math.expm1(-sum(steps) * boundedExp(eta + top))];
      },
    },
    ordinal: {
      ...SHARES,
      mean([eta], base) {
        const below = [0, ...base.map((threshold) => expit(threshold - eta)), 1];
        return below.slice(1).map((share, i) => share - below[i]);
      },
    },
    nominal: {
      ...SHARES,
      mean(eta, base) {
        const scores = [0, ...eta.map((value, i) => value + base[i])];
        const odds = scores.map((score) => Math.exp(score - Math.max(...scores)));
        return odds.map((value) => value / sum(odds));
      },
    },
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

  // Returns {estimate, lower, upper} for the risk or mean, or for each category.
  function predict(model, given, time) {
    const family = FAMILIES[model.kind], { bases, width, draws, directions } = model;
    const row = model.imputer ? impute(model.imputer, given) : given;
    const x = model.terms.flatMap((term) => encode(term, row));
    const offset = offsetOf(model, row), shares = model.baseline && accrued(model.baseline, time);
    const mean = (draw) => family.mean(
      Array.from({ length: width }, (_, k) =>
        offset + sum(x.map((value, column) => value * draw[bases + column * width + k]))),
      draw.slice(0, bases), shares);
    const means = draws.map(mean);
    return means[0].map((_, k) => {
      const values = means.map((one) => one[k]).sort((a, b) => a - b);
      const estimate = sum(values) / values.length, tail = (1 - model.level) / 2;
      if (draws.length > 1) {
        return { estimate, lower: quantile(values, tail), upper: quantile(values, 1 - tail) };
      }
      if (!directions) return { estimate, lower: NaN, upper: NaN };
      const moved = (direction, step) =>
        family.link(mean(draws[0].map((value, i) => value + step * direction[i]))[k]);
      const slopes = directions.map((d) => (moved(d, 1e-4) - moved(d, -1e-4)) / 2e-4);
      const margin = model.critical * Math.sqrt(dot(slopes, slopes) + baselineVariance(model, shares));
      const centre = family.link(estimate);
      return { estimate, lower: family.inverse(centre - margin), upper: family.inverse(centre + margin) };
    });
  }

  return { predict };
})();
