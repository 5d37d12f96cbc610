// Small tools for elements, numbers and keys. The scripts are joined into one module.

const byId = (id) => document.getElementById(id);
const clamp = (value, low, high) => Math.max(low, Math.min(value, high));
const inFull = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${inFull(count)} ${noun}${count === 1 ? "" : "s"}`;

/** An element. Strings among its children become text, never markup. */
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

/** The first index at which a test holds, if it holds from some index on; or else the length. */
function firstWhere(length, holds) {
  let low = 0, high = length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (holds(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** Calls made while the work is going on become one more call, with the last one's arguments. */
function oneAtATime(work) {
  let waiting, running;
  return (...given) => {
    waiting = given;
    return running ??= (async () => {
      await null;
      try {
        while (waiting) {
          const taken = waiting;
          waiting = null;
          await work(...taken);
        }
      } finally {
        running = null;
      }
    })();
  };
}

/** `actions` has a function for each key. Keys with Ctrl, Alt or Meta are left to the browser. */
function onKeys(element, actions) {
  element.addEventListener("keydown", (event) => {
    if (!Object.hasOwn(actions, event.key) || event.ctrlKey || event.altKey || event.metaKey) return;
    if (actions[event.key](event) !== false) event.preventDefault();
  });
}

/** Makes many items one stop for the Tab key. The arrow keys move among them. */
function asOneStop(box, selector) {
  const move = (step) => {
    const items = [...box.querySelectorAll(selector)].filter((each) => each.offsetParent);
    items[clamp(items.indexOf(document.activeElement) + step, 0, items.length - 1)]?.focus();
  };
  box.querySelectorAll(selector).forEach((item, index) => { item.tabIndex = index ? -1 : 0; });
  if (box.isOneStop) return;
  box.isOneStop = true;
  onKeys(box, { ArrowDown: () => move(1), ArrowUp: () => move(-1) });
}
