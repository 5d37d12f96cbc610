// An explanation as a tree that opens on demand, and the command that prints it.
// See `proof_rows.py` for the rows.

const SHARED_LEVELS = 7;

/**
 * The elements of an answer, and the lines of source that its open steps use. `ask(name, position)`
 * gets the answer for a step whose reasons were left out.
 */
function proofTrees(answer, source, ask) {
  const used = [];

  function branch({ rows, isShared }, number, levels, opened) {
    const [says, holds, lines, place, terms, asides, reasons, question] = rows[number];
    const table = terms && make("div", { className: "terms" }, ...terms.map((column) => make("span", {}, column.join("\n"))));
    if (!says) return make("div", {}, table);
    const below = make("div", { className: "reasons", role: "group", hidden: true });
    const twist = make("span", { className: "twist" }), opens = reasons?.length !== 0;
    const line = make(
      "div", { className: "line", role: "treeitem", tabIndex: -1, ariaExpanded: opens ? false : null }, twist,
      holds !== null && make("span", { className: holds }, holds ? "\u2713" : "\u2717"),
      make("span", {}, make("span", { className: "says" }, says), place && make("small", {}, place)),
    );

    async function flip(more) {
      line.ariaExpanded = !(below.hidden = !below.hidden);
      if (below.hasChildNodes()) return;
      opened.add(number);
      if (reasons) {
        return below.append(...reasons.map((each, n) => branch({ rows, isShared }, each, n < reasons.length - asides ? more : 0, opened)));
      }
      const further = question && await ask(...question), top = further?.rows[further.roots.at(-1)][6];
      below.replaceChildren(...(top ? top.map((each) => branch(further, each, more, new Set()))
        : [make("p", {}, "This stands above, or goes on in `rulelang explain`.")]));
    }

    if (place && lines) used.push(lines);
    line.onclick = ({ target }) => {
      if (lines) source.point(lines);
      if (opens && (target === twist || below.hidden)) flip(3);
    };
    onKeys(line, {
      Enter: () => line.click(), ArrowRight: () => opens && below.hidden && flip(3), ArrowLeft: () => !below.hidden && flip(),
    });
    // Steps that positions share have no end, so they are opened some levels deep, each once.
    const onlyTerms = reasons?.length === 1 && !rows[reasons[0]][0];
    if (reasons?.length && (!isShared || ((levels > 0 || onlyTerms) && !opened.has(number)))) flip(levels - (place ? 0 : 1));
    return make("div", {}, line, table, below);
  }

  const opened = new Set(), trees = answer.roots.map((root) => branch(answer, root, SHARED_LEVELS, opened));
  if (answer.hasModel) trees.splice(1, 0, make("h3", {}, "By the theory as it was written"));
  return [trees, used];
}

const quoted = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/** `row` is the position as the data have it, which is not always in order of time. */
function explainCommand({ arguments: given, sliders = [], overview }, record, row, length, subject) {
  const isMinus = overview.strands && record % 2, number = overview.strands ? record >> 1 : record;
  return [
    "rulelang", "explain", ...given,
    ...sliders.flatMap(([name, written, value]) => (value === written ? [] : ["--set", `${name}=${value}`])),
    "--record", `#${number + 1}`, "--position", `${isMinus ? length - row : row + 1}`,
    ...(isMinus ? ["--strand", "minus"] : []), ...(subject === "label" ? [] : ["--why", subject]),
  ].map(quoted).join(" ");
}
