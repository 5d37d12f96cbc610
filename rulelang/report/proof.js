// A proof as a tree that opens on demand, beside the source that it points at.

/** An element. Strings among its children become text, never markup. */
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

class SourceView {
  constructor(sources, keywords) {
    this.box = document.getElementById("source");
    const words = [...keywords, "not", "or", "and", "AND", "in", "of", "by", "gives", "matches", "earn"];
    const tokens = new RegExp(
      String.raw`(%[^\n]*|/\*[^]*?\*/)|("(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|\d+(?:\.\d+)?)` +
      String.raw`|((?:${words.join("|")})(?![\w-]))|[A-Za-z][\w-]*|\s+|[^]`, "gu");
    this.files = sources.map(({ name, text }) => {
      // Spans count code points, as Python does.
      const lines = [{ start: 0, element: make("div") }];
      for (const [token, comment, literal, keyword] of text.trimEnd().matchAll(tokens)) {
        const className = comment ? "comment" : literal ? "literal" : keyword && "keyword";
        token.split("\n").forEach((piece, index) => {
          if (index) {
            const { start, element } = lines.at(-1);
            lines.push({ start: start + [...element.textContent].length + 1, element: make("div") });
          }
          lines.at(-1).element.append(className ? make("span", { className }, piece) : piece);
        });
      }
      const listing = make("pre");
      for (const { element } of lines) listing.append(element);
      this.box.append(make("h2", {}, name), listing);
      return lines;
    });
  }

  clear(name) {
    for (const line of this.box.querySelectorAll(`.${name}`)) line.classList.remove(name);
  }

  mark([file, start, end], name) {
    const all = this.files[file], first = all.findLastIndex((line) => line.start <= start);
    for (let at = first; all[at]?.start < end; at++) all[at].element.classList.add(name);
    return all[first].element;
  }

  point(span) {
    this.clear("pointed");
    const top = this.mark(span, "pointed").offsetTop, { scrollTop, clientHeight } = this.box;
    if (top < scrollTop + 40 || top > scrollTop + clientHeight - 40) this.box.scrollTop = top - clientHeight / 2;
  }
}

const OPEN_LEVELS = 7;

/** The tree from one step. A step that is already open higher up starts closed. */
function proofTree(steps, root, source) {
  const opened = new Set();
  let pointed = false;

  function branch(number, levels) {
    const [says, holds, span, place, terms, asides, reasons] = steps[number];
    const table = terms ? [make("div", { className: "terms" },
      ...terms.map((column) => make("span", {}, column.join("\n"))))] : [];
    if (!says) return make("div", {}, ...table);
    const below = make("div", { className: "reasons", hidden: true });
    const toggle = make("button", { disabled: reasons?.length === 0, ariaLabel: "Reasons", ariaExpanded: false }, "\u25b8");
    const mark = holds === null ? [] : [make("span", { className: holds }, holds ? "\u2713" : "\u2717")];
    const line = make("div", { className: "line" }, toggle, ...mark,
      make("span", {}, says, ...(place ? [" ", make("small", {}, place)] : [])));

    function flip(more) {
      below.hidden = !below.hidden;
      toggle.textContent = below.hidden ? "\u25b8" : "\u25be";
      toggle.ariaExpanded = !below.hidden;
      if (below.hasChildNodes()) return;
      opened.add(number);
      if (!reasons) return below.append(make("p", {}, "This goes on in `rulelang explain`."));
      reasons.forEach((each, index) => below.append(branch(each, index < reasons.length - asides ? more : 0)));
    }

    if (place) source.mark(span, "used");
    if (place && !pointed) source.point(span);
    pointed ||= Boolean(place);
    toggle.onclick = () => flip(3);
    line.onclick = () => span && source.point(span);
    const onlyTerms = reasons?.length === 1 && !steps[reasons[0]][0];
    if (reasons?.length && (levels > 0 || onlyTerms) && !opened.has(number)) flip(levels - (place ? 0 : 1));
    return make("div", {}, line, ...table, below);
  }

  return branch(root, OPEN_LEVELS);
}
