// The list of records, and what is chosen from it.

const MOST_LISTED = 200;
const byId = (id) => document.getElementById(id);
const payload = JSON.parse(byId("payload").textContent);

function unpacked(text) {
  const binary = atob(text), bytes = new Uint8Array(binary.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = binary.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

const index = await unpacked(payload.index);
const source = new SourceView(index.sources, index.keywords);
const strip = new Strip(pick);
const fewClasses = index.classes.length <= 9;
let record, detail;

function classAt(codes, at) {
  const row = index.anchor ? (at === index.anchor - 1 ? 0 : -1) : at;
  return codes ? [...index.classes, index.unfit][codes.charCodeAt(row) - 48] : undefined;
}

/** A lane for each depth of a grammar's phrases, one for its parts, and one of probabilities. */
function pathLanes() {
  if (!index.grammar || !detail) return [];
  const placeAt = (at) => index.places[detail.places.charCodeAt(at) - 48];
  const depths = Math.max(0, ...index.places.map(({ names }) => names.length));
  const named = Array.from({ length: depths }, (_, depth) => depth < depths - 1
    ? { title: depth ? "" : "phrases", nameAt: (at) => placeAt(at)?.names.slice(0, -1)[depth] }
    : { title: "parts", nameAt: (at) => placeAt(at)?.names.at(-1), colourAt: (at) => index.classes[placeAt(at).class].colour });
  const series = detail.chances?.map((values, n) => ({ values, colour: index.classes[n].colour }));
  return [
    ...named.map((lane) => ({ kind: "stretches", ...lane })),
    ...(series ? [{ kind: "chances", title: "probabilities", series }] : []),
  ];
}

function lanes() {
  const inputs = index.inputs.map(({ name, number }, n) => number
    ? { kind: "curve", title: name, values: record.inputs[n], limits: [], colour: INK }
    : { kind: "text", title: name, texts: record.inputs[n] });
  const labels = ["observed", "predicted"].filter((title) => record[title]).map((title) => ({
    kind: "labels", title, texts: index.classes.map((each) => each.label),
    classAt: (at) => classAt(record[title], at),
  }));
  const curves = (detail?.curves ?? []).map((values, n) => ({
    kind: "curve", values, ...index.curves[n], subject: index.curves[n].title,
  }));
  const truths = (detail?.truths ?? []).map((truths, n) => ({
    kind: "truth", truths, title: index.predicates[n], subject: index.predicates[n],
  }));
  const isClass = (lane) => fewClasses && !index.grammar
    && index.classes.some((each) => each.name === lane.title);
  const isCurve = (lane) => curves.some((each) => each.title === lane.title);
  return [
    ...inputs.filter((lane) => lane.kind === "text"), ...labels, ...pathLanes(),
    ...inputs.filter((lane) => lane.kind === "curve" && !isCurve(lane)), ...curves,
    ...truths.filter((lane) => byId("all").checked || isClass(lane)),
  ];
}

async function open(chosen) {
  const request = (open.latest = {});
  const found = chosen.detail === null ? null : await unpacked(payload.details[chosen.detail]);
  if (request !== open.latest) return;
  [record, detail] = [chosen, found];
  const shown = record.inputs[0].length;
  const cut = shown < record.length ? `the first ${shown.toLocaleString("en")} positions` : "";
  const about = record.header.startsWith(record.name) ? record.header.slice(record.name.length) : "";
  byId("name").replaceChildren(`Record ${record.name}`, make("small", {}, ` ${cut} ${about}`));
  byId("position").max = shown;
  strip.show(lanes(), shown);
  pick((index.anchor ?? 1) - 1);
  for (const button of byId("records").children) button.ariaCurrent = button.record === record || null;
  document.body.dataset.record = record.number;
}

function pick(position, lane) {
  const at = Math.max(0, Math.min(position, strip.length - 1));
  strip.select(at, lane);
  byId("position").value = at + 1;
  const subject = index.subjects.includes(lane?.subject) ? lane.subject : index.subjects[0];
  const asked = index.anchor ?? at + 1, row = index.anchor ? 0 : at;
  const observed = classAt(record.observed, asked - 1);
  byId("question").textContent = `Why, at ${index.anchor ? "the anchor, " : ""}position ${asked}`
    + (observed ? ` (observed: ${observed.name})` : "");
  source.clear("used");
  source.clear("pointed");
  const root = detail?.roots?.[row]?.[index.subjects.indexOf(subject)];
  const command = make("code", {}, `rulelang explain THEORY DATA --record '#${record.number}' --position ${asked}`
    + (subject === "label" ? "" : ` --why ${subject}`));
  const parts = [];
  if (index.model && subject === "label" && strip.length) {
    const chances = index.classes.flatMap(({ name }, n) =>
      detail?.chances[n][row] >= 0.005 ? [`${name} ${Math.round(100 * detail.chances[n][row])}%`] : []);
    const label = classAt(record.predicted, asked - 1).name;
    parts.push(make("div", {}, `the model's label at ${asked} is ${label}${chances.length ? ": " : ""}${chances.join(", ")}`));
    parts.push(make("p", {}, "For what weighed most, run ", command, " with the model."));
  }
  if (root !== undefined) {
    if (index.model) parts.push(make("h3", {}, "By the theory as it was written"));
    parts.push(proofTree(detail.steps, root, source));
  } else if (!parts.length) {
    parts.push(strip.length
      ? make("p", {}, "The explanation of this position was left out, to keep the page small. Run ", command)
      : make("p", {}, "This record is empty."));
  }
  byId("proof").replaceChildren(...parts);
}

function list() {
  const sought = byId("filter").value.toLowerCase(), worst = byId("order").value === "worst";
  const found = index.records
    .filter((each) => `${each.name} ${each.header}`.toLowerCase().includes(sought))
    .sort((a, b) => (worst && b.wrong - a.wrong) || a.number - b.number);
  const buttons = found.slice(0, MOST_LISTED).map((each) => {
    const accuracy = `${Math.round(100 - (100 * each.wrong) / each.labelled)}%`;
    const score = index.anchor ? (each.wrong ? "wrong" : "right") : accuracy;
    const cells = [each.name, !index.anchor && each.length.toLocaleString("en"), each.labelled && score].filter(Boolean);
    return make("button", {
      record: each, onclick: () => open(each), ariaCurrent: each === record || null,
      title: `${each.name}: ${each.length} positions${each.labelled ? `, ${accuracy} right` : ""}`,
    }, ...cells.map((cell) => make("span", {}, cell)));
  });
  const more = found.length - buttons.length;
  if (more) buttons.push(make("p", {}, `and ${more.toLocaleString("en")} more: find them by name`));
  byId("records").replaceChildren(...(found.length ? buttons : [make("p", {}, "No record has that name.")]));
}

byId("legend").append(...(fewClasses ? index.classes : []).map(({ name, colour }) =>
  make("span", {}, make("i", { style: `background:${colour}` }), name)));
byId("order").hidden = !index.records.some((each) => each.labelled);
byId("all").checked = !index.classes.length;
byId("filter").oninput = byId("order").onchange = list;
byId("all").onchange = () => strip.show(lanes(), strip.length);
byId("position").onchange = ({ target }) => pick(Math.floor(target.value - 1), strip.lane);
list();
await open(index.records[0]);
