// Reads the calculator's form, and writes each model's prediction. All that it writes is text.
function startCalculator({ inputs, models }) {
  const MOST_NAMED = 4;
  const form = document.getElementById("calculator-form");
  const byId = (id) => document.getElementById(id);
  const fields = new Map(inputs.map((input) => [input.name, input]));
  // A computed term, such as log(crp), and the time have no field, and keep their names.
  const labelOf = (name) => fields.get(name)?.label ?? name;

  function meaningOf(name, level) {
    const { levels, meanings } = fields.get(name);
    return meanings[levels.indexOf(level)] ?? level;
  }

  function element(tag, className, textContent) {
    return Object.assign(document.createElement(tag), { className, textContent });
  }

  function rangeOf(field, { low, high }) {
    return `${typed.written({ ...field, unit: "" }, low, 6)} to ${typed.written(field, high, 6)}`;
  }

  // An answer is {value} or {problem}, as typed.read gives it, and may have a `mark`.
  function read(input, index) {
    const box = byId(`input-${index}`);
    box.disabled = Boolean(byId(`unknown-${index}`)?.checked);
    if (box.disabled) return { value: null };
    if (input.levels) return { value: input.levels[box.value] };
    if (input.limits?.kind === "binary") {
      return { value: input.limits[box.querySelector(":checked")?.value] };
    }
    const answer = typed.read(input, box.value);
    if (answer.value !== null) return answer;
    return input.optional ? { value: null, mark: "read as not known." } : { problem: "it must be known." };
  }

  function checked(input, limits, answer) {
    if (!limits || typeof answer.value !== "number") return answer;
    const verdict = bayesel.verdict(limits, answer.value);
    const value = typed.written(input, answer.value), range = rangeOf(input, limits);
    if (verdict === "refused") {
      const advice = input.optional ? "Check its unit, or tick “not known”." : "Check its unit.";
      return { problem: `${value} is far from the study's values, ${range}. ${advice}` };
    }
    return verdict ? { ...answer, mark: `${value} is outside the study's range, ${range}.` } : answer;
  }

  function readTime(time, index) {
    const answer = typed.read(time, byId(`time-${index}`).value);
    if (answer.problem || answer.value === undefined) return answer;
    if (answer.value !== null && bayesel.verdict(time.limits, answer.value) !== "refused") return answer;
    return { problem: `the time must lie within follow-up, ${rangeOf(time, time.limits)}.` };
  }

  // Shows an answer's problem or mark under its box, with a button for each possible reading.
  function annotate(id, { problem, mark, choices = [] }) {
    const box = byId(id), message = byId(`${id}-message`), text = problem ?? mark ?? "";
    box.setAttribute("aria-invalid", Boolean(problem));
    message.className = problem ? "refused" : "marked";
    message.replaceChildren(element("div", "", text.charAt(0).toUpperCase() + text.slice(1)));
    for (const choice of choices) {
      const button = Object.assign(element("button", "", choice.label), { type: "button" });
      button.addEventListener("click", () => {
        box.value = choice.text;
        box.focus();
        update();
      });
      message.append(button);
    }
  }

  function figure(value, isMean) {
    if (isMean) return String(Number(value.toPrecision(4)));
    if (value < 0.0005) return "under 0.1%";
    return value >= 0.9995 ? "over 99.9%" : `${(100 * value).toFixed(1)}%`;
  }

  function when(time, value) {
    const written = typed.written(time, value);
    return time.unit ? written : `${time.name} = ${written}`;
  }

  function validation(time, value) {
    if (time.validated === null) return element("span", "marked", "Not validated at any time.");
    const at = `Validated at ${when(time, time.validated)}`;
    if (value === time.validated) return element("span", "", `${at}.`);
    return element("span", "marked", `${at}, and not at this time.`);
  }

  function takenAs({ name, levels, pieces, expression, is_shape, log_shift }, values) {
    if (levels) {
      const shares = [Math.max(values.reduce((rest, share) => rest - share, 1), 0), ...values];
      const named = levels.map((level, i) => `${meaningOf(name, level)} ${(100 * shares[i]).toFixed(0)}%`);
      return named.filter((_, i) => shares[i] >= 0.005).join(", ");
    }
    if (is_shape) {
      const value = log_shift === null ? values[0] : Math.max(Math.exp(values[0]) - log_shift, 0);
      return typed.written(fields.get(name), value, 3);
    }
    if (pieces || !values.length) return "typical of such patients";
    return typed.written(expression ? { scale: 1, unit: "" } : fields.get(name), values[0], 3);
  }

  function assumed(model, row) {
    const lines = bayesel.assumptions(model, row).map(({ part, values }) => {
      const flag = part.flags_missing ? " and as not measured" : "";
      return `${labelOf(part.name)}: unknown, and taken as ${takenAs(part, values)}${flag}.`;
    });
    const asLevel = model.parts.filter((part) => part.levels && row.get(part.name) === null && part.gap !== null);
    return [...lines, ...asLevel.map(({ name, levels, gap }) =>
      `${labelOf(name)}: unknown, and taken as ${meaningOf(name, levels[gap])}.`)];
  }

  function predicted(model, row, time) {
    const by = model.time ? ` by ${when(model.time, time)}` : "";
    const figures = bayesel.predict(model, row, time).map(({ estimate, lower, upper }, k) => {
      const [value, low, high] = [estimate, lower, upper].map((x) => figure(x, model.is_mean));
      const limits = Number.isNaN(lower) ? "" : ` (${low} to ${high})`;
      return element("strong", "", `${model.titles[k]}${by}: ${value}${limits}`);
    });
    return model.time ? [...figures, validation(model.time, time), ...outlasted(model, row, time)] : figures;
  }

  function outlasted({ baseline, strata, time: field }, row, time) {
    const own = strata && baseline.strata[strata[1].indexOf(row.get(strata[0]))];
    if (!own?.follow_up || time <= own.follow_up + own.tolerance) return [];
    const end = when(field, own.follow_up);
    return [element("span", "marked", `Follow-up in this ${strata[0]} ended at ${end}, so this risk is too low.`)];
  }

  function stillToFill(names) {
    const more = names.length > MOST_NAMED ? ` and ${names.length - MOST_NAMED} more` : "";
    return `Still to fill in: ${names.slice(0, MOST_NAMED).join(", ")}${more}.`;
  }

  // A model's result, as lines. It waits for its own inputs only, and holds them to its own limits.
  function result(model, given, time) {
    const answers = model.inputs.map((name) => {
      const limits = model.limits.find((one) => one.name === name);
      return { name, ...checked(fields.get(name), limits, given.get(name)) };
    });
    const row = new Map(answers.map(({ name, value }) => [name, value]));
    if (time) answers.push({ name: model.time.name, ...time });
    const refused = answers.filter((one) => one.problem).map((one) => `${labelOf(one.name)}: ${one.problem}`);
    const waiting = answers.filter((one) => one.value === undefined).map((one) => labelOf(one.name));
    const withheld = (className, texts) => [
      element("strong", "", `No prediction of ${model.outcome}.`),
      ...texts.map((text) => element("span", className, text)),
    ];
    if (refused.length) return withheld("refused", refused);
    if (waiting.length) return withheld("", [stillToFill(waiting)]);
    const marked = answers.filter((one) => one.mark && one.value !== null);
    try {
      return [
        ...predicted(model, row, time?.value),
        ...marked.map(({ name, mark }) => element("span", "marked", `${labelOf(name)}: ${mark}`)),
        ...assumed(model, row).map((text) => element("span", "", text)),
      ];
    } catch (error) {
      if (error instanceof RangeError) return withheld("refused", [error.message]);
      throw error;
    }
  }

  function update() {
    const given = new Map(inputs.map((input, index) => [input.name, read(input, index)]));
    inputs.forEach((input, index) =>
      annotate(`input-${index}`, checked(input, input.limits, given.get(input.name))));
    models.forEach((model, index) => {
      const time = model.time && readTime(model.time, index);
      if (time) annotate(`time-${index}`, time);
      const lines = result(model, given, time);
      byId(`result-${index}`).replaceChildren(...lines.flatMap((line) => [line, "\n"]).slice(0, -1));
    });
  }

  // The result stays at the foot of the screen, where it must not cover the box being typed in.
  function uncover({ target }) {
    const panel = byId("calculator-results"), field = target.closest(".field");
    if (!field || !target.matches("[type=text], :focus-visible")) return;
    const covered = field.getBoundingClientRect().bottom - panel.getBoundingClientRect().top;
    if (covered > 0) scrollBy(0, covered);
  }

  inputs.forEach((input, index) => {
    if (input.limits && input.limits.kind !== "binary") {
      byId(`input-${index}-hint`).textContent = `Study range: ${rangeOf(input, input.limits)}`;
    }
  });
  models.forEach(({ time }, index) => {
    if (time) byId(`time-${index}-hint`).textContent = `Follow-up: ${rangeOf(time, time.limits)}`;
  });
  form.addEventListener("input", update);
  form.addEventListener("input", uncover);
  form.addEventListener("focusin", uncover);
  form.addEventListener("submit", (event) => event.preventDefault());
  update();
}
