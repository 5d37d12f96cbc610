// What stands round the record: the leading figures, any problem, the legend and the notes.

function showHeading({ name, data, model, size, figures, counts, earlier, notes }, isLive) {
  const about = [data, counted(size[0], "record"), counted(size[1], "position")].filter(Boolean).join(" \u00b7 ");
  if (isLive) document.title = `${name}: rulelang view`;
  byId("title").replaceChildren(name + (model ? " (model)" : ""), make("small", {}, about));
  byId("figures").replaceChildren(...figures.map(([title, value, moved]) => make(
    "div", {}, make("b", {}, value),
    moved && make("i", { className: moved[0] === "+" ? "good" : "bad", title: `From ${earlier}` }, moved.replace("-", "\u2212")),
    make("span", {}, title),
  )));
  byId("counts").replaceChildren(...Object.entries(counts).map(([key, count]) => {
    const title = key === "wrong" ? "Visit them" : `Compared with ${earlier}`;
    const button = make("button", { className: key === "wrong" ? "" : key, title }, `${inFull(count)} ${key}`);
    button.dataset.places = key;
    return button;
  }));
  byId("left-out").hidden = !notes.length;
  byId("left-out").lastChild.replaceChildren(...notes.map((note) => make("li", {}, note)));
}

function showProblem({ problem, stopped, overview }) {
  const says = stopped ? ["The server has stopped. Run `rulelang view` again, and open its new address."] : problem?.says ?? [];
  byId("problem").hidden = !says.length;
  byId("problem").replaceChildren(make("b", {}, overview ? "This is the last good page. " : ""), says.join("\n"));
}

function showLegend({ classes, domain, spans }) {
  const keys = domain === "text" || classes.length > FEW_CLASSES + 1 ? [] : classes.slice(0, -1).map(({ name, colour }) => [name, colour]);
  if (spans?.observed && domain !== "text") keys.push(["matched", VERDICT_COLOURS[1]], ["missed or false", VERDICT_COLOURS[2]]);
  byId("legend").replaceChildren(...keys.map(([name, colour]) => make("span", {}, make("i", { style: `background:${colour}` }), name)));
}

/** The tables are HTML in which the server has escaped all text. Their links are one stop each. */
function showTables(html) {
  if (html !== undefined) byId("overall").innerHTML = html;
  for (const table of document.querySelectorAll(".linked")) asOneStop(table, "a");
}
