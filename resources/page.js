// Plays the steps packed into this page. Users' words only ever become textContent.
"use strict";

const byId = (id) => document.getElementById(id);
const phone = matchMedia("(max-width: 760px), (max-height: 500px)");
const sideways = matchMedia("(max-height: 500px) and (min-width: 560px)");
const percent = (share) => `${100 * share}%`;

async function unpack(script) {
  const bytes = Uint8Array.from(atob(script.textContent), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

function element(tag, properties = {}, style = {}) {
  const made = Object.assign(document.createElement(tag), properties);
  Object.assign(made.style, style);
  return made;
}

function showSvg(holder, text) {
  const parsed = text && new DOMParser().parseFromString(text, "image/svg+xml").documentElement;
  holder.replaceChildren(parsed);
}

function showPicture(frame, overlay, webp, { svg, box }, size, wide) {
  const [left, top, width, height] = box.map((at, i) => at / size[i % 2]);
  frame.hidden = !webp;
  if (webp) frame.src = `data:image/webp;base64,${webp}`;
  Object.assign(frame.style, {
    left: percent(left), top: percent(top), width: percent(width), height: percent(height),
    imageRendering: wide || box[2] < 400 ? "auto" : "pixelated",
  });
  showSvg(overlay, svg);
}

// Blame's two futures. They open at the moment of the real outcome.
class Futures {
  timer = 0;

  open(futures, wide) {
    clearTimeout(this.timer);
    Object.assign(this, { futures, wide });
    byId("futures").hidden = !futures;
    if (!futures) return;
    byId("sides").replaceChildren(...futures.sides.map(({ title, summary, pictures }) => {
      const stage = element("div", { className: "stage" }, { aspectRatio: futures.size.join(" / ") });
      stage.append(element("img", { alt: title }), element("div"));
      const [side, words] = [element("div"), element("p")];
      words.append(element("b", { textContent: `${title}. ` }), summary);
      stage.hidden = !Object.keys(pictures).length;
      side.append(words, stage);
      return side;
    }));
    byId("futures-scrub").max = futures.stops.length - 1;
    this.show(futures.outcome);
  }

  toggle() {
    if (!this.futures) return;
    byId("futures").scrollIntoView({ block: "nearest" });
    if (this.playing) this.show(this.place);
    else this.show(0, true);
  }

  show(place, playOn = false) {
    clearTimeout(this.timer);
    const { sides, stops, size } = this.futures;
    const [since, seconds, when] = stops[place];
    Object.assign(this, { place, playing: playOn && place + 1 < stops.length });
    byId("futures-play").textContent = this.playing ? "Pause both" : "Play both";
    byId("futures-scrub").value = place;
    byId("futures-step").textContent = when;
    sides.forEach(({ pictures }, side) => {
      const kept = Math.max(...Object.keys(pictures).map(Number).filter((at) => at <= since));
      const [frame, overlay] = byId("sides").children[side].lastChild.children;
      if (pictures[kept]) showPicture(frame, overlay, pictures[kept].webp, pictures[kept], size, this.wide);
    });
    if (this.playing) {
      this.timer = setTimeout(() => this.show(place + 1, true), 1000 * Math.min(seconds, 1));
    }
  }
}

// Blame's grid. Tab reaches only the chosen cell, and the arrows then move within it.
function showGrid(grid) {
  byId("grid").hidden = !grid;
  if (!grid) return;
  const table = element("table");
  const heading = (scope) => (textContent) => element("th", { textContent, scope });
  table.insertRow().append(...["Step", ...grid.steps].map(heading("col")));
  let chosen;
  const choose = (cell) => {
    if (chosen) Object.assign(chosen, { tabIndex: -1, ariaCurrent: false });
    chosen = Object.assign(cell, { tabIndex: 0, ariaCurrent: true });
    byId("cell-words").textContent = cell.ariaLabel;
  };
  const cells = grid.rows.map((cellsOfRow, row) => {
    const line = table.insertRow();
    line.append(heading("row")(grid.names[row]));
    return cellsOfRow.map(([className, textContent, ariaLabel], column) => {
      const cell = element("button", { className, textContent, ariaLabel, tabIndex: -1 });
      cell.onclick = () => {
        choose(cell);
        byId("cell-words").scrollIntoView({ block: "nearest" });
      };
      cell.onkeydown = (event) => {
        const way = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
        if (!way || event.altKey) return;
        event.preventDefault();
        event.stopPropagation();
        choose(cells[row + way[0]]?.[column + way[1]] ?? cell);
        chosen.focus();
      };
      return line.insertCell().appendChild(cell);
    });
  });
  byId("cells").replaceChildren(table);
  choose(cells[grid.chosen[0]][grid.chosen[1]]);
  byId("cells").scrollLeft = chosen.parentNode.offsetLeft - 0.6 * byId("cells").clientWidth;
}

class Player {
  futures = new Futures();
  place = 0;
  picture = 0;
  ghost = false;
  whyNot = true;
  playing = false;
  step = null;
  timer = 0;
  due = 0;
  speed = 1;
  // Moves wait for each other, since each depends on the picture that the last one reached.
  moves = Promise.resolve();

  constructor(run) {
    this.run = run;
    this.packed = document.querySelectorAll("script.step");
    this.method = run.method;
    this.last = run.steps.length - 1;
    const noted = new Set(run.notes.map((note) => note.first));
    const places = [...run.steps.keys()];
    this.blamed = places.filter((at) => run.steps[at].blamed);
    this.stops = places.filter((at) => run.steps[at].explained || run.steps[at].blamed || noted.has(at));
  }

  queue(move) {
    this.moves = this.moves.then(move).catch(showTrouble);
  }

  // The step's causes and sentences by the chosen method.
  get reading() {
    const { readings } = this.step;
    const keyed = (key) => readings.find((reading) => reading.key === key);
    return (this.whyNot && keyed("why not")) || keyed(this.method) || readings[0];
  }

  get ending() {
    return this.step.pictures.findIndex((picture) => picture.ending);
  }

  async go(place, atEnding = false) {
    clearTimeout(this.timer);
    this.step = await unpack(this.packed[place]);
    Object.assign(this, { place, whyNot: true });
    this.showStep();
    this.show(atEnding ? Math.max(this.ending, 0) : 0);
  }

  seek(place, atEnding) {
    this.setPlaying(false);
    if (this.run.steps[place]) return this.go(place, atEnding);
  }

  forward() {
    if (this.picture >= this.ending) return this.seek(this.place + 1);
    this.setPlaying(false);
    this.show(this.ending);
  }

  back() {
    if (!this.picture) return this.seek(this.place - 1, true);
    this.setPlaying(false);
    this.show(0);
  }

  nextStop = () => this.seek(this.stops.find((at) => at > this.place));
  nextBlame = () => this.seek(this.blamed.find((at) => at > this.place) ?? this.blamed[0]);
  previousStop = () => this.seek(this.stops.findLast((at) => at < this.place + (this.picture > 0)));

  setPlaying(playing) {
    clearTimeout(this.timer);
    this.playing = playing;
    this.due = performance.now();
    byId("play").textContent = playing ? "Pause" : "Play";
    byId("words").ariaLive = playing ? "off" : "polite";
    byId("countdown").hidden = true;
  }

  toggle() {
    this.setPlaying(!this.playing);
    if (!this.playing) return;
    const atEnd = this.place === this.last && this.picture === this.step.pictures.length - 1;
    return atEnd ? this.go(0) : this.show(this.picture, this.ghost);
  }

  toggleGhost() {
    this.setPlaying(false);
    this.show(0, !this.ghost);
  }

  choose(key) {
    this.setPlaying(false);
    this.whyNot = key === "why not";
    if (!this.whyNot) this.method = key;
    this.showReading();
    this.show(0, this.ghost);
  }

  nextMethod() {
    const { readings } = this.step;
    if (readings.length) this.choose(readings[(readings.indexOf(this.reading) + 1) % readings.length].key);
  }

  advance() {
    if (!this.playing) return;
    if (!this.picture && !this.ghost && this.step.ghostSeconds && this.reading.ghosts) this.show(0, true);
    else if (this.picture + 1 < this.step.pictures.length) this.show(this.picture + 1);
    else if (this.place < this.last) return this.go(this.place + 1);
    else this.setPlaying(false);
  }

  show(index, ghost = false) {
    this.picture = index;
    this.ghost = ghost && Boolean(this.reading?.ghosts);
    byId("ghost").ariaPressed = this.ghost;
    byId("previous").ariaDisabled = !(this.stops[0] < this.place + (index > 0));
    this.draw();
    if (!this.playing) return;
    // Counted from when it was due, so that drawing time does not slow the run.
    const seconds = this.ghost ? this.step.ghostSeconds : this.step.pictures[index].seconds;
    this.due = Math.max(this.due, performance.now() - 100) + (1000 * seconds) / this.speed;
    this.held = !index && seconds > 1;
    this.wait();
  }

  // A step that is held for reading counts down, or Play would look dead.
  wait() {
    const left = this.due - performance.now();
    const example = !this.ghost && this.reading?.ghosts ? this.step.ghostSeconds / this.speed : 0;
    byId("countdown").hidden = !this.held;
    byId("countdown").textContent = `Plays on in ${Math.max(1, Math.ceil(left / 1000 + example))} s · Skip`;
    clearTimeout(this.timer);
    if (left > 250) this.timer = setTimeout(() => this.wait(), 200);
    else this.timer = setTimeout(() => this.queue(() => this.advance()), left);
  }

  skip() {
    if (!this.playing || this.picture) return;
    Object.assign(this, { due: performance.now(), ghost: true });
    return this.advance();
  }

  setSpeed(speed) {
    const now = performance.now();
    this.due = now + ((this.due - now) * this.speed) / speed;
    this.speed = speed;
    if (this.playing) this.wait();
  }

  // The large drawing gives way to the small one before its labels get too small to read.
  draw() {
    const { sizes, wide } = this.run;
    const small = Number(phone.matches || byId("player").clientWidth - 28 < 0.8 * sizes[0][0]);
    const picture = this.step.pictures[this.picture];
    const overlays = this.ghost ? this.reading.ghosts : ((!this.picture && this.reading) || picture).overlays;
    byId("stage").classList.toggle("small", small);
    byId("stage").style.setProperty("--shape", sizes[small][0] / sizes[small][1]);
    showPicture(byId("frame"), byId("overlay"), picture.webp, overlays[small], sizes[small], wide);
  }

  showStep() {
    const { place, run } = this;
    const mark = run.steps[place];
    const reward = `reward ${Number(mark.reward.toPrecision(3))}`.replace("-", "−");
    const whereabouts = [`seed ${mark.seed}`, `step ${mark.index}`, reward, mark.ending];
    byId("place").textContent = whereabouts.filter(Boolean).join(" · ");
    Object.assign(byId("scrub"), { value: place, ariaValueText: byId("place").textContent });
    byId("next").ariaDisabled = !(this.stops.at(-1) > place);
    byId("marks").lastChild.setAttribute("d", `M${place} 0h1v100h-1z`);
    const here = (note) => note.first <= place && place <= note.last;
    byId("captions").replaceChildren(
      ...run.notes.filter(here).map((note) => element("p", { textContent: note.text, dir: "auto" })),
    );
    run.notes.forEach((note, at) => (byId("note-list").children[at].ariaCurrent = here(note)));
    const focused = byId("methods").contains(document.activeElement) && document.activeElement.value;
    const buttons = this.step.readings.map(({ key, name }) =>
      element("button", { textContent: name, value: key, onclick: () => this.queue(() => this.choose(key)) }),
    );
    byId("methods").replaceChildren(...buttons);
    buttons.find((button) => button.value === focused)?.focus({ preventScroll: true });
    this.steady();
    this.futures.open(this.step.blame?.futures, run.wide);
    showGrid(this.step.blame?.grid);
    const chance = this.step.blame?.chance;
    byId("chance").hidden = !chance;
    if (chance) byId("chance").firstChild.src = `data:image/svg+xml;base64,${chance}`;
  }

  // The words get the height of the longest reading, so that the switch below them stays still.
  steady() {
    const words = byId("words");
    words.style.minHeight = "";
    const above = words.parentNode === byId("causes").parentNode ? this.step.readings : [];
    const heights = above.map((reading) => (this.showWords(reading), words.offsetHeight));
    words.style.minHeight = `${Math.max(0, ...heights)}px`;
    this.showReading();
  }

  thumbnail(name) {
    const src = this.step.thumbnails?.[name];
    return src ? element("img", { src, alt: "", className: "thumbnail" }) : "";
  }

  showWords(reading) {
    const { run, step: { blame } } = this;
    const texts = {
      remarks: [blame?.warnings, reading?.remarks].filter(Boolean).join(" "),
      later: reading && blame?.later,
      basis: reading?.basis ?? (blame ? "" : "This step was not explained."),
      method: reading?.title,
      meaning: reading?.meaning,
    };
    for (const [id, text] of Object.entries(texts)) byId(id).textContent = text ?? "";
    const sentences = (reading ?? blame)?.sentences ?? [[[run.steps[this.place].action]], []];
    ["headline", "but-for"].forEach((id, at) =>
      byId(id).replaceChildren(...sentences[at].flatMap(([words, name]) => [words, this.thumbnail(name)])),
    );
    byId("stage").ariaLabel = byId("headline").textContent;
    byId("ghost").hidden = !reading?.ghosts;
  }

  showReading() {
    const { reading, run } = this;
    this.showWords(reading);
    byId("causes").hidden = !reading;
    byId("plot").hidden = !reading?.plot;
    showSvg(byId("curves"), reading?.plot ?? "");
    for (const button of byId("methods").children) button.ariaPressed = button.value === reading.key;
    byId("bars").replaceChildren(...(reading?.bars ?? []).flatMap((bar) => barRow(bar, run.colours, this.thumbnail(bar.name))));
  }
}

function barRow(bar, colours, thumbnail) {
  const span = (from, to) => ({
    left: percent(Math.min(from, to)), width: percent(Math.abs(to - from)),
  });
  const background = colours[bar.colour % colours.length];
  const track = element("div", { className: "track" });
  track.append(
    element("div", {}, { ...span(bar.zero, bar.end), background }),
    element("div", { className: "interval" }, span(bar.low, bar.high)),
  );
  const [name, figure] = [bar.name, bar.figure].map((textContent) => element("span", { textContent }));
  name.prepend(thumbnail);
  return [name, track, figure];
}

function drawTimeline({ steps, notes }) {
  const rewards = steps.map((step) => step.reward);
  const [low, high] = [Math.min(0, ...rewards), Math.max(0, ...rewards)];
  const height = (reward) => 96 - (60 * (reward - low)) / (high - low || 1);
  const block = (at, top, bottom, to = at) => `M${at + 0.1} ${top}H${to + 0.9}V${bottom}H${at + 0.1}z`;
  const where = (test, draw) => steps.map((step, at) => (test(step) ? draw(at) : ""));
  const layers = {
    rewards: rewards.map((reward, at) => block(at, height(reward), height(0))),
    crashed: where((step) => step.crashed, (at) => block(at, 36, 96)),
    blamed: where((step) => step.blamed, (at) => block(at, 36, 66)),
    explained: where((step) => step.explained, (at) => block(at, 6, 14)),
    noted: notes.map(({ first, last }) => block(first, 21, 29, last)),
    starts: where((step) => step.index === 0, (at) => `M${at} 0v100`),
    cursor: [],
  };
  const marks = byId("marks");
  marks.setAttribute("viewBox", `0 0 ${steps.length} 100`);
  for (const [name, shapes] of Object.entries(layers)) {
    const path = marks.appendChild(document.createElementNS(marks.namespaceURI, "path"));
    path.setAttribute("class", name);
    path.setAttribute("d", shapes.join(""));
    if (!shapes.join("")) byId("key").querySelector(`.${name}`)?.remove();
  }
  byId("scrub").max = steps.length - 1;
}

// Nothing above the notes changes its height on a wide screen, so their list stays still.
function arrange({ spread }) {
  let columns = { top: "", left: "player notes", right: "words causes futures grid chance plot" };
  if (spread) columns = { top: "player", left: "words futures grid chance", right: "notes causes plot" };
  if (phone.matches) columns = { top: "player words futures grid chance causes notes plot" };
  if (sideways.matches) columns = { left: "player", right: "words futures grid chance causes notes plot" };
  for (const [column, ids] of Object.entries(columns)) {
    byId(column).append(...ids.split(" ").filter(Boolean).map(byId));
  }
  // A phone's first screen is kept for the finding.
  if (phone.matches) byId("keys").before(byId("key"), byId("theme"));
  else {
    byId("player").append(byId("key"));
    document.querySelector("header").append(byId("theme"));
  }
}

function connect(player) {
  // On a phone, the frame may be far from what was tapped.
  const seen = (move, always = false) => () => player.queue(async () => {
    await move();
    if (phone.matches || always) byId("stage").scrollIntoView({ block: "nearest" });
  });
  const keys = {
    " ": seen(() => player.toggle()),
    ArrowLeft: seen(() => player.back()),
    ArrowRight: seen(() => player.forward()),
    Home: seen(() => player.seek(0)),
    End: seen(() => player.seek(player.last)),
    n: seen(player.nextStop),
    p: seen(player.previousStop),
    y: seen(player.nextBlame),
    g: seen(() => player.toggleGhost(), true),
    m: () => player.queue(() => player.nextMethod()),
    f: () => player.queue(() => player.futures.toggle()),
  };
  const buttons = {
    previous: "p", back: "ArrowLeft", play: " ", forward: "ArrowRight", next: "n", ghost: "g", why: "y",
    "futures-play": "f",
  };
  for (const [id, key] of Object.entries(buttons)) byId(id).onclick = keys[key];

  const { steps, notes } = player.run;
  for (const note of notes) {
    const button = element("button", { onclick: seen(() => player.seek(note.first)) });
    button.append(
      element("b", { textContent: `Step ${steps[note.first].index}` }),
      element("span", { textContent: note.text || "Bookmark", dir: "auto" }),
    );
    byId("note-list").append(button);
  }

  // A drag asks for more steps than can be drawn, so only the latest is gone to.
  let wanted;
  const scrub = (place) => {
    wanted = place;
    seen(() => place === wanted && player.seek(place))();
  };
  const timeline = byId("timeline");
  timeline.onpointerdown = timeline.onpointermove = (event) => {
    if (event.type === "pointerdown" && !event.button) timeline.setPointerCapture(event.pointerId);
    else if (!timeline.hasPointerCapture(event.pointerId)) return;
    const { left, width } = timeline.getBoundingClientRect();
    scrub(Math.min(Math.max(Math.floor((steps.length * (event.clientX - left)) / width), 0), player.last));
  };
  timeline.onclick = () => {}; // Otherwise a browser gives a tap near its end to the next button.
  byId("scrub").oninput = (event) => scrub(Number(event.target.value));
  byId("futures-scrub").oninput = (event) => player.futures.show(Number(event.target.value));
  byId("speed").onchange = (event) => player.queue(() => player.setSpeed(Number(event.target.value)));
  byId("countdown").onclick = () => player.queue(() => player.skip());
  byId("theme").onclick = () => {
    const style = document.documentElement.style;
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    style.colorScheme = (style.colorScheme || system) === "dark" ? "light" : "dark";
  };
  // A clicked button gives up the focus, so that Space still plays and pauses.
  document.onclick = (event) => event.detail && event.target.closest("button")?.blur();
  // The speed menu keeps only Up, Down and Enter.
  document.onkeydown = (event) => {
    const action = keys[event.key] ?? keys[event.key.toLowerCase()];
    const own = event.key === " " ? "button" : event.key.length > 1 && "#futures-scrub";
    if (!action || (own && event.target.matches(own)) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  };
  phone.onchange = sideways.onchange = () => {
    arrange(player.run);
    window.onresize();
  };
  window.onresize = () => player.step && (player.draw(), player.steady());
}

function showTrouble() {
  let trouble = "This page is damaged. Ask for it again.";
  if (!window.DecompressionStream) trouble = "This page needs a newer browser.";
  if (!document.querySelector("footer")) trouble = "This page is incomplete: the file was cut short. Ask for it again.";
  byId("trouble").textContent = trouble;
  byId("fallback").hidden = false;
}

async function start() {
  if (!document.querySelector("footer")) return showTrouble();
  const run = await unpack(document.querySelector("script.run"));
  const player = new Player(run);
  const main = document.querySelector("main");
  main.classList.toggle("strip", run.wide || run.signals);
  arrange(run);
  drawTimeline(run);
  connect(player);
  byId("notes").hidden = !run.notes.length;
  byId("why").hidden = !player.blamed.length;
  player.queue(async () => {
    main.hidden = byId("theme").hidden = false;
    byId("fallback").hidden = true;
    await player.go(run.finding);
  });
}

// This script comes before the steps, so that it still runs in a file that was cut short.
document.addEventListener("DOMContentLoaded", () => start().catch(showTrouble));
