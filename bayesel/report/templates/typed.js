// What a user typed in a box, as the number that the model takes. It never guesses.
// A field has its column's notation (unit, scale, decimal, thousands, missing) and its limits.
const typed = (() => {
  const UNKNOWN = ["?", "na", "n/a", "nan", "null", "missing", "unknown", "not known", "not done"];
  const PARTS = /^([-+]?)([.,]?\d(?:[\d.,']| (?=\d{3}))*)(e[-+]?\d+)? ?(.*)$/i;
  const WITH_POINT = /^(\d*|[1-9]\d{0,2}([,' ]\d{3})+|[1-9]\d?(,\d\d)+,\d{3})(\.\d*)?$/;
  const WITH_COMMA = /^(\d*|[1-9]\d{0,2}([.' ]\d{3})+)(,\d*)?$/;
  const UNIT = /^(\/?[\p{L}\p{Sc}%°]|×? ?10[\^*]\d+ ?\/)/u;
  const SAME_UNIT = new Map(Object.entries({
    sec: "s", second: "s", minute: "min", min: "min", hr: "h", hour: "h", day: "d", wk: "week",
    week: "week", mo: "month", month: "month", yr: "y", year: "y", lb: "lb", iu: "u",
    usd: "$", eur: "€", gbp: "£",
  }));

  // As data/units.py has it.
  function unitKey(unit) {
    const text = unit.normalize("NFKC").toLowerCase().replace(/[ ^*]|^[x×]/g, "");
    const parts = text.replace(/μ|\bmc/g, "u").split("/");
    return parts.map((part) => SAME_UNIT.get(part.replace(/s$/, "")) ?? part).join("/");
  }

  function tidy(text) {
    return text
      .replace(/(\d)([²³¹⁰⁴-⁹])/g, "$1^$2") // 10³ must not fold to 103
      .normalize("NFKC").replace(/[\u2212\u2013]/g, "-").replace(/\u2019/g, "'")
      .replace(/\s+/g, " ").trim().replace(/^([$€£¥₹]) ?(.+)$/, "$2 $1");
  }

  // The number if its decimal mark is a `point`, and if it is a `comma`. NaN if it cannot be.
  function numeral(text) {
    const [, sign, digits = "", power = "", unit = ""] = PARTS.exec(text) ?? [];
    const value = (style, grouping) => (digits && style.test(digits)
      ? Number(sign + digits.replace(grouping, "").replace(",", ".") + power) : NaN);
    return { point: value(WITH_POINT, /[,' ]/g), comma: value(WITH_COMMA, /[.' ]/g), unit };
  }

  // Without the last digits, in which 70 * 0.01 exceeds 0.7.
  const exact = (value) => Number(value.toPrecision(15));
  const held = ({ scale }, value) => (scale === 1 ? value : exact(value * scale));
  const withUnit = (text, unit) => (unit && unit !== "%" ? `${text} ${unit}` : `${text}${unit}`);

  function isUsual(field, value) {
    const number = held(field, value);
    return Boolean(field.limits) && field.limits.low <= number && number <= field.limits.high;
  }

  // The numbers that the user may have meant.
  function readings(field, { point, comma }) {
    if (Number.isNaN(point)) return [comma];
    if (Math.abs(comma) < Math.abs(point)) return [comma, point];
    const isUnusual = !isUsual(field, point);
    if (Math.abs(point) < Math.abs(comma)) {
      const mayGroup = field.decimal === "," || field.thousands === ".";
      if (mayGroup || (isUnusual && isUsual(field, comma))) return [point, comma];
    }
    return [point];
  }

  // A percentage may have been typed as a share.
  function mayBeShare(field, value) {
    const isPercent = field.unit === "%" && value < 1;
    return isPercent && !isUsual(field, value) && isUsual(field, exact(100 * value));
  }

  function question(field, values) {
    const choices = values.map((value) => ({
      label: withUnit(value, field.unit),
      // A fourth decimal shows that the point in 1.234 does not mark thousands.
      text: withUnit(String(value).replace(/\.\d{3}$/, "$&0"), field.unit),
    }));
    return { problem: `do you mean ${choices.map((one) => one.label).join(" or ")}?`, choices };
  }

  // {value}, which is undefined for an empty box and null for an unknown, or else {problem}.
  function read(field, given) {
    const text = tidy(given), codes = field.missing.map(tidy);
    if (!text) return { value: undefined };
    if ([...UNKNOWN, ...codes].some((word) => word.toLowerCase() === text.toLowerCase())) {
      return { value: null };
    }
    const number = numeral(text), values = readings(field, number), { unit } = number;
    if (!values.every(Number.isFinite) || (unit && !UNIT.test(unit))) {
      return { problem: `“${text}” is not a number.` };
    }
    if (unit && unitKey(unit) !== unitKey(field.unit)) {
      return {
        problem: field.unit
          ? `this is in ${unit}, but the study used ${field.unit}. Convert it.`
          : `the study stated no unit, so give the number without “${unit}”, in the study's unit.`,
      };
    }
    if (values.length > 1) return question(field, values);
    const [value] = values;
    const isCode = (code) => !code.unit && readings(field, code)[0] === value;
    if (codes.map(numeral).some(isCode)) return { value: null };
    if (!unit && mayBeShare(field, value)) return question(field, [value, exact(100 * value)]);
    return { value: held(field, value) };
  }

  // A model's number as the user would type it.
  function written({ scale, unit }, value, digits = 10) {
    return withUnit(Number((value / scale).toPrecision(digits)), unit);
  }

  return { read, written, unitKey };
})();
