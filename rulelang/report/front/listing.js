// The list of records. Only the rows in view are made, so it may be of any length.

const ROW = 22, TALLEST = 5e6, FIRST_WORDS = 14;
const HELD = [
  ["\u25cb", "left out of this file"], ["\u25d4", "its labels alone are in this file"],
  ["\u25d1", "not all of its explanations are in this file"], ["\u25cf", "all of it is in this file"],
];

class Listing {
  /** `open(record)` is called on a click or a key, and `seek(query)` on Enter in a search of text. */
  constructor(open, seek) {
    Object.assign(this, { box: byId("records"), filter: byId("filter"), order: "record", rows: [] });
    this.box.onscroll = () => this.fill();
    new ResizeObserver(() => this.fill()).observe(this.box);
    this.box.onclick = ({ target }) => target.closest("[role=option]") && open(target.closest("[role=option]").record);
    const move = (step) => () => this.rows.length && open(this.rows[clamp(this.rows.indexOf(this.chosen) + step, 0, this.rows.length - 1)]);
    onKeys(this.box, {
      ArrowDown: move(1), ArrowUp: move(-1), PageDown: move(10), PageUp: move(-10), Home: move(-Infinity), End: move(Infinity),
      Enter: () => byId("tracks").focus(),
    });
    this.filter.oninput = () => this.arrange(true);
    onKeys(this.filter, {
      ArrowDown: () => this.box.focus(),
      Enter: () => (this.words && this.filter.value.trim() ? seek(this.filter.value.trim()) : move(-Infinity)()),
    });
  }

  show(overview, records, words) {
    Object.assign(this, { overview, records, words, offsets: [0] });
    for (const length of records.length) this.offsets.push(this.offsets.at(-1) + length);
    this.filter.placeholder = words ? "Find a word; Enter visits each" : "Find a record";
    this.columns = this.columnsOf(records);
    if (!this.columns.some(({ title }) => title === this.order)) this.order = "record";
    byId("headings").replaceChildren(...this.columns.map(({ title, about, className = "" }) => make("button", {
      className, title: `${about}; click to sort`, onclick: () => this.arrange(true, (this.order = title)),
    }, title)));
    asOneStop(byId("headings"), "button");
    this.arrange();
  }

  /** Each column sorts by its `rank`, the lowest first. */
  columnsOf({ length, labelled, wrong, mended, broken, changed, proofs }) {
    const { anchor, counts, size } = this.overview, long = size[1] > 1e5 * size[0] ? "long" : "";
    const gain = (n) => (changed ? changed[n] : mended[n] - broken[n]), hasMoves = counts.mended || counts.broken || counts.changed;
    // It is rounded down, so that 100% means that no label is wrong.
    const share = (n) => (wrong[n] ? `${(Math.floor(1000 * (1 - wrong[n] / labelled[n])) / 10).toFixed(1)}%` : "100%");
    return [
      { title: "record", about: "Its name", rank: (n) => n },
      !anchor && !(wrong && (hasMoves || long || proofs)) && { title: "length", about: "How many positions it has", className: long, text: (n) => inFull(length[n]), rank: (n) => -length[n] },
      wrong && { title: "wrong", about: "How many labels are wrong", className: long, text: (n) => (labelled[n] ? inFull(wrong[n]) : ""), rank: (n) => -wrong[n] },
      wrong && !anchor && { title: "right", about: "The share of labels that are right", text: (n) => (labelled[n] ? share(n) : ""), rank: (n) => -wrong[n] / (labelled[n] || 1) },
      hasMoves && {
        title: "moved", about: changed ? "How many labels changed" : "Labels mended, less those broken", rank: (n) => (changed ? -gain(n) : gain(n)),
        text: (n) => (gain(n) ? `${gain(n) > 0 && !changed ? "+" : ""}${inFull(gain(n))}` : ""), tint: (n) => (gain(n) > 0 ? "good" : "bad"),
      },
      proofs && this.records.name.some((_, n) => this.held(n) < 3)
        && { title: "held", about: "How much of it this file holds", className: "held", text: (n) => HELD[this.held(n)][0], rank: (n) => -this.held(n) },
    ].filter(Boolean);
  }

  held(n) {
    const { length, labels, curves, proofs } = this.records;
    return !proofs || proofs[n] >= (this.overview.anchor ? 1 : length[n]) ? 3 : curves[n] ? 2 : labels[n] ? 1 : 0;
  }

  arrange(fromTop) {
    const { name, about } = this.records, sought = this.filter.value.trim().toLowerCase();
    const { rank } = this.columns.find(({ title }) => title === this.order);
    const withWords = new Set(sought && this.words ? placesOfWords(this.words, this.offsets, sought).map(([record]) => record) : []);
    this.rows = [...name.keys()].filter((n) => !sought || withWords.has(n) || `${name[n]} ${about[n]}`.toLowerCase().includes(sought));
    this.rows.sort((a, b) => rank(a) - rank(b) || a - b);
    for (const button of byId("headings").children) button.ariaPressed = button.textContent === this.order;
    const isCut = this.words && this.words.codes.length < this.offsets.at(-1);
    byId("listed").textContent = (sought ? `${inFull(this.rows.length)} of ` : "") + counted(name.length, "record")
      + (sought && isCut ? `, in the first ${counted(this.words.codes.length, "word")}` : "")
      + (this.columns.at(-1).title === "held" ? "\n\u25cf explained  \u25d1 drawn  \u25d4 labels  \u25cb left out" : "");
    this.box.firstChild.style.height = `${Math.min(this.rows.length * ROW, TALLEST)}px`;
    if (fromTop) this.box.scrollTop = 0;
    this.fill();
  }

  /** How many pixels of rows a pixel of scrolling passes. Browsers limit an element's height. */
  get pace() {
    const height = this.rows.length * ROW, room = this.box.clientHeight;
    return height > TALLEST ? (height - room) / (TALLEST - room) : 1;
  }

  choose(record) {
    const isNew = record !== this.chosen, top = this.rows.indexOf((this.chosen = record)) * ROW, { box, pace } = this;
    const now = box.scrollTop * pace, nearest = clamp(now, top + ROW - box.clientHeight, top);
    if (isNew && top >= 0) box.scrollTop = (Math.abs(nearest - now) > 2 * ROW ? top - box.clientHeight / 2 : nearest) / pace;
    this.fill();
  }

  fill() {
    const { scrollTop, clientHeight } = this.box, passed = scrollTop * this.pace, first = Math.floor(passed / ROW);
    const rows = this.rows.slice(first, first + Math.ceil(clientHeight / ROW) + 1);
    this.box.firstChild.replaceChildren(...rows.map((record, n) => this.row(record, scrollTop - passed + (first + n) * ROW)));
    this.box.setAttribute("aria-activedescendant", `record-${this.chosen}`);
  }

  row(record, top) {
    const { name, about } = this.records, start = this.offsets[record];
    const words = this.words?.codes.slice(start, Math.min(start + FIRST_WORDS, this.offsets[record + 1])).map((code) => this.words.vocabulary[code]);
    const cells = this.columns.slice(1).map(({ text, className = "", tint }) => make("span", { className: `${className} ${tint?.(record) ?? ""}` }, text(record)));
    return make("div", {
      record, role: "option", id: `record-${record}`, style: `top:${top}px`, ariaSelected: record === this.chosen,
      className: this.held(record) ? "" : "absent",
      title: `${name[record]} ${about[record]}${this.records.proofs ? `\n${HELD[this.held(record)][1]}` : ""}`,
    }, make("span", {}, ...(words?.length ? [make("small", {}, name[record]), words.join(" ")] : [name[record]])), ...cells);
  }
}
