// Text as it is read: whole words in lines, over their observed and predicted spans.

const MOST_WORDS = 400;
const SPAN_COLOURS = ["#56B4E9", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#F0E442", "#0072B2", "#7d8797"];

class Sentence {
  /** `pick(position)` is called on a click. */
  constructor(pick) {
    Object.assign(this, { pick, box: byId("sentence") });
  }

  /** A long record is shown a page at a time. */
  async show(overview, tiling, at, visited) {
    const from = at - (at % MOST_WORDS), to = Math.min(from + MOST_WORDS, tiling.length), request = (this.latest = {});
    if (this.tiling !== tiling || this.from !== from) {
      const cells = await Promise.all(Array.from({ length: to - from }, (_, n) => tiling.at("labels", from + n)));
      if (request !== this.latest) return;
      Object.assign(this, { tiling, from });
      this.words = cells.map(([tile, index], n) => tile && this.word(overview, tile, index, from + n)).filter(Boolean);
      const jump = (text, target) => make("button", { tabIndex: -1, onclick: () => this.pick(target) }, text);
      const isWhole = this.words.length === cells.length;
      this.box.replaceChildren(...[
        from > 0 && jump("earlier", from - 1), this.words.length && this.key(overview), ...this.words,
        !isWhole && make("p", {}, `These words were ${tiling.supply.whyAbsent()}.`), to < tiling.length && jump("later", to),
      ].filter(Boolean));
    }
    this.words.forEach((word, n) => {
      word.ariaCurrent = from + n === at || null;
      word.classList.toggle("visited", Boolean(visited) && visited[0] <= from + n && from + n < visited[1]);
    });
    const word = this.words[at - from], scroller = byId("tracks"), top = word?.offsetTop - scroller.offsetTop;
    if (top < scroller.scrollTop || top + word?.offsetHeight > scroller.scrollTop + scroller.clientHeight) scroller.scrollTop = top - 8;
  }

  sides({ spans, observed, classes }) {
    const sides = classes.length > 1 || spans ? ["predicted"] : [];
    return (spans ? spans.observed : observed) ? ["observed", ...sides] : sides;
  }

  key(overview) {
    return make("div", { className: "word key" }, ...this.sides(overview).map((side) => make("i", {}, side)));
  }

  word(overview, tile, index, at) {
    const { inputs, words, classes } = overview;
    const cellOf = (n) => `${(inputs[n].kind === "number" ? tile.inputs[n][0] : tile.inputs[n])[index] ?? ""}`;
    const others = [...inputs.keys()].filter((n) => n !== words).map((n) => make("small", {}, cellOf(n) || "\u00a0"));
    const marks = ["wrong", ...Object.keys(MOVES)].filter((key) => tile[key] && codeAt(tile[key], index));
    const labels = ["observed", "predicted", "before"].flatMap((key) => {
      const found = tile[key] && classes[codeAt(tile[key][0], index)];
      return found ? [`${key}: ${found.label}`] : [];
    });
    return make(
      "div", { className: ["word", ...marks].join(" "), title: [`position ${at + 1}`, ...labels].join("\n"), onclick: () => this.pick(at) },
      ...others, make("b", {}, cellOf(words) || "\u00a0"), ...this.sides(overview).map((side) => this.under(overview, tile, index, at, side)),
    );
  }

  /** A word's piece of its span or, where labels make no spans, its label. */
  under({ spans, classes, quiet }, tile, index, at, side) {
    const code = spans ? -1 : codeAt(tile[side][0], index);
    const [from, to, kind] = spans ? tile.spans[side].find(([start, stop]) => start <= at && at < stop) ?? [] : [at, at + 1];
    if (spans ? kind === undefined : code < 0 || code === quiet) return make("i");
    const [name, colour] = spans ? [spans.kinds[kind], SPAN_COLOURS[kind % SPAN_COLOURS.length]] : [classes[code].name, classes[code].colour];
    const className = [at === from && "opens", at === to - 1 && "closes"].filter(Boolean).join(" ");
    return make("i", { className, style: `background:${colour}66` }, at === from && name);
  }
}

/** The places at which the words of a query stand in a row: whole words, or failing that their starts. */
function placesOfWords({ vocabulary, codes }, offsets, query) {
  const lower = vocabulary.map((word) => word.toLowerCase()), places = [];
  const wanted = query.toLowerCase().split(/\s+/).filter(Boolean).map((sought) => {
    const isWord = lower.includes(sought);
    return lower.map((word) => (isWord ? word === sought : word.startsWith(sought)));
  });
  for (let record = 0; wanted.length && record < offsets.length - 1; record++) {
    for (let at = offsets[record]; at + wanted.length <= Math.min(offsets[record + 1], codes.length); at++) {
      if (wanted.every((fits, n) => fits[codes[at + n]])) places.push([record, at - offsets[record], at - offsets[record] + wanted.length]);
    }
  }
  return places;
}
