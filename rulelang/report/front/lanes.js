// Which lanes a record has. A lane names its painter, the `part` of a tile that it reads, the
// `subject` that a click on it explains, and how to `tell` what it has in one bin.

const FEW_CLASSES = 9, FEW_KINDS = 4;
const VERDICT_COLOURS = ["#8fa6b8", "#56b4e9", INK];
const MOVES = { mended: [GREEN, "\u25b2"], broken: [RED, "\u25bc"], changed: [BLUE, "\u25c6"] };

function lanesOf(overview, showsAll) {
  const pinned = [...axisLanes(overview), ...labelLanes(overview)];
  const scrolled = [...spanLanes(overview), ...pathLanes(overview), ...curveLanes(overview, showsAll), ...truthLanes(overview, showsAll)];
  return [
    ...pinned.map((lane) => ({ part: "labels", isPinned: true, ...lane })),
    ...scrolled.map((lane) => ({ part: "curves", ...lane })),
  ];
}

function axisLanes({ inputs, elapsed, domain }) {
  const time = inputs.find(({ kind }) => kind === "time");
  const axis = time
    ? { kind: "clock", title: time.name, height: 20, isElapsed: elapsed, tell: (tile, index) => timeText(tile.times[index], elapsed) }
    : { kind: "ruler", title: "", height: 20 };
  // In a log a symbol is mostly a state, which lasts for many rows.
  const symbols = inputs.flatMap(({ name, kind }, n) => {
    const nameAt = (tile, index) => tile.inputs[n]?.[index];
    const lane = { kind: domain === "log" ? "stretches" : "symbols", title: name, height: 18, nameAt, tell: nameAt };
    return ["time", "number"].includes(kind) ? [] : [{ ...lane, needsDetail: true, colourOf: () => GRID }];
  });
  return [axis, ...symbols];
}

function labelLanes({ classes, quiet, observed, counts, domain, model, tiles: [, , whole] }) {
  if (classes.length < 2) return [];
  const inBin = (share) => (share < whole ? ", in part" : "");
  const labels = (key, title = key) => ({
    kind: "labels", title, height: 20, classes, quiet, whole, isLettered: domain !== "log", subject: "label",
    read: (tile) => tile[key],
    stands: (tile, index) => ![quiet, -1].includes(codeAt(tile[key][0], index)),
    tell: (tile, index) => {
      const [codes, shares] = tile[key], code = codeAt(codes, index);
      return code < 0 ? undefined : classes[code].name + (shares && code !== quiet ? inBin(codeAt(shares, index)) : "");
    },
  });
  const marks = (title, looks) => ({
    kind: "marks", title, height: 16, whole, subject: "label",
    marks: Object.entries(looks).map(([key, [colour, sign]]) => ({ read: (tile) => tile[key], colour, sign })),
    stands: (tile, index) => Object.keys(looks).some((key) => codeAt(tile[key], index)),
  });
  const moves = Object.fromEntries(Object.entries(MOVES).filter(([key]) => counts[key]));
  return [
    ...(observed ? [labels("observed")] : []), labels("predicted"),
    ...(observed ? [marks("wrong", { wrong: [INK, "\u2715"] })] : []),
    ...(Object.keys(moves).length ? [labels("before", model ? "as written" : "before"), marks(Object.keys(moves).join(", "), moves)] : []),
  ];
}

function spanLanes({ spans, features, strands, domain }) {
  if (!spans || domain === "text") return [];
  const groups = spans.kinds.length <= FEW_KINDS ? [...spans.kinds.entries()] : [[null, `${spans.noun}s`]];
  return groups.flatMap(([number, name]) => [...(spans.observed ? ["observed"] : []), "predicted"].map((side) => ({
    kind: "spans", part: "labels", title: `${name} ${side}`, height: 34, hasStrands: strands, plainName: name,
    nameOf: ([, , kind, , , rule]) => features[rule] || spans.kinds[kind],
    colours: VERDICT_COLOURS, mistake: side === "observed" ? "missed" : "false",
    read: (tile) => tile.spans[side].filter(([, , kind]) => number === null || kind === number),
  })));
}

/** A lane for each depth of a grammar's phrases, one for its parts, and one of probabilities. */
function pathLanes({ path, classes, chances, quiet }) {
  const depths = Math.max(0, ...path.map(({ names }) => names.length));
  const colours = new Map(path.map((place) => [place.names.at(-1), `${classes[place.class].colour}77`]));
  const lanes = Array.from({ length: depths }, (_, depth) => {
    const isPart = depth === depths - 1;
    const nameAt = (tile, index) => {
      const names = path[codeAt(tile.path, index)]?.names;
      return isPart ? names?.at(-1) : names?.slice(0, -1)[depth];
    };
    return {
      kind: "stretches", title: isPart ? "parts" : `${depth ? "inner " : ""}phrases`, height: 18, nameAt, needsDetail: isPart,
      colourOf: (name) => (isPart ? colours.get(name) : GRID), tell: (tile, index, size) => (size > 1 ? undefined : nameAt(tile, index)),
    };
  });
  const tell = (tile, index) => tile.chances.map((shares, code) => [codeAt(shares, index), classes[code].name])
    .filter(([share]) => share).sort((a, b) => b[0] - a[0]).slice(0, 4).map(([share, name]) => `${name} ${share}%`).join(", ");
  return chances ? [...lanes, { kind: "chances", title: "probabilities", height: 48, classes, quiet, tell, subject: "label" }] : lanes;
}

function curveLanes({ inputs, curves, domain, subjects }, showsAll) {
  const teller = (read) => (tile, index) => {
    const [low, high = low] = read(tile).map((values) => values[index]);
    return low === null ? "missing" : low === high ? `${low}` : `${short(low)} to ${short(high)}`;
  };
  const lane = (title, read, more) => ({
    kind: "curve", title, height: 54, limits: [], colour: BLUE, read, tell: teller(read),
    subject: subjects.includes(title) ? title : undefined, ...more,
  });
  let count = 0;
  const next = () => ((n) => (tile) => tile.numbers[n])(count++);
  const worked = curves.map(({ title, limits, bound, extra }) => {
    const made = lane(title, next(), { limits, isExtra: extra });
    if (!bound) return made;
    const readBound = next(), tell = (...bin) => `${made.tell(...bin)}, against ${teller(readBound)(...bin)}`;
    return { ...made, title: `${title} ${bound.join(" ")}`, relation: bound[0], readBound, tell };
  });
  const given = inputs.flatMap(({ name, kind }, n) => kind === "number" && !worked.some(({ title }) => title === name)
    ? [lane(name, (tile) => tile.inputs[n], { part: "labels", colour: INK })] : []);
  const lanes = [...worked.filter((each) => !each.isExtra), ...given, ...worked.filter((each) => each.isExtra && showsAll)];
  return domain === "log" ? lanes.map((each) => ({ ...each, height: Math.max(96, Math.min(Math.floor(250 / lanes.length), 170)) })) : lanes;
}

function truthLanes({ predicates, classes, path, domain, tiles: [, , whole] }, showsAll) {
  const isPlain = domain === "sequence" && classes.length <= FEW_CLASSES + 1 && !path.length;
  return predicates.flatMap((title, n) => showsAll || (isPlain && classes.some(({ name }) => name === title)) ? [{
    kind: "marks", title, height: 14, whole, subject: title,
    marks: [{ read: (tile) => tile.truths[n], colour: "#7d8797" }],
    stands: (tile, index) => codeAt(tile.truths[n], index) > 0,
  }] : []);
}
