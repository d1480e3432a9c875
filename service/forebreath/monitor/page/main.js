// Listens to the monitor's events, keeps a card for each target, and raises the alarm when they stop.

import { Card, element, write } from "./card.js";

const SILENCE_MS = 700; // Events come every 100 ms.
const MAX_LAG_MS = 2000;
const RECONNECT_MS = 500;
const DRAW_MS = 200;

const cards = new Map();
const part = (selector) => document.querySelector(selector);
let watchdog;
let changed = false;

function raiseAlarm(title, text) {
  part("#alarm").hidden = false;
  part("#empty").hidden = true;
  write(part("#alarm h2"), `✖ ${title}`);
  write(part("#alarm p"), text);
  write(part("#summary"), "");
  part("#problems").replaceChildren();
  document.title = `✖ ${title} · forebreath`;
  cards.forEach((card) => card.blank());
  changed = false;
}

function disconnected() {
  raiseAlarm("NO CONNECTION", "The service has stopped, or this page cannot reach it. Trying again.");
}

function showTargets({ targets, now }) {
  const names = new Set(targets.map(({ name }) => name));
  for (const [name, card] of cards) {
    if (!names.has(name)) {
      card.remove();
      cards.delete(name);
    }
  }
  for (const target of targets) {
    if (!cards.has(target.name)) {
      cards.set(target.name, new Card(target.name));
      part("main").append(cards.get(target.name).root);
      part("nav").append(cards.get(target.name).chip);
    }
    cards.get(target.name).update(target, now);
  }
  part("nav").hidden = cards.size < 2;
  changed = true;
}

function show(event) {
  if (!event.alive) return raiseAlarm("SERVICE NOT RESPONDING", "No predictions are being published.");
  const count = event.targets.length;
  const usable = event.targets.filter(({ status }) => status === "ok").length;
  const summary = count ? `${usable} of ${count} ${count === 1 ? "target" : "targets"} OK` : "Running";
  part("#alarm").hidden = true;
  part("#empty").hidden = count > 0;
  write(part("#summary"), summary);
  write(part("#settings"), `horizon ${Math.round(1000 * event.horizon)} ms · frame ${event.frame}`);
  part("#problems").replaceChildren(...event.problems.map((problem) => element("li", problem)));
  document.title = `${summary} · forebreath`;
  showTargets(event);
}

function expectEvent() {
  clearTimeout(watchdog);
  watchdog = setTimeout(disconnected, SILENCE_MS);
}

function connect() {
  const events = new EventSource("events");
  let leastDelay = Infinity;
  // A browser gives up for good on some errors, so the page does its own retrying.
  events.onerror = () => {
    events.close();
    disconnected();
    setTimeout(connect, RECONNECT_MS);
  };
  events.onmessage = ({ data }) => {
    expectEvent();
    const snapshot = JSON.parse(data);
    if (!snapshot) return; // The monitor is still connecting to the service.
    if (snapshot.alive) {
      // Events that have queued up on the way must not be shown as the present.
      const delay = performance.now() - 1000 * snapshot.now;
      leastDelay = Math.min(leastDelay, delay);
      if (delay - leastDelay > MAX_LAG_MS) return events.onerror();
    }
    show(snapshot);
  };
}

setInterval(() => {
  if (changed && !document.hidden) cards.forEach((card) => card.draw());
  changed = false;
}, DRAW_MS);
connect();
