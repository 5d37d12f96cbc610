// The page as a whole: which version it shows, which place is chosen, and what follows from that.

const payload = JSON.parse(byId("payload").textContent);
const link = payload ? new FileLink(payload) : new ServerLink();
const strip = new Strip(() => remember());
const sentence = new Sentence((at) => go({ at }));
const listing = new Listing((record) => go({ record }), (query) => visit(`word:${query}`, 0));
const source = new SourceView();
const sliders = new Sliders((values) => link.slide(values));
const tour = new Tour(pageOf);
/** The latest state, and the version that is shown: its `state`, `supply`, `records` and `words`. */
let latest, shown;
/** The `record`, the position `at`, the subject of `why`, the set of `places`, and whether `all` lanes show. */
let place = {};

async function showState(state, supply) {
  const isNew = supply !== latest?.supply;
  latest = { state, supply };
  byId("screen").hidden = false;
  document.body.toggleAttribute("data-busy", Boolean(state.busy));
  document.body.toggleAttribute("data-empty", !state.overview);
  showProblem(state);
  sliders.show(state);
  if (isNew) source.margins = undefined;
  source.show(state.overview, state.problem);
  if (!state.overview || !isNew) return;
  const { overview } = state;
  const [records, words] = await Promise.all([supply.ask("records"), overview.domain === "text" ? supply.ask("words") : null]);
  if (supply !== latest.supply || !records) return;
  const isFirst = !shown;
  shown = { state, supply, records, words, overview };
  document.body.dataset.domain = overview.domain;
  document.body.toggleAttribute("data-single", records.name.length === 1 && !words);
  showHeading(overview, supply.isLive);
  showLegend(overview);
  byId("subject").replaceChildren(...overview.subjects.map((name) => new Option(name, name)));
  byId("subject").parentNode.hidden = overview.subjects.length < 2;
  listing.show(overview, records, words);
  await (isFirst ? followAddress() : go({}));
  if (isFirst && document.activeElement === document.body) focusTracks();
  document.body.dataset.version = state.version ?? 1;
  const figures = await supply.ask("figures");
  if (supply !== latest.supply || !figures) return;
  showTables(figures.html);
  source.annotate(figures);
}

async function followAddress() {
  const { record, places, ...rest } = placeInAddress();
  await go({ record: record ?? shown.state.first ?? 0, places, ...rest });
  if (places && record === undefined) await visit(places, 0);
}

function remember() {
  if (shown) keepInAddress(() => ({ ...place, shown: strip.box.hidden || !strip.length ? undefined : strip.shown }));
}

/** Changes the place, and shows it. Whatever no longer exists gives way to what is nearest. */
async function go({ shown: stretch, frames, ...changes }) {
  const { overview, records, supply } = shown, before = place;
  const record = clamp(changes.record ?? before.record, 0, records.name.length - 1), length = records.length[record];
  const isOther = record !== before.record;
  place = { ...before, ...(isOther && { at: undefined }), ...changes, record };
  place.at = clamp(place.at ?? (overview.anchor ?? 1) - 1, 0, length - 1);
  if (!overview.subjects.slice(1).includes(place.why)) place.why = undefined;
  const { at } = place, all = place.all ?? (overview.classes.length < 2 && !overview.spans && overview.domain !== "text");
  if (isOther || supply !== strip.tiling?.supply || place.all !== before.all) {
    byId("all").checked = all;
    showRecord(isOther, stretch);
  } else if (stretch) strip.lookAt(...stretch);
  if (!stretch && (isOther || at !== before.at || place.all !== before.all || frames)) strip.reveal(...(frames ?? [at, at + 1]), Boolean(frames));
  strip.select(at, subject(), strip.visited && !isOther ? strip.visited : undefined);
  Object.assign(byId("position"), { max: length, value: at + 1 });
  byId("subject").value = subject();
  listing.choose(record);
  remember();
  // The tracks are asked for first: on a long record an explanation takes far longer.
  if (!strip.box.hidden) strip.tiling.pieces("labels", ...strip.shown, 1 / strip.scale);
  await Promise.all([showPlaces(), showWhy()]);
}

const focusTracks = () => byId("tracks").focus({ preventScroll: true, focusVisible: false });
const subject = () => place.why ?? shown.overview.subjects[0];

function showRecord(isOther, stretch) {
  const { overview, records, supply, words } = shown, { record } = place, isSentence = overview.domain === "text" && !byId("all").checked;
  const tiling = new Tiling(supply, overview.tiles, record, records.length[record], () => strip.draw());
  const lanes = lanesOf(overview, byId("all").checked), wasHidden = strip.box.hidden;
  const name = records.name[record], strand = overview.strands ? (record % 2 ? "minus strand" : "plus strand") : "";
  byId("name").replaceChildren(/^\d+$/.test(name) ? `Record ${name} ` : `${name} `, make("small", {}, `${strand} ${records.about[record]}`));
  byId("sentence").hidden = !isSentence;
  for (const id of ["strip", "whole", "zoom"]) byId(id).hidden = isSentence;
  const own = words?.codes.slice(listing.offsets[record], listing.offsets[record + 1]) ?? [];
  strip.show(overview, lanes, tiling, own.reduce((most, code) => Math.max(most, words.vocabulary[code].length), overview.widest));
  if (stretch) strip.lookAt(...stretch);
  else if (isOther || wasHidden) strip.lookAsUsual();
  else strip.look(strip.first, strip.scale);
}

const showPlaces = oneAtATime(async () => {
  const asked = place, found = asked.places && await tour.locate(asked.places, asked.record, asked.at);
  if (asked !== place) return;
  tour.show(found, !shown.supply.isLive);
  strip.select(place.at, subject(), found?.place?.slice(1));
  if (strip.box.hidden) await sentence.show(shown.overview, strip.tiling, place.at, strip.visited);
});

const showWhy = oneAtATime(async () => {
  const asked = place, { supply, overview, records, state } = shown, { record } = place, name = subject(), { tiling } = strip;
  const length = records.length[record], at = overview.anchor && (name === "label" || !supply.isLive) ? overview.anchor - 1 : place.at;
  const slow = setTimeout(() => byId("proof").replaceChildren(make("p", {}, "Working it out\u2026")), 400);
  const [[tile, index], answer] = length ? await Promise.all([tiling.at("labels", at), name && supply.ask("why", record, at, name)]) : [[]];
  clearTimeout(slow);
  if (asked !== place || supply !== latest.supply) return;
  const observed = tile?.observed && overview.classes[codeAt(tile.observed[0], index)];
  const notes = [tile?.times && timeText(tile.times[index], overview.elapsed), observed && `observed ${observed.name}`];
  byId("question").replaceChildren(
    `Why, at ${at + 1 === overview.anchor ? "the anchor, " : ""}position ${inFull(at + 1)} `, make("small", {}, notes.filter(Boolean).join(" \u00b7 ")),
    tile?.wrong && codeAt(tile.wrong, index) ? make("span", { className: "wrong" }, " \u2715 wrong") : "",
  );
  const absence = `This explanation was ${supply.whyAbsent()}.${supply.isLive ? "" : " `rulelang view` explains any position."}`;
  const [trees, used] = answer ? proofTrees(answer, source, (other, where) => supply.ask("why", record, where, other))
    : [[make("p", {}, !length ? "This record is empty." : name ? absence : "The theory has no class, rule or value to explain.")], []];
  if (answer && overview.model && name !== "label") trees.unshift(make("h3", {}, "By the theory as it was written"));
  const key = `${record + 1} ${at + 1} ${name}`, isOther = key !== byId("proof").dataset.of;
  byId("proof").replaceChildren(...trees);
  byId("proof").role = answer ? "tree" : null;
  asOneStop(byId("proof"), ".line");
  const row = overview.reordered && !overview.anchor ? tile?.rows[index] : at, hasCommand = state.arguments.length && length && name && row !== undefined;
  byId("command").replaceChildren(hasCommand ? make("code", {}, explainCommand(state, record, row, length, name)) : "");
  source.use(used);
  if (used.length) source.point(used[0], isOther && !latest.state.problem);
  if (isOther) byId("answer").scrollTop = 0;
  byId("proof").dataset.of = key;
});

/** A search's places are found here, and all others by whoever gives the answers. */
async function pageOf(key, number) {
  if (!key.startsWith("word:") || !shown.words) return shown.supply.ask("places", key, number);
  if (shown.search?.key !== key) {
    const places = placesOfWords(shown.words, listing.offsets, key.slice(5));
    shown.search = { key, title: `\u201c${key.slice(5)}\u201d`, total: places.length, size: places.length, heads: places.slice(0, 1), places };
  }
  return shown.search;
}

let visiting = Promise.resolve();

/** Goes to the first of some places, or on by a step. Quick presses take their turns. */
function visit(key, step) {
  return visiting = visiting.then(async () => {
    const places = key ?? place.places;
    if (!places) return;
    const found = await tour.step(places, place.record, place.at, step), [kind, head] = places.split(":");
    const why = step ? place.why : kind === "rule" ? head : undefined;
    go({ places, why, ...(found && { record: found[0], at: found[1], frames: found.slice(1) }) });
  });
}

/** Up and down go through the lanes that can be explained. Past the last, all of them are shown. */
function stepSubject(step) {
  const subjects = () => [...new Set([shown.overview.subjects[0], ...strip.lanes.map((lane) => lane.subject).filter(Boolean)])];
  const isPast = strip.box.hidden ? step > 0 : subjects().indexOf(subject()) + step >= subjects().length;
  if (isPast && !byId("all").checked) go({ all: true });
  const names = subjects(), why = names[clamp(names.indexOf(subject()) + step, 0, names.length - 1)];
  go({ why });
  const { canvas, isPinned } = strip.lanes.find((lane) => lane.subject === why) ?? {};
  if (!canvas || isPinned) return void byId("tracks").scrollTo(0, 0);
  canvas.style.scrollMarginTop = `${byId("pinned").offsetHeight}px`;
  canvas.scrollIntoView({ block: "nearest" });
}

new Pointer(strip, (at, why, isOnOtherStrand) => {
  if (!isOnOtherStrand) return go({ at, why });
  const [from, to] = strip.shown;
  go({ record: place.record ^ 1, at: strip.length - 1 - at, why, shown: [strip.length - to, strip.length - from] });
});

const along = (step) => ({ shiftKey }) => go({ at: place.at + step * (shiftKey ? 10 : 1) });
const byView = (step) => () => go({ at: place.at + step * Math.ceil(strip.room / strip.scale) });
const onward = (step) => ({ target }) => !target.matches("input, select") && void visit(undefined, step);
const zooms = { in: () => strip.zoom(2), out: () => strip.zoom(0.5), fit: () => strip.look(0, 0) };
onKeys(byId("tracks"), {
  ArrowLeft: along(-1), ArrowRight: along(1), PageUp: byView(-1), PageDown: byView(1),
  Home: () => go({ at: 0 }), End: () => go({ at: Infinity }), ArrowUp: () => stepSubject(-1), ArrowDown: () => stepSubject(1),
  "+": zooms.in, "=": zooms.in, "-": zooms.out, 0: zooms.fit,
});
onKeys(document.body, { n: onward(1), p: onward(-1) });
for (const [id, zoom] of Object.entries(zooms)) byId(id).onclick = zoom;
byId("next").onclick = onward(1);
byId("previous").onclick = onward(-1);
byId("leave").onclick = () => go({ places: undefined });
byId("all").onchange = ({ target }) => go({ all: target.checked });
byId("position").onchange = ({ target }) => go({ at: Math.floor(target.value - 1) });
byId("subject").onchange = ({ target }) => go({ why: target.value });
byId("down").onclick = () => byId("overall").scrollIntoView();
addEventListener("hashchange", () => shown && followAddress());
addEventListener("click", (event) => {
  const key = event.target.closest?.("[data-places]")?.dataset.places;
  if (!key || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  visit(key, 0);
  focusTracks();
  (innerHeight < byId("screen").offsetHeight ? byId("record") : document.body).scrollIntoView();
});
link.open(showState);
