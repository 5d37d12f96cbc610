// The tracks of one record. Only what is in view is drawn, so length costs nothing.

const INK = "#1c2330", FAINT = "#5d6675", BLUE = "#0072b2", RED = "#d55e00", BAND = "#f4f5f7";
const MONO = '12px ui-monospace, Menlo, Consolas, "DejaVu Sans Mono", monospace';
const SANS = "11px system-ui, sans-serif";
const HEIGHTS = { ruler: 18, text: 18, labels: 20, curve: 58, truth: 15, stretches: 18, chances: 52 };
const HOLDS = {
  "<": (a, b) => a < b, "<=": (a, b) => a <= b, ">": (a, b) => a > b,
  ">=": (a, b) => a >= b, "=": (a, b) => a === b, "!=": (a, b) => a !== b,
};

/** Black or white, whichever reads better on a colour. */
function inkOn(colour) {
  const [r, g, b] = [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
  return 0.3 * r + 0.59 * g + 0.11 * b > 135 ? INK : "#fff";
}

function sized(canvas, width, height) {
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.textBaseline = "middle";
  return pen;
}

class Strip {
  /** `pick(position, lane)` is called on a click or a key. Positions count from 0. */
  constructor(pick) {
    [this.box, this.extent, this.canvas, this.overview] =
      ["strip", "extent", "tracks", "overview"].map((id) => document.getElementById(id));
    this.lanes = [];
    this.box.addEventListener("scroll", () => this.draw());
    addEventListener("resize", () => {
      if (this.box.clientWidth === this.width) return;
      this.lay();
      this.select(this.at, this.lane);
    });
    this.canvas.addEventListener("click", ({ offsetX, offsetY }) => {
      const lane = this.lanes.findLast((each) => each.top <= offsetY);
      const x = offsetX - this.margin;
      pick(x < 0 ? this.at : Math.floor((x + this.box.scrollLeft) / this.cell), lane);
    });
    this.overview.addEventListener("click", ({ offsetX }) =>
      pick(Math.floor((offsetX / this.overview.clientWidth) * this.length)));
    this.box.addEventListener("keydown", (event) => {
      const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      if (!step) return;
      event.preventDefault();
      pick(this.at + step, this.lane);
    });
  }

  show(lanes, length) {
    this.lanes = [{ kind: "ruler", title: "" }, ...lanes];
    this.length = length;
    this.height = 0;
    let widest = 1;
    for (const lane of this.lanes) {
      lane.top = this.height;
      this.height += HEIGHTS[lane.kind];
      for (const text of lane.texts ?? []) widest = Math.max(widest, text.length);
      if (lane.kind !== "curve") continue;
      const all = [...lane.values.filter((v) => v !== null), ...lane.limits.map(([, v]) => v)];
      lane.low = all.reduce((a, b) => Math.min(a, b), all[0] ?? 0);
      lane.high = all.reduce((a, b) => Math.max(a, b), lane.low);
    }
    this.cell = (widest > 2 ? 12 : 7) + 7.3 * Math.min(widest, 10) | 0;
    this.lay();
  }

  lay() {
    this.width = this.box.clientWidth;
    this.margin = this.width < 520 ? 84 : 118;
    this.extent.style.width = `${this.margin + this.length * this.cell}px`;
    Object.assign(this.canvas.style, { width: `${this.width}px`, height: `${this.height}px` });
    Object.assign(this.canvas.dataset, { margin: this.margin, cell: this.cell });
    this.draw();
  }

  select(at, lane) {
    [this.at, this.lane] = [at, lane];
    const x = at * this.cell, room = this.width - this.margin;
    if (x < this.box.scrollLeft || x + this.cell > this.box.scrollLeft + room) {
      this.box.scrollLeft = x - room / 2;
    }
    this.draw();
  }

  draw() {
    const pen = sized(this.canvas, this.width, this.height), left = this.box.scrollLeft;
    const first = Math.floor(left / this.cell);
    const last = Math.min(this.length, Math.ceil((left + this.width - this.margin) / this.cell));
    this.x = (at) => this.margin + at * this.cell - left;
    pen.fillStyle = "#fbf0b8";
    pen.fillRect(this.x(this.at), 0, this.cell, this.height);
    for (const lane of this.lanes) {
      Object.assign(pen, { font: MONO, textAlign: "center", fillStyle: INK });
      this[lane.kind](pen, lane, first, last);
    }
    pen.strokeStyle = INK;
    pen.lineWidth = 1;
    pen.strokeRect(this.x(this.at) - 0.5, HEIGHTS.ruler - 0.5, this.cell + 1, this.height - HEIGHTS.ruler);
    pen.clearRect(0, 0, this.margin - 1, this.height);
    for (const lane of this.lanes) this.caption(pen, lane);
    this.drawOverview(first, last);
  }

  caption(pen, lane) {
    Object.assign(pen, { font: SANS, textAlign: "right", fillStyle: FAINT });
    const right = this.margin - 8;
    if (lane.kind !== "curve") {
      if (lane.subject && lane.subject === this.lane?.subject) Object.assign(pen, { font: `bold ${SANS}`, fillStyle: INK });
      return pen.fillText(lane.title, right, lane.top + HEIGHTS[lane.kind] / 2, right);
    }
    const marks = lane.limits.length ? lane.limits : [["", lane.low], ["", lane.high]];
    let y = Infinity;
    for (const [relation, value] of marks.toSorted((a, b) => a[1] - b[1])) {
      y = Math.min(this.y(lane, value), y - 11);
      if (y > lane.top) pen.fillText(`${relation} ${+value.toPrecision(6)}`, right, y, right);
    }
    Object.assign(pen, { textAlign: "left", fillStyle: "#fff" });
    pen.fillRect(this.margin - 2, lane.top + 4, pen.measureText(lane.title).width + 5, 14);
    pen.fillStyle = FAINT;
    pen.fillText(lane.title, this.margin, lane.top + 11);
  }

  ruler(pen, lane, first, last) {
    Object.assign(pen, { font: SANS, fillStyle: FAINT });
    const every = this.cell > 40 ? 1 : 10;
    for (let at = first; at < last; at++) {
      if (!at || (at + 1) % every === 0) pen.fillText(at + 1, this.x(at + 0.5), 9);
    }
  }

  text(pen, lane, first, last) {
    for (let at = first; at < last; at++) {
      const text = lane.texts[at].length > 10 ? `${lane.texts[at].slice(0, 9)}\u2026` : lane.texts[at];
      pen.fillText(text, this.x(at + 0.5), lane.top + 9, this.cell);
    }
  }

  labels(pen, lane, first, last) {
    for (let at = first; at < last; at++) {
      const found = lane.classAt(at);
      if (!found) continue;
      pen.fillStyle = found.colour;
      pen.fillRect(this.x(at), lane.top + 1, this.cell, 18);
      pen.fillStyle = inkOn(found.colour);
      pen.fillText(found.label, this.x(at + 0.5), lane.top + 10.5, this.cell - 2);
    }
  }

  /** Each run of one name is a bar, with the name where it fits. */
  stretches(pen, lane, first, last) {
    Object.assign(pen, { font: SANS });
    for (let start = first, stop; start < last; start = stop) {
      const name = lane.nameAt(start);
      for (stop = start + 1; stop < last && lane.nameAt(stop) === name;) stop++;
      if (!name) continue;
      const width = (stop - start) * this.cell;
      pen.fillStyle = lane.colourAt ? `${lane.colourAt(start)}66` : "#e6e9ee";
      pen.fillRect(this.x(start) + 1, lane.top + 1, width - 2, 16);
      pen.fillStyle = INK;
      if (pen.measureText(name).width < 1.6 * width) pen.fillText(name, this.x(start) + width / 2, lane.top + 9.5, width - 3);
    }
  }

  /** The classes' probabilities, stacked. */
  chances(pen, lane, first, last) {
    const height = HEIGHTS.chances - 8;
    for (let at = first; at < last; at++) {
      let y = lane.top + 4 + height;
      for (const { values, colour } of lane.series) {
        pen.fillStyle = colour;
        pen.fillRect(this.x(at), (y -= values[at] * height), this.cell, values[at] * height);
      }
    }
  }

  truth(pen, lane, first, last) {
    for (let at = first; at < Math.min(last, lane.truths.length); at++) {
      pen.fillStyle = lane.truths[at] === "1" ? FAINT : BAND;
      pen.fillRect(this.x(at), lane.top + 3, this.cell, 9);
    }
  }

  y(lane, value) {
    return lane.top + HEIGHTS.curve - 5 - ((value - lane.low) / (lane.high - lane.low || 1)) * 32;
  }

  /** A dot marks each position where the number passes one of its thresholds. */
  curve(pen, lane, first, last) {
    const { values, limits } = lane, end = Math.min(last + 1, values.length);
    Object.assign(pen, { strokeStyle: RED, lineWidth: 1 });
    pen.setLineDash([4, 3]);
    pen.beginPath();
    for (const [, limit] of limits) {
      pen.moveTo(this.x(first), this.y(lane, limit));
      pen.lineTo(this.x(last), this.y(lane, limit));
    }
    pen.stroke();
    pen.setLineDash([]);
    Object.assign(pen, { strokeStyle: lane.colour ?? BLUE, fillStyle: BLUE, lineWidth: 1.3 });
    const line = new Path2D(), dots = new Path2D();
    for (let at = Math.max(first - 1, 0); at < end; at++) {
      if (values[at] === null) continue;
      const x = this.x(at + 0.5), y = this.y(lane, values[at]);
      line[values[at - 1] === null ? "moveTo" : "lineTo"](x, y);
      if (!limits.some(([relation, limit]) => HOLDS[relation](values[at], limit))) continue;
      dots.moveTo(x, y);
      dots.arc(x, y, 2.2, 0, 2 * Math.PI);
    }
    pen.stroke(line);
    pen.fill(dots);
  }

  drawOverview(first, last) {
    const width = this.overview.clientWidth, pen = sized(this.overview, width, 20);
    const lanes = this.lanes.filter((lane) => lane.kind === "labels"), height = 14 / lanes.length;
    pen.fillStyle = BAND;
    pen.fillRect(0, 3, width, 14);
    lanes.forEach((lane, row) => {
      for (let x = 0; x < width; x++) {
        pen.fillStyle = lane.classAt(Math.floor((x / width) * this.length))?.colour ?? BAND;
        pen.fillRect(x, 3 + row * height, 1, height - 1);
      }
    });
    pen.strokeStyle = INK;
    const scale = (width - 1) / this.length;
    pen.strokeRect(first * scale + 0.5, 0.5, Math.max((last - first) * scale, 2), 18);
  }
}
