// The theory's text, with the rules that an explanation uses, their counts, and any errors.

const WORDS = ["not", "or", "and", "AND", "in", "of", "by", "gives", "matches", "earn", "if", "then", "else", "for", "within", "with"];

class SourceView {
  constructor() {
    Object.assign(this, { box: byId("source"), files: [], used: [] });
  }

  /** A file with an error is shown as it was saved, though explanations are of its last good text. */
  show(overview, problem) {
    const good = overview?.sources ?? [], faulty = problem?.sources ?? [], key = JSON.stringify([good, faulty, problem?.marks]);
    if (key === this.key) return;
    const sources = [
      ...good.map((file) => faulty.find(({ name }) => name === file.name) ?? file),
      ...faulty.filter((file) => !good.some(({ name }) => name === file.name)),
    ];
    const listings = sources.map(({ text }) => highlighted(text, overview?.keywords ?? [])), { scrollTop } = this.box;
    this.box.replaceChildren(...sources.flatMap(({ name }, n) => {
      const listing = make("pre");
      for (const line of listings[n]) listing.append(line);
      return [make("h2", {}, name, make("small")), listing];
    }));
    this.box.scrollTop = scrollTop;
    this.key = key;
    this.files = listings.map((lines, n) => (sources[n].text === good[n]?.text ? lines : []));
    this.annotate(this.margins);
    this.use(this.used);
    const errors = (problem?.marks ?? []).map(([[file, first], ...note]) => this.remark(listings[sources.indexOf(faulty[file])], first, ...note));
    if (errors.length) this.scrollTo(errors[0]);
  }

  remark(lines, number, severity, text) {
    const line = lines[Math.min(number, lines.length) - 1];
    line?.classList.add(severity);
    line?.after(make("p", { className: severity }, `${severity}: ${text}`));
    return line;
  }

  /** Beside each rule, how often it fires, as a link to those places; and the theory's warnings. */
  annotate(margins) {
    this.margins = margins;
    for (const old of this.box.querySelectorAll(".fires, p.warning")) old.remove();
    for (const [[file, first] = [], count, key] of margins?.rules.filter(([lines]) => lines) ?? []) {
      const link = make("a", { className: "fires", href: `#${new URLSearchParams({ places: key })}`, title: "Visit the places where this rule fires" });
      link.dataset.places = key;
      link.dataset.count = count ? inFull(count) : "never";
      this.files[file]?.[first - 1]?.prepend(link);
    }
    for (const [[file, first], ...note] of margins?.marks ?? []) this.remark(this.files[file] ?? [], first, ...note);
    this.box.querySelectorAll("h2").forEach((title) => {
      title.lastChild.textContent = title.nextSibling.querySelector(".fires") ? "fires" : "";
    });
    asOneStop(this.box, ".fires");
  }

  mark([file, first, last], name) {
    const lines = this.files[file]?.slice(first - 1, last) ?? [];
    for (const line of lines) line.classList.add(name);
    return lines[0];
  }

  clear(name) {
    for (const line of this.box.querySelectorAll(`.${name}`)) line.classList.remove(name);
  }

  use(places) {
    this.used = places;
    this.clear("used");
    this.clear("pointed");
    for (const each of places) this.mark(each, "used");
  }

  point(place, scrolls = true) {
    this.clear("pointed");
    const line = this.mark(place, "pointed");
    if (scrolls) this.scrollTo(line);
  }

  scrollTo(line) {
    const { scrollTop, clientHeight } = this.box, top = line?.offsetTop;
    if (top < scrollTop + 36 || top > scrollTop + clientHeight - 50) this.box.scrollTop = top - clientHeight / 2;
  }
}

/** An element for each line. */
function highlighted(text, keywords) {
  const tokens = new RegExp(
    String.raw`(%[^\n]*|/\*[^]*?\*/)|("(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|\d+(?:\.\d+)?)` +
    String.raw`|((?:${[...keywords, ...WORDS].join("|")})(?![\w-]))|[A-Za-z][\w-]*|\s+|[^]`, "gu");
  const lines = [make("div")];
  for (const [token, comment, literal, keyword] of text.trimEnd().replaceAll("\r", "").matchAll(tokens)) {
    const className = comment ? "comment" : literal ? "literal" : keyword && "keyword";
    token.split("\n").forEach((piece, index) => {
      if (index) lines.push(make("div"));
      lines.at(-1).append(className ? make("span", { className }, piece) : piece);
    });
  }
  for (const line of lines) line.normalize();
  return lines;
}
