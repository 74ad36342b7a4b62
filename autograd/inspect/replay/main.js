// The controls, and the plot of memory that runs along the slider.

const PLAY_INTERVAL_MS = Math.max(60, Math.min(1200, 60000 / frames.length));

const byId = (id) => document.getElementById(id);
const lastFrame = frames.length - 1;
let current = 0;
let player = null;

function formatBytes(bytes) {
  const power = Math.min(3, Math.floor(Math.log10(Math.max(1, bytes)) / 3));
  return `${Number((bytes / 1000 ** power).toPrecision(3))} ${["bytes", "kB", "MB", "GB"][power]}`;
}

/** Returns the line that marks the current frame. */
function drawMemory() {
  const peak = largest(frames.map(({ held }) => held));
  const point = (at) => `${at},${100 - (100 * frames[at].held) / (peak || 1)}`;
  const plot = filled(byId("memory"), { viewBox: `0 0 ${lastFrame} 100` }, []);
  for (let first = 1, end = 1; first <= lastFrame; first = end) {
    const { phase } = frames[first];
    const points = [point(first - 1)];
    while (frames[end]?.phase === phase) points.push(point(end++));
    const area = svg("path", { d: `M${first - 1},100 ${points.join(" ")} V100z` });
    plot.append(svg("g", { class: phase }, area, svg("polyline", { points: points.join(" ") })));
  }
  byId("peak").textContent = `(peak ${formatBytes(peak)}; parameters are not counted)`;
  return plot.appendChild(svg("line", { class: "start", y1: 0, y2: 100 }));
}

/** A click goes to the node's part in the pass that is on show, and a second click to its part in the other. */
function visit(node) {
  const forward = (node.firstUse ?? node).frame;
  const { sweep, phase } = frames[current];
  const chosen = node.gradients.some((event) => event.sweep === sweep) ? sweep : node.gradients[0]?.sweep;
  const backward = node.gradients.findLast((event) => event.sweep === chosen)?.frame ?? forward;
  const [near, far] = phase === "backward" || phase === "end" ? [backward, forward] : [forward, backward];
  go(near === current ? far : near);
}

function show(at) {
  current = Math.max(0, Math.min(lastFrame, at));
  const frame = frames[current];
  document.body.className = frame.phase;
  graph.show(current);
  showDetail(frame);
  filled(cursor, { x1: current, x2: current }, []);
  byId("held").textContent = formatBytes(frame.held);
  byId("position").textContent = `step ${current} of ${lastFrame}`;
  byId("slider").value = current;
  byId("first").disabled = byId("back").disabled = current === 0;
  byId("last").disabled = byId("next").disabled = current === lastFrame;
  if (current === lastFrame) pause();
}

function pause() {
  clearInterval(player);
  player = null;
  byId("play").textContent = "Play";
}

function go(at) {
  pause();
  show(at);
}

const actions = {
  first: () => go(0),
  back: () => go(current - 1),
  next: () => go(current + 1),
  last: () => go(lastFrame),
  smaller: () => graph.zoom(0.8),
  larger: () => graph.zoom(1.25),
  play() {
    if (player !== null) return pause();
    show(current === lastFrame ? 0 : current + 1);
    player = setInterval(() => show(current + 1), PLAY_INTERVAL_MS);
    byId("play").textContent = "Pause";
  },
};
// A presenter's clicker sends Page Up and Page Down.
const KEYS = {
  Home: "first",
  ArrowLeft: "back",
  PageUp: "back",
  ArrowRight: "next",
  PageDown: "next",
  End: "last",
  p: "play",
};

document.title = byId("title").textContent = trace.title;
byId("counts").textContent = `${counted(records.length, "record")}, ${counted(trace.steps.length, "backward step")}`;
byId("slider").max = lastFrame;
// A page of few numbers can afford larger ones, for the back of the room.
const mostElements = largest(trace.tensors.map(({ shape }) => product(shape)));
if (trace.tensors.every(isSmall)) byId("detail").style.zoom = mostElements <= 2 ? 1.45 : mostElements <= 12 ? 1.2 : 1;
const graph = makeGraph(visit);
const cursor = drawMemory();

for (const [id, action] of Object.entries(actions)) byId(id).addEventListener("click", action);
byId("slider").addEventListener("input", (event) => go(Number(event.target.value)));
addEventListener("keydown", (event) => {
  if (!(event.key in KEYS) || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  actions[KEYS[event.key]]();
});
addEventListener("resize", () => graph.zoom(1));
// tape.html#12 opens at step 12.
const followAddress = () => go(parseInt(location.hash.slice(1), 10) || 0);
addEventListener("hashchange", followAddress);
followAddress();
