// The place, as the address holds it. There records and positions count from 1, and here from 0.

const WRITE_EVERY = 120;

function placeInAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const index = (text) => (/^[1-9]\d*$/.test(text) ? text - 1 : undefined);
  const [first, last] = (given.get("show") ?? "").split("-").map(index);
  return {
    record: index(given.get("record")),
    at: index(given.get("position")),
    why: given.get("why") ?? undefined,
    places: given.get("places") ?? undefined,
    all: given.has("predicates") ? given.get("predicates") === "1" : undefined,
    shown: first <= last ? [first, last + 1] : undefined,
  };
}

/** Browsers refuse more than some changes of address a second, so those in between are dropped. */
const keepInAddress = oneAtATime(async (describe) => {
  const { record, at, why, places, all, shown } = describe();
  const fields = {
    record: record + 1, position: at + 1, why, places,
    predicates: all === undefined ? all : +all, show: shown && `${shown[0] + 1}-${shown[1]}`,
  };
  const given = Object.entries(fields).filter(([, value]) => value !== undefined);
  const hash = `#${new URLSearchParams(given)}`.replaceAll("%3A", ":"), before = placeInAddress();
  const isJump = before.record !== undefined && (before.record !== record || before.places !== places);
  if (hash !== location.hash) history[isJump ? "pushState" : "replaceState"](null, "", hash);
  await new Promise((resolve) => setTimeout(resolve, WRITE_EVERY));
});
