// Judging an answer in the backward quiz.

const FUNCTIONS = { exp: Math.exp, log: Math.log, ln: Math.log, sqrt: Math.sqrt };
for (const name of ["sin", "cos", "tanh", "abs"]) FUNCTIONS[name] = Math[name];
const CONSTANTS = { pi: Math.PI, e: Math.E, inf: Infinity, infinity: Infinity, nan: NaN };

/** The value of arithmetic such as "-(3 - 1) / 2", or undefined if it is none. */
function evaluate(text) {
  const tokens = text.match(/(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|[a-z]+|\S/g) ?? [];
  let failed = false;
  const take = (...wanted) => wanted.includes(tokens[0]) && tokens.shift();
  function sum() {
    let [value, sign] = [product()];
    while ((sign = take("+", "-"))) value += (sign === "+" ? 1 : -1) * product();
    return value;
  }
  function product() {
    let [value, sign] = [signed()];
    while ((sign = take("*", "/"))) value = sign === "*" ? value * signed() : value / signed();
    return value;
  }
  function signed() {
    const sign = take("+", "-");
    if (sign) return (sign === "+" ? 1 : -1) * signed();
    const base = atom();
    return take("^") ? base ** signed() : base;
  }
  function atom() {
    const token = tokens.shift() ?? "";
    if (/^\.?\d/.test(token)) return Number(token);
    if (Object.hasOwn(CONSTANTS, token)) return CONSTANTS[token];
    if (Object.hasOwn(FUNCTIONS, token)) return FUNCTIONS[token](atom());
    const value = token === "(" ? sum() : NaN;
    failed ||= token !== "(" || !take(")");
    return value;
  }
  const value = sum();
  return failed || tokens.length ? undefined : value;
}

/** Within 1%, or rounded to two digits or more. `noise` is what float32 makes of a zero. */
function isNear(given, answer, noise) {
  if (!Number.isFinite(answer)) return Object.is(given, answer);
  if (given === 0) return Math.abs(answer) <= noise;
  return (
    Math.abs(given - answer) <= 0.01 * Math.abs(answer) || given === Number(answer.toPrecision(2))
  );
}

/** The ways to read a guess as a list of numbers: "1 -2" is one number, or two. */
function readings(text) {
  const bare = text.replace(/[[\]]/g, " ").trim();
  const lists = [bare, bare.replace(/[()]/g, " ").trim()].flatMap((each) => [
    each.split(/[,;]/).filter((item) => item.trim()),
    each.split(/[\s,;]+/),
  ]);
  lists.push([bare.replace(",", ".")]); // a decimal comma
  return lists.map((list) => list.map(evaluate)).filter((list) => !list.includes(undefined));
}

/**
 * `answers` has the numbers of each right answer, row by row; a single one stands for all.
 * The shape of an array counts too, if it is written as one or is all that can be asked.
 */
export function isRight(guess, { answers, noise, formula, value }) {
  const tidy = (words) =>
    words.toLowerCase().replace(/[−–]/g, "-").replace(/\*\*/g, "^").replace(/[·⋅×]/g, "*").trim();
  const text = tidy(guess).replace(/^(np\.|nd\.)?array/, "");
  if (text.replace(/\s/g, "") === tidy(formula).replace(/\s/g, "")) return true;
  const isShape = /^\(?[\d\s,*x]+\)?$/.test(text) && (!answers.length || /[(*x]/.test(text));
  if (value.shape && isShape && String(text.match(/\d+/g)) === String(value.shape)) return true;
  const size = (value.shape ?? []).reduce((count, each) => count * each, 1);
  return readings(text).some(
    (given) =>
      (given.length === 1 || given.length === size) &&
      answers.some((answer) =>
        Array.from({ length: Math.max(given.length, answer.length) }).every((_, i) =>
          isNear(given[i % given.length], Number(answer[i % answer.length]), noise),
        ),
      ),
  );
}
