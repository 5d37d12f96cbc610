// The tracks of one record, with a canvas for each lane. Only what is in view is drawn.

const CELL = 13, WIDEST_CELL = 40, SNAP = 3;
const FIRST_STRETCH = 20000;

function penFor(canvas, height) {
  const width = canvas.clientWidth;
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  return Object.assign(pen, { textBaseline: "middle", textAlign: "center", font: MONO, fillStyle: INK });
}

/** As much of a text as fits. */
function fitted(pen, text, room) {
  if (pen.measureText(text).width <= room) return text;
  return `${text.slice(0, firstWhere(text.length, (n) => pen.measureText(`${text.slice(0, n + 1)}\u2026`).width > room))}\u2026`;
}

class Strip {
  /** `moved` is called when another stretch comes into view. */
  constructor(moved) {
    Object.assign(this, { moved, box: byId("strip"), lanes: [], first: 0, scale: CELL, length: 0 });
    new ResizeObserver(() => this.box.clientWidth !== this.width && this.resize()).observe(byId("tracks"));
  }

  measure() {
    this.width = this.box.clientWidth;
    this.left = this.width < 520 ? 76 : 108;
    this.room = Math.max(this.width - this.left - 2, 50);
  }

  resize() {
    const wasWhole = this.isWhole && this.scale < CELL;
    this.measure();
    if (!this.tiling) return;
    this.look(this.first, wasWhole ? 0 : this.scale);
    this.reveal(this.at, this.at + 1);
  }

  /** Canvases are kept where their lanes are, so that a new version replaces the old with no flash. */
  show(overview, lanes, tiling, widest) {
    const old = new Map(this.lanes.map((lane) => [lane.key, lane]));
    Object.assign(this, { overview, lanes, tiling, length: tiling.length, cell: clamp(Math.floor(LETTER * widest + 6), CELL, 180) });
    lanes.forEach((lane, index) => {
      lane.key = `${index} ${lane.title}`;
      lane.canvas = old.get(lane.key)?.canvas ?? make("canvas", { ariaLabel: lane.title });
      lane.canvas.style.height = `${lane.height}px`;
    });
    for (const [id, isPinned] of [["pinned", true], ["scrolled", undefined]]) {
      const canvases = lanes.filter((lane) => lane.isPinned === isPinned).map(({ canvas }) => canvas), box = byId(id);
      if (canvases.length !== box.children.length || canvases.some((each, n) => each !== box.children[n])) box.replaceChildren(...canvases);
    }
    this.measure();
  }

  get isWhole() {
    return this.length * this.scale <= this.room + 0.5;
  }

  get shown() {
    return [Math.max(Math.floor(this.first), 0), Math.min(this.length, Math.ceil(this.first + this.room / this.scale - 1e-6))];
  }

  /** A log opens whole, a genome with some of its features, and a sequence with its letters. */
  lookAsUsual() {
    const { domain, spans } = this.overview, isGenome = spans?.noun === "feature" && this.length > FIRST_STRETCH / 10;
    this.look(0, domain === "log" ? this.room / this.length : isGenome ? this.room / FIRST_STRETCH : this.cell);
  }

  lookAt(from, to) {
    this.look(from, this.room / (to - from));
  }

  look(first, scale) {
    const most = Math.max(WIDEST_CELL, this.cell);
    this.scale = clamp(scale, Math.min(this.room / this.length, this.overview.domain === "log" ? most : this.cell), most);
    this.first = clamp(first, 0, Math.max(this.length - this.room / this.scale, 0));
    this.draw();
    this.moved();
  }

  /** Zooms round a position, which stays where it is if it is in view. */
  zoom(factor, at = this.at + 0.5) {
    const offset = (at - this.first) * this.scale, x = offset < 0 || offset > this.room ? this.room / 2 : offset;
    this.look(this.first, this.scale * factor);
    this.look(at - x / this.scale, this.scale);
  }

  /** Brings a stretch into view. With `frames`, it also zooms until that is easy to see. */
  reveal(from, to, frames) {
    const wide = (to - from) * this.scale;
    let scale = this.scale;
    if (frames && (wide < 6 || (wide > this.room && this.scale < LETTER))) scale = Math.min(this.room / (4 * (to - from)), this.overview.domain === "log" ? 6 : this.cell);
    const isInView = from >= this.first - 1e-6 && to <= this.first + this.room / scale + 1e-6;
    if (scale === this.scale && isInView) return this.draw();
    this.look(from - Math.max((this.room / scale - (to - from)) / 2, 4), scale);
  }

  select(at, subject, visited) {
    Object.assign(this, { at, subject, visited });
    this.draw();
  }

  x(at) {
    return this.left + (at - this.first) * this.scale;
  }

  positionAt(x) {
    return this.first + (x - this.left) / this.scale;
  }

  draw() {
    delete this.box.dataset.drawn;
    this.frame ??= requestAnimationFrame(() => {
      this.frame = null;
      if (this.tiling && this.width) this.paint();
    });
  }

  paint() {
    const [from, to] = this.shown, { left, scale, tiling } = this, right = left + this.room, scenes = {};
    const view = [tiling.record, this.first, scale, this.width].join();
    for (const lane of this.lanes) {
      const scene = scenes[lane.part] ??= {
        pieces: tiling.pieces(lane.part, from, to, 1 / scale), x: (at) => this.x(at), scale, left, right, from, to,
      };
      lane.scene = scene;
      if (lane.canvas.view === view && scene.pieces.some(({ isAwaited }) => isAwaited)) continue;
      lane.canvas.view = view;
      this.paintLane(lane, scene, scenes.labels);
    }
    this.paintWhole(from, to);
    const drawn = Object.keys(scenes).filter((part) => !scenes[part].pieces.some(({ isAwaited }) => isAwaited));
    Object.assign(this.box.dataset, { left, scale, first: this.first, drawn: drawn.join(" ") });
  }

  paintLane(lane, scene, ofLabels) {
    const pen = penFor(lane.canvas, lane.height), { left, right } = scene;
    pen.save();
    pen.clip(new Path2D(`M${left - 1} 0H${right + 1}V${lane.height}H${left - 1}Z`));
    if (this.visited) bar(pen, scene, ...this.visited, 0, lane.height, MARKED);
    pen.fillStyle = INK;
    if (lane.kind === "ruler" || scene.pieces.some(({ tile }) => tile)) PAINTERS[lane.kind](pen, lane, scene);
    pen.setLineDash([2, 2]);
    pen.strokeStyle = "#858d9a";
    pen.lineWidth = 1;
    for (const [at] of lane.kind === "clock" ? [] : ofLabels.pieces.flatMap(({ tile }) => tile?.pauses ?? [])) {
      pen.stroke(new Path2D(`M${Math.round(this.x(at)) + 0.5} 0V${lane.height}`));
    }
    pen.setLineDash([]);
    this.paintAbsence(pen, lane, scene);
    pen.fillStyle = INK;
    const edges = this.scale < 5 ? [this.x(this.at + 0.5)] : [this.x(this.at) - 1, this.x(this.at + 1)];
    if (lane !== this.lanes[0]) for (const x of edges) pen.fillRect(Math.round(x), 0, 1, lane.height);
    pen.restore();
    this.paintCaption(pen, lane);
  }

  /** Says, at the place itself, what is not there. */
  paintAbsence(pen, lane, scene) {
    const lacking = scene.pieces.filter(({ tile, isAbsent }) => isAbsent || !tile), [piece] = lacking;
    lane.canvas.ariaDescription = null;
    if (!piece || lane.kind === "ruler" || (lane.kind === "symbols" && this.scale < LETTER)) return;
    if (piece.tile && !["curve", "chances", "symbols"].includes(lane.kind)) return;
    const why = piece.isAbsent ? this.tiling.supply.whyAbsent() : "working it out";
    const text = piece.tile && lane.kind !== "symbols" ? `in bins of ${inFull(piece.size)}: the rest was ${why}` : why;
    const x = Math.max(this.x(piece.from), this.left);
    pen.font = `italic ${SANS}`;
    pen.fillStyle = "#ffffffdd";
    pen.fillRect(x, lane.height / 2 - 6, pen.measureText(text).width + 8, 12);
    remark(pen, x, lane.height / 2, text);
    lane.canvas.ariaDescription = text;
  }

  paintCaption(pen, lane) {
    const isChosen = lane.subject && lane.subject === this.subject && lane.subject !== "label", right = this.left - 8;
    Object.assign(pen, { font: isChosen ? `bold ${SANS}` : SANS, textAlign: "right", fillStyle: isChosen ? INK : FAINT });
    if (lane.kind !== "curve") return pen.fillText(fitted(pen, lane.caption ?? lane.title, right), right, lane.height / 2);
    const title = fitted(pen, lane.title, this.room);
    pen.fillStyle = "#fff";
    pen.fillRect(this.left - 1, 3, pen.measureText(title).width + 5, 14);
    Object.assign(pen, { textAlign: "left", fillStyle: INK });
    pen.fillText(title, this.left, 10);
    for (const [text, y, fillStyle] of lane.levels ?? []) {
      Object.assign(pen, { font: SANS, textAlign: "right", fillStyle });
      pen.fillText(text, right, y, right);
    }
  }

  /** The whole record's labels or else its features, under the lanes, with a frame round the view. */
  paintWhole(from, to) {
    const canvas = byId("whole"), { left, room, length } = this;
    const lanes = this.lanes.filter(({ kind, title }) => kind === "labels" && ["observed", "predicted"].includes(title));
    if (!length) return void penFor(canvas, 22);
    const scale = room / length, pieces = this.tiling.pieces("labels", 0, length, length);
    const scene = { pieces, x: (at) => left + at * scale, scale: 0, left: 0, right: 0 };
    const pen = penFor(canvas, 22), height = 16 / (lanes.length || 1);
    bar(pen, scene, 0, length, 3, 16, BAND);
    lanes.forEach((lane, row) => {
      pen.save();
      pen.transform(1, 0, 0, height / lane.height, 0, 3 + row * height);
      PAINTERS.labels(pen, lane, scene);
      pen.restore();
    });
    Object.assign(pen, { strokeStyle: INK, lineWidth: 1.5, font: SANS, textAlign: "right", fillStyle: FAINT });
    if (!this.isWhole) pen.strokeRect(scene.x(from), 1, Math.max((to - from) * scale, 2), 20);
    pen.fillText(left < 100 ? "whole" : "whole record", left - 8, 11);
  }
}
