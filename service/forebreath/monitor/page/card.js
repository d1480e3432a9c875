// One target's card. Whatever came from the wire goes in as textContent, never as markup.

import { Charts, History, TOLERANCE_MM, mark } from "./charts.js";

// Each status has a sign and a word, as well as a colour.
const LABELS = {
  ok: "✔ OK",
  warming_up: "◔ WARMING UP",
  unreliable: "✖ UNRELIABLE",
  stale: "■ STALE",
  expired: "✖ EXPIRED",
  unknown: "? UNKNOWN",
};
const AXES = ["x, left–right", "y, front–back", "z, foot–head"];

export function write(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

export function element(tag, ...content) {
  const node = document.createElement(tag);
  node.append(...content);
  return node;
}

const quantity = (value, digits, unit) => (value == null ? "–" : `${value.toFixed(digits)} ${unit}`);

function streamKey({ name }, index) {
  const glyph = element("span", `${mark(index).glyph} `);
  glyph.style.color = mark(index).color;
  return element("span", glyph, name);
}

export class Card {
  root = document.querySelector("#card").content.firstElementChild.cloneNode(true);
  chip = element("button"); // Keeps the status in sight when the card is not.
  #name;
  #history = new History();
  #charts = null;
  #streams = [];
  #axis = 2;
  #now = 0;
  #inView = false;
  #observer = new IntersectionObserver((entries) => (this.#inView = entries.at(-1).isIntersecting));

  constructor(name) {
    this.#name = name;
    this.chip.onclick = () => this.root.scrollIntoView({ block: "end" });
    write(this.#part(".name"), name);
    write(this.#part(".tolerance"), `${TOLERANCE_MM} mm tolerance`);
    this.#observer.observe(this.root);
  }

  remove() {
    this.#observer.disconnect();
    this.#charts?.remove();
    this.root.remove();
    this.chip.remove();
  }

  #part(selector) {
    return this.root.querySelector(selector);
  }

  #showStatus(status, reason) {
    if (this.root.dataset.status !== status) this.root.dataset.status = this.chip.dataset.status = status;
    write(this.chip, `${LABELS[status][0]} ${this.#name}`);
    write(this.#part(".status"), LABELS[status]);
    write(this.#part(".reason"), reason);
  }

  #showFigure(selector, value) {
    const over = value > TOLERANCE_MM;
    this.#part(selector).classList.toggle("over", over);
    write(this.#part(`${selector} b`), quantity(value, 1, "mm"));
    write(this.#part(`${selector} p`), value == null ? "" : `${over ? "▲ ABOVE" : "within"} ${TOLERANCE_MM} mm`);
  }

  #showStreams(streams) {
    if (JSON.stringify(streams) === JSON.stringify(this.#streams)) return;
    this.#streams = streams;
    this.#part(".streams").replaceChildren(...streams.map(streamKey));
    this.#part("tbody").replaceChildren(...streams.map((stream, index) => {
      const cells = [streamKey(stream, index), quantity(stream.rate, 1, "Hz"), quantity(stream.age, 2, "s")];
      const row = element("tr", ...[...cells, stream.live ? "live" : "LOST"].map((cell) => element("td", cell)));
      row.classList.toggle("over", !stream.live);
      return row;
    }));
  }

  update(target, now) {
    this.#now = now;
    this.#history.add(target, now);
    this.#showStatus(target.status, target.reason);
    this.#part(".simulated").hidden = !target.simulated;
    this.#showFigure(".error", target.error);
    this.#showFigure(".bound", target.bound);
    this.#showStreams(target.streams);
  }

  // With the service gone, no number may stay up as if it were current.
  blank() {
    this.#showStatus("unknown", "nothing is known of this target now");
    this.#showFigure(".error", null);
    this.#showFigure(".bound", null);
    this.#showStreams([]);
  }

  // Plots cost far more than text, so only those in view are made and drawn.
  draw() {
    if (!this.#inView) return;
    this.#charts ??= new Charts(this.#part(".position"), this.#part(".accuracy"));
    const select = this.#part("select");
    this.#axis = this.#history.liveliestAxis(this.#axis);
    write(select.options[0], `largest motion: ${AXES[this.#axis]}`);
    this.#charts.draw(this.#history, this.#now, select.value === "auto" ? this.#axis : +select.value, this.#streams);
  }
}
