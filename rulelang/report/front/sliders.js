// A slider and a box for each const. They change what the page shows, and never the file.

class Sliders {
  /** `send(values)` has the server show the theory with these values. */
  constructor(send) {
    Object.assign(this, { box: byId("sliders"), rows: new Map(), sending: 0 });
    const sendLatest = oneAtATime(() => send(Object.fromEntries([...this.rows].map(([name, { text }]) => [name, text.value.trim()]))));
    this.send = async () => {
      this.sending++;
      await sendLatest();
      this.sending--;
    };
  }

  show({ sliders = [], stopped, problem }) {
    const key = JSON.stringify(sliders.map(([name, written]) => [name, written]));
    const isNew = key !== this.key;
    if (isNew) {
      this.key = key;
      this.rows = new Map(sliders.map(([name, written]) => [name, this.row(name, written)]));
      this.box.replaceChildren(...[...this.rows.values()].map(({ element }) => element));
      this.box.hidden = !sliders.length;
    }
    // A value that was refused stays in its box, to be mended; one on its way is newer than these.
    if (isNew || (!this.sending && !problem)) for (const [name, , value] of sliders) this.rows.get(name).set(value);
    for (const control of this.box.querySelectorAll("input, button")) control.disabled = Boolean(stopped);
  }

  /** It runs from 0 to twice the written number, in steps of its last place or, if those are few, a tenth. */
  row(name, written) {
    const [, digits, decimals = "", unit] = written.match(/^([-+]?\d*(?:\.(\d+))?)(.*)$/), number = Number(digits);
    const reach = Math.max(2 * Math.abs(number), decimals ? 0 : 10) || 1;
    const step = `1e-${decimals.length + Number(Boolean(decimals) && reach * 10 ** decimals.length < 20)}`;
    const [min, max] = number < 0 ? [-reach, 0] : [number || unit ? 0 : -reach, reach];
    const range = make("input", { type: "range", min, max, step, ariaLabel: name });
    const text = make("input", { type: "text", ariaLabel: `${name}, as a number`, spellcheck: false });
    const reset = make("button", { title: `Back to ${written}`, ariaLabel: `Set ${name} back to ${written}` }, "\u21ba");
    const element = make("div", {}, make("span", { title: name }, name), range, text, reset);
    const set = (value) => {
      text.value = value;
      if (value.endsWith(unit)) range.value = value.slice(0, value.length - unit.length);
      element.className = value === written ? "" : "moved";
    };
    const choose = (value) => this.send(set(value));
    range.oninput = () => choose(Number(range.value) === number ? written : range.value + unit);
    text.onchange = () => choose(text.value.trim() || written);
    reset.onclick = () => choose(written);
    set(written);
    return { element, text, set };
  }
}
