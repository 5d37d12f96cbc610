// Which tiles cover a stretch of a record. See `record_tiles.py` for what they hold.

const MOST_FINE_TILES = 100;

class Tiling {
  /** `arrived` is called when a tile comes that was missed. */
  constructor(supply, [bins, step], record, length, arrived) {
    Object.assign(this, { supply, bins, step, record, length, arrived, top: 0, awaited: new Set() });
    while (bins * step ** this.top < length) this.top++;
  }

  /** A tile; null if it is not to be had; undefined if it has been asked for. */
  tile(part, level, number) {
    const entry = this.supply.entry([part, this.record, level, number]);
    if (entry.answer === undefined && !this.awaited.has(entry)) {
      this.awaited.add(entry);
      entry.promise.then(() => this.awaited.delete(entry) && this.arrived());
    }
    return entry.answer;
  }

  /** The pieces from one position up to another, in bins of at most `most` positions if they can be. */
  pieces(part, from, to, most) {
    let level = clamp(Math.floor(Math.log(most) / Math.log(this.step)), 0, this.top);
    // A file may have a stretch position by position, and yet not in bins of the size that suits.
    const lacks = (each) => this.supply.holds?.(part, this.record, each, Math.floor((to - 1) / this.bins / this.step ** each)) === false;
    if (lacks(level) && (!lacks(0) || lacks(this.top)) && to - from < MOST_FINE_TILES * this.bins) level = 0;
    const width = this.bins * this.step ** level, pieces = [];
    for (let start = Math.floor(from / width) * width; start < to && from < to; start += width) {
      const piece = { from: Math.max(from, start), to: Math.min(to, start + width) };
      const tile = this.tile(part, level, start / width);
      Object.assign(piece, { tile, start, size: this.step ** level, isAwaited: tile === undefined, isAbsent: tile === null });
      // A coarser tile stands in for one that is on its way, or was left out.
      for (let above = level + 1; !piece.tile && above <= this.top; above++) {
        const size = this.step ** above, number = Math.floor(start / (this.bins * size));
        const coarse = piece.isAbsent ? this.tile(part, above, number) : this.supply.peek(part, this.record, above, number);
        if (coarse) Object.assign(piece, { tile: coarse, start: number * this.bins * size, size });
      }
      pieces.push(piece);
    }
    return pieces;
  }

  /** The tile that has one position by itself, and its index there. */
  async at(part, position) {
    return [await this.supply.ask(part, this.record, 0, Math.floor(position / this.bins)), position % this.bins];
  }
}
