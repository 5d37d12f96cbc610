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

/** Round times at least `least` apart: which one a time is after, and how each is written. */
function timeTicks(least, isElapsed) {
  if (isElapsed) {
    const step = roundStep(least);
    return { number: (time) => Math.floor(time / step), text: (n) => timeText(n * step, true) };
  }
  const step = TICK_STEPS.find((each) => each >= least) ?? TICK_STEPS.at(-1);
  if (step >= MONTH) {
    const months = Math.round(step / MONTH), count = (date) => 12 * date.getUTCFullYear() + date.getUTCMonth();
    return {
      number: (time) => Math.floor(count(new Date(time)) / months),
      text: (n) => timeText(Date.UTC(2000, n * months - 24000)).slice(0, months < 12 ? 7 : 4),
    };
  }
  const text = (n) => {
    const [date, clock] = timeText(n * step).split(" ");
    return (n * step) % DAY ? clock.slice(0, step < SECOND ? 12 : step < MINUTE ? 8 : 5) : date;
  };
  return { number: (time) => Math.floor(time / step), text };
}

/** The least of 1, 2 or 5 times a power of ten that is at least so much. */
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 5, 10].find((each) => each * power >= least);
}
