// Reads the calculator's form, and writes each model's prediction as text.
function startCalculator({ inputs, models }) {
  const form = document.getElementById("calculator-form");
  const byId = (id) => document.getElementById(id);

  // Undefined until the user has answered, and null if the answer is "not known".
  function read({ levels }, index) {
    const field = byId(`input-${index}`), unknown = byId(`unknown-${index}`);
    field.disabled = Boolean(unknown?.checked);
    if (field.disabled) return null;
    if (field.value === "") return undefined;
    return levels ? levels[field.value] : field.valueAsNumber;
  }

  function written(value, kind) {
    if (kind === "continuous" || kind === "count") return String(Number(value.toPrecision(4)));
    if (value < 0.0005) return "under 0.1%";
    return value >= 0.9995 ? "over 99.9%" : `${(100 * value).toFixed(1)}%`;
  }

  function name({ kind, labels }, index) {
    if (kind === "binary") return `Probability of ${labels[1]}`;
    return { continuous: "Mean", count: "Expected count", survival: "Risk" }[kind]
      ?? `Probability of ${labels[index]}`;
  }

  function lines(model, row, time) {
    const waiting = inputs.map((input) => input.name).filter((key) => row.get(key) === undefined);
    if (waiting.length) return [`Still to fill in: ${waiting.join(", ")}.`];
    try {
      return bayesel.predict(model, row, time).map(({ estimate, lower, upper }, index) => {
        const [value, low, high] = [estimate, lower, upper].map((x) => written(x, model.kind));
        return `${name(model, index)}: ${value}${Number.isNaN(lower) ? "" : ` (${low} to ${high})`}`;
      });
    } catch (error) {
      if (error instanceof RangeError) return [error.message];
      throw error;
    }
  }

  function update() {
    const row = new Map(inputs.map((input, index) => [input.name, read(input, index)]));
    models.forEach((model, index) => {
      const time = byId(`time-${index}`)?.valueAsNumber;
      byId(`result-${index}`).textContent = lines(model, row, time).join("\n");
    });
  }

  form.addEventListener("input", update);
  form.addEventListener("submit", (event) => event.preventDefault());
  update();
}
