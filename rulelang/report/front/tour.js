// Going from one place of a set to the next. A place is `[record, start, stop]`.

class Tour {
  /** `pageOf(key, number)` gets some of a set's places, as `place_sets.py` gives them. */
  constructor(pageOf) {
    this.pageOf = pageOf;
  }

  async placeAt(key, index) {
    const size = (await this.pageOf(key, 0))?.size;
    return (await this.pageOf(key, Math.floor(index / size)))?.places[index % size];
  }

  /** The set, the index of its last place that starts at or before a position, and that place if it holds it. */
  async locate(key, record, at) {
    const set = await this.pageOf(key, 0), isLater = ([other, start]) => other > record || (other === record && start > at);
    if (!set?.total) return { set, index: -1 };
    const number = Math.max(firstWhere(set.heads.length, (n) => isLater(set.heads[n])) - 1, 0);
    const page = await this.pageOf(key, number);
    if (!page) return { set, index: set.size - 1 };
    let index = number * set.size + firstWhere(page.places.length, (n) => isLater(page.places[n])) - 1;
    // Several features may start together, so the one that was gone to is remembered.
    const last = page.places[this.index - number * set.size];
    if (last?.[0] === record && last[1] === at) index = this.index;
    const place = page.places[index - number * set.size];
    return { set, index, place: place?.[0] === record && at < place[2] ? place : undefined };
  }

  /** The next or the previous place, round the ends; with a step of 0, the first. */
  async step(key, record, at, step) {
    const { set, index, place } = await this.locate(key, record, at);
    if (!set?.total) return undefined;
    const count = (await this.pageOf(key, set.heads.length - 1)) ? set.total : set.size;
    this.index = step && (index + (step < 0 && !place ? 0 : step) + count) % count;
    return this.placeAt(key, this.index);
  }

  show(found, isFile) {
    byId("tour").hidden = !found;
    if (!found) return;
    const { set, index, place } = found, isCut = isFile && set?.total > set?.size;
    byId("touring").textContent = set?.title ?? "";
    const stop = !set?.total ? "no place" : place ? `${inFull(index + 1)} of ${inFull(set.total)}` : counted(set.total, "place");
    byId("stop").textContent = stop + (isCut ? ` (this file has the first ${inFull(set.size)})` : "");
  }
}
