// How each kind of lane is drawn. A painter gets a pen, its lane, and the scene: the pieces of
// tiles that are in view, `x(position)`, the `scale` in pixels a position, and the edges.

const INK = "#1c2330", FAINT = "#5d6675", BAND = "#f0f3f7", GRID = "#e6e9ee", MARKED = "#fbf0b8";
const BLUE = "#0072b2", RED = "#d55e00", GREEN = "#009e73";
const MONO = '12px ui-monospace, Menlo, Consolas, "DejaVu Sans Mono", monospace';
const SANS = "11px system-ui, sans-serif";
const LETTER = 7.3;
const HOLDS = {
  "<": (a, b) => a < b, "<=": (a, b) => a <= b, ">": (a, b) => a > b,
  ">=": (a, b) => a >= b, "=": (a, b) => a === b, "!=": (a, b) => a !== b,
};
const codeAt = (codes, index) => codes.charCodeAt(index) - 48;
const short = (value) => `${+value.toPrecision(Math.abs(value) < 1e5 ? 5 : 9)}`;

/** Black or white, whichever reads better on a colour. */
function inkOn(colour) {
  const [r, g, b] = [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
  return 0.3 * r + 0.59 * g + 0.11 * b > 135 ? INK : "#fff";
}

/** Calls `visit(tile, index, position, size)` for each bin in view. */
function eachBin({ pieces }, visit) {
  for (const { tile, start, size, from, to } of pieces) {
    if (!tile) continue;
    for (let index = Math.floor((from - start) / size); start + index * size < to; index++) {
      const at = start + index * size, first = Math.max(at, from);
      visit(tile, index, first, Math.min(at + size, to) - first);
    }
  }
}

/** The runs in view of one value that is not undefined, each as `[value, from, to]`. */
function runsOf(scene, valueAt) {
  const runs = [];
  eachBin(scene, (tile, index, at, size) => {
    const value = valueAt(tile, index), last = runs.at(-1);
    if (last && last[0] === value && last[2] === at) last[2] += size;
    else if (value !== undefined) runs.push([value, at, at + size]);
  });
  return runs;
}

/** A bar that is never too thin to see. */
function bar(pen, { x }, from, to, top, height, colour) {
  const left = Math.round(x(from));
  pen.fillStyle = colour;
  pen.fillRect(left, top, Math.max(Math.round(x(to)) - left, 1), height);
}

/** Text in the middle of what can be seen of a stretch, if it fits there. */
function writeIn(pen, { x, left, right }, from, to, y, text, colour) {
  const start = Math.max(x(from), left), stop = Math.min(x(to), right);
  if (stop - start < 7 || pen.measureText(text).width > stop - start - 1) return;
  pen.fillStyle = colour;
  pen.fillText(text, (start + stop) / 2, y);
}

function remark(pen, x, y, text) {
  Object.assign(pen, { font: `italic ${SANS}`, fillStyle: "#858d9a", textAlign: "left" });
  pen.fillText(text, x + 4, y);
}

/** Ticks along the foot of a lane. A label that would touch the last one is left out. */
function axis(pen, lane, scene, ticks) {
  let free = scene.left;
  Object.assign(pen, { font: SANS, fillStyle: FAINT });
  for (const [x, text] of ticks) {
    const half = pen.measureText(text).width / 2, middle = clamp(x, scene.left + half, scene.right - half);
    if (middle - half < free || x < scene.left || x > scene.right) continue;
    pen.fillRect(Math.round(x), lane.height - 4, 1, 4);
    pen.fillText(text, middle, lane.height - 11);
    free = middle + half + 10;
  }
}

const PAINTERS = {
  ruler(pen, lane, scene) {
    const step = Math.max(1, roundStep((scene.to > 1e5 ? 100 : 60) / scene.scale)), ticks = [];
    for (let at = Math.floor(scene.from / step) * step; at <= scene.to; at += step) {
      ticks.push([scene.x(Math.max(at, 1) - 0.5), inFull(Math.max(at, 1))]);
    }
    axis(pen, lane, scene, ticks);
  },

  /** Rows are evenly spaced. A tick stands at the first row from a round time on. */
  clock(pen, lane, scene) {
    const rows = [];
    eachBin(scene, (tile, index, at) => rows.push([scene.x(at + 0.5), tile.times[index]]));
    if (!rows.length) return;
    const [[start, first], [stop, last]] = [rows[0], rows.at(-1)];
    const { number, text } = timeTicks(Math.max(1, ((last - first) * 85) / Math.max(stop - start, 85)), lane.isElapsed);
    const ticks = rows.filter(([, time], n) => number(time) !== number(n ? rows[n - 1][1] : time - 1));
    axis(pen, lane, scene, ticks.map(([x, time]) => [x, text(time)]));
    lane.caption = lane.isElapsed ? lane.title : timeText(first).slice(0, 10);
  },

  symbols(pen, lane, scene) {
    if (scene.scale < LETTER) return remark(pen, scene.left, lane.height / 2, "zoom in to read");
    eachBin(scene, (tile, index, at) => {
      const text = lane.nameAt(tile, index) ?? "", room = Math.floor(scene.scale / LETTER);
      const cut = text.length > room ? `${text.slice(0, Math.max(room - 1, 1))}${room > 1 ? "\u2026" : ""}` : text;
      pen.fillText(cut, scene.x(at + 0.5), lane.height / 2 + 1);
    });
  },

  /** In bins, a bar's height is the share of the commonest class but the quiet one. */
  labels(pen, lane, scene) {
    const { classes, quiet, whole } = lane, height = lane.height - 2;
    const runs = runsOf(scene, (tile, index) => {
      const [codes, shares] = lane.read(tile), code = codeAt(codes, index);
      return code < 0 ? undefined : code + 256 * (shares && code !== quiet ? codeAt(shares, index) : whole);
    });
    for (const [, from, to] of runs) bar(pen, scene, from, to, 1, height, classes[quiet]?.colour ?? BAND);
    for (const [value, from, to] of runs) {
      const { colour, label, name } = classes[value % 256], tall = (height * (0.7 * whole + (value >> 8))) / (1.7 * whole);
      if (value % 256 !== quiet) bar(pen, scene, from, to, 1 + height - tall, tall, colour);
      if (value >> 8 < whole) continue;
      if (lane.isLettered && scene.scale >= LETTER * label.length + 2) {
        pen.font = MONO;
        for (let at = from; at < to; at++) writeIn(pen, scene, at, at + 1, lane.height / 2 + 1, label, inkOn(colour));
      } else if (value % 256 !== quiet || runs.length < 8) {
        pen.font = SANS;
        if (scene.x(to) - scene.x(from) > 8 * name.length) writeIn(pen, scene, from, to, lane.height / 2 + 0.5, name, inkOn(colour));
      }
    }
  },

  /** Truths. Each of `marks` has a colour, and a sign for where there is room. */
  marks(pen, lane, scene) {
    const height = lane.height - 5;
    for (const [, from, to] of runsOf(scene, () => true)) bar(pen, scene, from, to, 2, height, BAND);
    pen.font = "9px system-ui, sans-serif";
    for (const { read, colour, sign } of lane.marks) {
      for (const [share, from, to] of runsOf(scene, (tile, index) => codeAt(read(tile), index) || undefined)) {
        const tall = 6 + ((height - 6) * share) / lane.whole;
        bar(pen, scene, from, to, 2 + height - tall, tall, colour);
        for (let at = from; sign && scene.scale > 9 && at < to; at++) writeIn(pen, scene, at, at + 1, 2.5 + height / 2, sign, "#fff");
      }
    }
  },

  /** Features: with two strands, an arrow in a row for each; else in a second row where they overlap. */
  spans(pen, lane, scene) {
    const spans = new Map(scene.pieces.flatMap(({ tile }) => (tile ? lane.read(tile) : [])).map((each) => [`${each}`, each]));
    const height = (lane.height - 6) / 2;
    let free = -Infinity;
    Object.assign(pen, { font: SANS, strokeStyle: "#fff", lineWidth: 1 });
    lane.boxes = [];
    // Those that are wrong are drawn last, so that none is hidden.
    for (const span of [...spans.values()].sort((a, b) => lane.hasStrands && (a[3] === 2) - (b[3] === 2))) {
      const [from, to, , verdict, isOther] = span, left = scene.x(from), right = Math.max(scene.x(to), left + 1);
      const row = lane.hasStrands ? isOther : +(from < free), top = 2 + row * (height + 2), middle = top + height / 2;
      if (!row) free = to;
      if (right < scene.left || left > scene.right) continue;
      const tip = lane.hasStrands ? Math.min(6, (right - left) / 2) : 0, colour = lane.colours[verdict];
      const [tail, neck, head] = isOther ? [right, left + tip, left] : [left, right - tip, right];
      const shape = new Path2D(`M${tail} ${top}H${neck}L${head} ${middle}L${neck} ${top + height}H${tail}Z`);
      pen.fillStyle = colour;
      pen.fill(shape);
      if (right - left > 5) pen.stroke(shape);
      const text = verdict === 2 ? lane.mistake : lane.nameOf(span) === lane.plainName ? "" : lane.nameOf(span);
      if (right - left > 7 * text.length + 8) writeIn(pen, scene, from, to, middle + 0.5, text, inkOn(colour));
      lane.boxes.push({ span, left: left - 1, right: right + 1, top: top - 1, bottom: top + height + 1 });
    }
  },

  /** A grammar's phrases or parts, or the states of a log. */
  stretches(pen, lane, scene) {
    if (lane.needsDetail && (scene.scale < 0.5 || scene.pieces.every(({ size }) => size > 1))) return remark(pen, scene.left, lane.height / 2, "zoom in to see");
    pen.font = SANS;
    for (const [name, from, to] of runsOf(scene, lane.nameAt)) {
      const gap = scene.x(to) - scene.x(from) > 4 ? 1 / scene.scale : 0;
      bar(pen, scene, from, to - gap, 1, lane.height - 2, lane.colourOf(name));
      writeIn(pen, scene, from, to, lane.height / 2 + 0.5, name, INK);
    }
  },

  /** The classes' probabilities, stacked, with the quiet class on top. */
  chances(pen, lane, scene) {
    const height = lane.height - 6, order = [...lane.classes.keys()].slice(0, -1).sort((a, b) => (a === lane.quiet) - (b === lane.quiet));
    eachBin(scene, (tile, index, at, size) => {
      let y = 3 + height;
      for (const code of order) {
        const tall = Math.min((codeAt(tile.chances[code], index) / 100) * height, y - 3);
        if (tall) bar(pen, scene, at, at + size, (y -= tall), tall, lane.classes[code].colour);
      }
    });
  },

  /** A number against its thresholds, scaled to what is in view. Where it passes one, that side is shaded. */
  curve(pen, lane, scene) {
    const series = [lane.read, lane.readBound].filter(Boolean).map((read) => {
      const points = [];
      eachBin(scene, (tile, index, at, size) => {
        const [least, greatest = least] = read(tile);
        points.push({ at, size, low: least[index], high: greatest[index] });
      });
      return points;
    });
    let low = Math.min(...lane.limits.map(([, limit]) => limit)), high = Math.max(...lane.limits.map(([, limit]) => limit));
    for (const point of series.flat()) {
      if (point.low !== null) [low, high] = [Math.min(low, point.low), Math.max(high, point.high)];
    }
    const top = 19, bottom = lane.height - 6;
    const y = (value) => (high > low ? bottom - ((value - low) / (high - low)) * (bottom - top) : (top + bottom) / 2);
    pen.fillStyle = GRID;
    for (const level of [top, bottom]) pen.fillRect(scene.left, level, scene.x(scene.to) - scene.left, 1);
    const shade = new Path2D();
    series[0].forEach((point, index) => {
      const bound = series[1]?.[index];
      const limits = bound ? (bound.low === null ? [] : [[lane.relation, (bound.low + bound.high) / 2]]) : lane.limits;
      for (const [relation, limit] of point.low === null ? [] : limits) {
        if (!HOLDS[relation](point.low, limit) && !HOLDS[relation](point.high, limit)) continue;
        const [upper, lower] = [relation[0] === "<" ? y(limit) : top, relation[0] === ">" ? y(limit) : bottom];
        shade.rect(scene.x(point.at), upper, Math.max(point.size * scene.scale, 1), lower - upper);
      }
    });
    pen.fillStyle = `${BLUE}2b`;
    pen.fill(shade);
    Object.assign(pen, { strokeStyle: RED, lineWidth: 1 });
    pen.setLineDash([4, 3]);
    for (const [, limit] of lane.limits) pen.stroke(new Path2D(`M${scene.left} ${y(limit)}H${scene.x(scene.to)}`));
    if (series[1]) pen.stroke(lineThrough(series[1], scene, y));
    pen.setLineDash([]);
    Object.assign(pen, { strokeStyle: lane.colour, lineWidth: scene.scale < 2 ? 1 : 1.4, lineJoin: "round", lineCap: "round" });
    pen.stroke(lineThrough(series[0], scene, y));
    // Thresholds' labels are moved apart. Those of the range give way to them.
    let free = -Infinity;
    lane.levels = lane.limits.toSorted((a, b) => b[1] - a[1])
      .map(([relation, limit]) => [`${relation} ${short(limit)}`, (free = Math.max(y(limit), free + 11)), RED]);
    for (const end of low <= high ? [high, low] : []) {
      if (lane.levels.every(([, other]) => Math.abs(other - y(end)) >= 11)) lane.levels.push([short(end), y(end), FAINT]);
    }
  },
};

/** A missing number breaks the line, and one that stands alone is a dot. */
function lineThrough(points, scene, y) {
  const line = new Path2D();
  points.forEach(({ at, size, low, high }, index) => {
    if (low === null) return;
    const x = scene.x(at + size / 2);
    if (!index || points[index - 1].low === null) line.moveTo(x - 0.5, y(low));
    line.lineTo(x, y(low));
    if (high !== low) line.lineTo(x, y(high));
  });
  return line;
}
