// The mouse and the finger on the tracks: a click asks why, a drag moves, and hovering tells values.

class Pointer {
  /** `pick(position, subject, isOnOtherStrand)` is called on a click. */
  constructor(strip, pick) {
    Object.assign(this, { strip, pick, tip: byId("tip") });
    const { box } = strip, whole = byId("whole");
    box.addEventListener("pointerdown", ({ clientX }) => { this.held = { clientX, first: strip.first }; });
    addEventListener("pointermove", (event) => this.drag(event));
    for (const end of ["pointerup", "pointercancel"]) addEventListener(end, () => setTimeout(() => { this.held = null; }));
    box.addEventListener("pointermove", (event) => this.hover(event));
    box.addEventListener("pointerleave", () => { this.tip.hidden = true; });
    box.addEventListener("click", (event) => this.held?.hasMoved || this.click(event));
    box.addEventListener("dblclick", (event) => strip.zoom(4, this.under(event).at));
    box.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    whole.onpointerdown = whole.onpointermove = ({ buttons, offsetX }) => {
      if (buttons === 1) strip.look(((offsetX - strip.left) / strip.room) * strip.length - strip.room / strip.scale / 2, strip.scale);
    };
  }

  under({ target, offsetX, offsetY }) {
    const lane = this.strip.lanes.find(({ canvas }) => canvas === target);
    const box = lane?.boxes?.findLast(({ left, right, top, bottom }) => offsetX >= left && offsetX <= right && offsetY >= top && offsetY <= bottom);
    return { lane, span: box?.span, at: this.strip.positionAt(offsetX), isCaption: offsetX < this.strip.left };
  }

  drag({ clientX, buttons }) {
    const { held, strip } = this;
    if (!held || buttons !== 1 || !(held.hasMoved ||= Math.abs(clientX - held.clientX) > 4)) return;
    this.tip.hidden = true;
    strip.look(held.first - (clientX - held.clientX) / strip.scale, strip.scale);
  }

  wheel(event) {
    const { strip } = this, { deltaX, deltaY, shiftKey, ctrlKey, metaKey } = event, along = shiftKey ? deltaX || deltaY : deltaX;
    if (ctrlKey || metaKey) strip.zoom(Math.exp(-clamp(deltaY, -50, 50) / 100), this.under(event).at);
    else if (Math.abs(along) >= Math.abs(deltaY) && along) strip.look(strip.first + along / strip.scale, strip.scale);
    else return;
    event.preventDefault();
  }

  /** Where a pixel has many positions, a click goes to a feature's start or to the nearest mark. */
  async click(event) {
    const { strip } = this, { lane, span, at, isCaption } = this.under(event);
    if (!lane) return;
    if (isCaption) return this.pick(strip.at, lane.subject);
    const position = clamp(Math.floor(at), 0, strip.length - 1);
    if (span) {
      const [from, to, , , isOther] = span, start = (isOther ? to - 1 : from) + strip.length;
      return this.pick(strip.scale < 1 ? start % strip.length : position, undefined, isOther);
    }
    const reach = lane.stands && strip.scale < 1 ? Math.min(SNAP / strip.scale, 8 * strip.tiling.bins) : -1;
    search: for (let far = 0; far <= reach; far++) {
      for (const near of [position - far, position + far].filter((each) => each >= 0 && each < strip.length)) {
        const [tile, index] = await strip.tiling.at(lane.part, near);
        if (!tile) break search;
        if (lane.stands(tile, index)) return this.pick(near, lane.subject);
      }
    }
    this.pick(position, lane.subject);
  }

  hover(event) {
    const { strip, tip } = this, { lane: under, span, at, isCaption } = this.under(event), position = Math.floor(at);
    tip.hidden = !under || isCaption || position >= strip.length || this.held?.hasMoved || event.pointerType === "touch";
    if (tip.hidden) return;
    const rows = [];
    for (const lane of strip.lanes) {
      const piece = lane.scene?.pieces.find(({ from, to }) => from <= position && position < to);
      if (!piece?.tile) continue;
      const { tile, start, size } = piece, index = Math.floor((position - start) / size), first = start + index * size;
      if (!rows.length) {
        rows.push(size > 1 ? ["positions", `${inFull(first + 1)} to ${inFull(Math.min(first + size, strip.length))}`] : ["position", inFull(first + 1)]);
        const pause = tile.pauses?.find(([each]) => Math.abs(each - at) * strip.scale < SNAP + 1);
        if (pause) rows.push(["pause", duration(pause[1])]);
      }
      const told = lane.tell?.(tile, index, size);
      if (told) rows.push([lane.title, told]);
    }
    if (span) {
      const [from, to, , verdict, isOther] = span, notes = [verdict === 2 && under.mistake, isOther && "on the other strand"];
      rows.push([under.nameOf(span), [`${inFull(from + 1)} to ${inFull(to)}`, ...notes.filter(Boolean)].join(", ")]);
    }
    tip.replaceChildren(...rows.flat().map((text) => make("span", {}, text)));
    tip.hidden = !rows.length;
    const { clientX, clientY } = event, { offsetWidth, offsetHeight } = tip;
    tip.style.left = `${clientX + offsetWidth + 24 < innerWidth ? clientX + 16 : Math.max(clientX - offsetWidth - 16, 0)}px`;
    tip.style.top = `${clamp(clientY + 16, 0, innerHeight - offsetHeight)}px`;
  }
}
