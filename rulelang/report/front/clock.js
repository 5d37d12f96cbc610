// Times, which come as milliseconds by the clock that they were written by.

const SECOND = 1000, MINUTE = 60 * SECOND, HOUR = 60 * MINUTE, DAY = 24 * HOUR, MONTH = 30.44 * DAY;
const TICK_STEPS = [
  ...[1, 10, 100, 500], ...[1, 2, 5, 10, 15, 30].map((n) => n * SECOND),
  ...[1, 2, 5, 10, 15, 30].map((n) => n * MINUTE), ...[1, 2, 3, 6, 12].map((n) => n * HOUR),
  ...[1, 2, 7, 14].map((n) => n * DAY), ...[1, 3, 6, 12, 60, 120, 600].map((n) => n * MONTH),
];

function duration(time) {
  const [size, unit] = [[DAY, "d"], [HOUR, "h"], [MINUTE, "min"]].find(([each]) => time >= 2 * each) ?? [SECOND, "s"];
  return `${+(time / size).toPrecision(4)} ${unit}`;
}

/** `isElapsed` times are plain seconds from some start of their own. */
function timeText(time, isElapsed) {
  if (isElapsed) return `${+(time / SECOND).toFixed(6)} s`;
  return new Date(time).toISOString().replace("T", " ").replace(/(\.000)?Z/, "");
}

/**
 * Round times at least `least` apart: the `number` of the one that a time is after, and its `text`.
 * A time that is well past a round one, as after a pause, is written as it is.
 */
function timeTicks(least, isElapsed) {
  const step = isElapsed ? roundStep(least) : TICK_STEPS.find((each) => each >= least) ?? TICK_STEPS.at(-1);
  const months = !isElapsed && step >= MONTH && Math.round(step / MONTH);
  const count = (date) => 12 * date.getUTCFullYear() + date.getUTCMonth();
  const number = (time) => Math.floor(months ? count(new Date(time)) / months : time / step);
  const text = (time) => {
    const round = months ? Date.UTC(2000, number(time) * months - 24000) : number(time) * step;
    const written = time - round < step / 10 ? round : time, full = timeText(written, isElapsed);
    if (isElapsed) return full;
    if (step >= DAY || !(written % DAY)) return full.slice(0, months && written === round ? (months < 12 ? 7 : 4) : 10);
    return full.slice(11, step < SECOND ? 23 : step < MINUTE || (step < 5 * MINUTE && written % MINUTE) ? 19 : 16);
  };
  return { number, text };
}

/** The least of 1, 2 or 5 times a power of ten that is at least so much. */
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 5, 10].find((each) => each * power >= least);
}
