// Polls status.json and draws it. Text reaches the document as text nodes and in no other way.
"use strict";

const POLL_MS = 1000;
const PATIENCE_MS = 5000;
const SPARK_S = 60;
const COUNTERS_S = 300;
const ROUTES_SHOWN = 40;
const OUTCOMES = ["passed", "refused", "shadowed"];

// `column` is the place in a row of the daemon's history.
const LAYERS = {
  kernel: {
    member: "kernel",
    unit: "packets",
    series: [
      { tone: "passed", label: "Passed", column: 4 },
      { tone: "dropped", label: "Dropped", column: 5, reasons: "drops" },
      { tone: "shadowed", label: "Would drop", column: 6, reasons: "shadow_drops" },
    ],
  },
  http: {
    member: "requests",
    unit: "requests",
    series: [
      { tone: "passed", label: "Passed", column: 1 },
      { tone: "refused", label: "Refused", column: 2, reasons: "refusals" },
      { tone: "shadowed", label: "Would refuse", column: 3, reasons: "shadow_refusals" },
    ],
  },
};

const REASONS = {
  over_limit: "Over a limit",
  rejections: "Too many bad keys",
  unauthorized: "No valid key",
  connections: "Too many connections",
  packets: "Too many packets",
  prefix_connections: "Too many connections from a network",
  newcomers: "Too many newcomers",
};

const MODES = { xdp: "native XDP", "xdp-generic": "generic XDP", tc: "TC" };

let latest = null;
let previous = null;
let routeTrails = new Map();
let counterTrail = [];
const pointers = new Map(); // where the pointer is over a chart, in pixels from its left

const find = (selector) => document.querySelector(selector);
const whole = new Intl.NumberFormat("en").format;
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

function brief(value) {
  if (value >= 10000) return compact.format(value);
  return whole(value >= 10 ? Math.round(value) : Math.round(value * 10) / 10);
}

function duration(seconds) {
  const [days, hours, minutes] = [86400, 3600, 60].map((unit) => Math.floor(seconds / unit));
  if (days) return `${days}d ${hours % 24}h`;
  if (hours) return `${hours}h ${minutes % 60}m`;
  if (!minutes) return `${seconds}s`;
  return seconds % 60 ? `${minutes}m ${seconds % 60}s` : `${minutes}m`;
}

function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

// Charts. A series is { tone, points }, and a point is [seconds ago, value].

function curves(series, x, y) {
  const drawn = series.filter(({ points }) => points.length > 1);
  return drawn.map(({ tone, points }) => {
    const line = points.map(([age, value]) => `${x(age).toFixed(1)},${y(value).toFixed(1)}`);
    const floor = [points.at(-1), points[0]].map(([age]) => `${x(age)},${y(0)}`);
    return shape("g", { class: tone },
      shape("polygon", { class: "area", points: [...line, ...floor].join(" ") }),
      shape("polyline", { class: "curve", points: line.join(" ") }));
  });
}

const peak = (series) => Math.max(1, ...series.flatMap(({ points }) => points.map(([, y]) => y)));

// The least of 1, 2, 3, 4, 6, 8, 10, 20… that is high enough. Their halves are round too.
function ceiling(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [1, 2, 3, 4, 6, 8, 10].find((step) => step * power >= value);
}

// Returns the age under the pointer, or 0.
function drawChart(svg, series) {
  const { width, height } = svg.getBoundingClientRect();
  const [left, top, bottom] = [40, 6, height - 20];
  const oldest = series[0].points[0]?.[0] ?? 0;
  const span = Math.min(300, 60 * Math.max(1, Math.ceil(oldest / 60)));
  const highest = ceiling(Math.max(2, peak(series)));
  const x = (age) => width - (Math.min(age, span) / span) * (width - left);
  const y = (value) => bottom - (value / highest) * (bottom - top);
  const label = (text, atX, atY, anchor) =>
    shape("text", { x: atX, y: atY, "text-anchor": anchor }, text);
  const pointer = Math.max(left, pointers.get(svg) ?? width);

  svg.replaceChildren(
    ...[0, highest / 2, highest].flatMap((value) => [
      shape("line", { class: "grid", x1: left, x2: width, y1: y(value), y2: y(value) }),
      label(compact.format(value), left - 8, y(value) + 4, "end"),
    ]),
    label(`${duration(span)} ago`, left, height - 3, "start"),
    label(duration(span / 2), x(span / 2), height - 3, "middle"),
    label("now", width, height - 3, "end"),
    ...curves(series, x, y));
  if (pointers.has(svg))
    svg.append(shape("line", { class: "cursor", x1: pointer, x2: pointer, y1: top, y2: bottom }));
  return ((width - pointer) / (width - left)) * span;
}

function spark(trail) {
  const pointsOf = (tone) => trail.map((rates, i) => [trail.length - 1 - i, rates[tone]]);
  const series = OUTCOMES
    .filter((tone) => tone === "passed" || trail.some((rates) => rates[tone]))
    .map((tone) => ({ tone, points: pointsOf(tone) }));
  const highest = peak(series);
  const x = (age) => 180 - (age / SPARK_S) * 180;
  const y = (value) => 21 - (value / highest) * 20;
  return shape("svg", { class: "spark", "aria-hidden": true }, ...curves(series, x, y));
}

// Rates

function ratesOf(column) {
  const rows = latest.history;
  return rows.slice(1).map((row, i) => [
    (rows.at(-1)[0] - row[0]) / 1000,
    (1000 * (row[column] - rows[i][column])) / Math.max(1, row[0] - rows[i][0]),
  ]);
}

function rateSincePoll(now, before = 0) {
  if (!previous) return 0;
  return (1000 * Math.max(0, now - before)) / Math.max(1, latest.clock_ms - previous.clock_ms);
}

function remember(status) {
  const restarted = latest?.started !== status.started;
  [previous, latest] = [restarted ? null : latest, status];

  const before = new Map(previous?.routes.map((route) => [route.route, route]));
  routeTrails = new Map(status.routes.map((route) => {
    const earlier = before.get(route.route);
    const rates = earlier && Object.fromEntries(OUTCOMES.map(
      (tone) => [tone, rateSincePoll(route[tone], earlier[tone])]));
    return [route.route, rates ? [...routeTrails.get(route.route), rates].slice(-SPARK_S - 1) : []];
  }));
  counterTrail = [...counterTrail, [status.clock_ms, status.store.counters]].filter(
    ([at]) => at <= status.clock_ms && at >= status.clock_ms - 1000 * COUNTERS_S);
}

// Sections

function rateCell(rate, className) {
  const text = rate === undefined ? "–" : brief(rate);
  return element("td", rate ? className : `${className} zero`, text);
}

function reasonRows(layer) {
  const commonestFirst = (totals) => Object.entries(totals).sort((a, b) => b[1] - a[1]);
  const rows = layer.series.filter((series) => series.reasons).flatMap(({ tone, reasons }) =>
    commonestFirst(latest[layer.member][reasons]).map(([name, total]) => {
      const words = REASONS[name] ?? capitalised(name.replaceAll("_", " "));
      const before = previous?.[layer.member]?.[reasons][name];
      return element("tr", tone,
        element("td", "", tone === "shadowed" ? `${words} (shadow)` : words),
        rateCell(previous ? rateSincePoll(total, before) : undefined, ""),
        element("td", "", whole(total)));
    }));
  const none = Object.assign(element("td", "none", "Nothing so far"), { colSpan: 3 });
  return rows.length ? rows : [element("tr", "", none)];
}

function drawLayer(id, detail) {
  const layer = LAYERS[id];
  const series = layer.series
    .filter(({ tone }) => tone !== "shadowed" || latest.shadow || latest[layer.member].shadowed)
    .map((one) => ({ ...one, points: ratesOf(one.column) }));
  const age = drawChart(find(`#${id} .chart`), series);

  find(`#${id} .detail`).textContent = age >= 1 ? `${duration(Math.round(age))} ago` : detail;
  find(`#${id} .figures`).replaceChildren(...series.map(({ tone, label, points }) => {
    const [, past] = points.findLast(([ago]) => ago >= age - 0.5) ?? [0, 0];
    // Over the same span as the reasons below, so that they add up to it.
    const present = rateSincePoll(latest[layer.member][tone], previous?.[layer.member][tone]);
    const rate = previous && age < 1 ? present : past;
    return element("div", `figure ${tone}`,
      element("b", "", brief(rate)), element("span", "", `${label} ${layer.unit}/s`));
  }));
  find(`#${id} tbody`).replaceChildren(...reasonRows(layer));
}

// In the file's order; of very many, the busiest.
function drawRoutes() {
  const total = (route) => route.passed + route.refused + route.shadowed;
  const ranked = [...latest.routes].sort((a, b) => total(b) - total(a));
  const busiest = new Set(ranked.slice(0, ROUTES_SHOWN));
  const shown = latest.routes.filter((route) => busiest.has(route));

  find("#routes .detail").textContent = shown.length < latest.routes.length
    ? `the busiest ${shown.length} of ${whole(latest.routes.length)}` : "";
  find("#routes tbody").replaceChildren(...shown.map((route) => {
    const trail = routeTrails.get(route.route);
    const rates = trail.at(-1) ?? {};
    return element("tr", "",
      element("td", "", route.route),
      element("td", "wide", spark(trail)),
      rateCell(rates.passed, ""),
      rateCell(rates.refused, "refused"),
      rateCell(rates.shadowed, "shadowed shadow-only"),
      element("td", "wide", whole(total(route))));
  }));
}

function drawStore() {
  const { store } = latest;
  const points = counterTrail.map(([at, count]) => [(latest.clock_ms - at) / 1000, count]);
  const faults = [
    ["Failures", store.failures],
    ["Decided during an outage", store.degraded_decisions],
    ["Decided on a shared counter", store.overflow_decisions],
  ];
  const facts = [
    ["Counters", `${whole(store.counters)} of ${compact.format(store.max_counters)}`],
    ["Accounts, keys", `${whole(store.accounts)} · ${whole(store.keys)}`],
    ["Bans, allows", `${whole(store.bans)} · ${whole(store.allows)}`],
    ["Overrides", whole(store.overrides)],
    ...faults.filter(([, count]) => count).map(([name, count]) => [name, whole(count), "dropped"]),
  ];

  find("#store .detail").textContent = `${store.kind} · ${store.healthy ? "healthy" : "failing"}`;
  Object.assign(find("#store .problem"), {
    hidden: store.healthy && !store.has_warning,
    textContent: `It has a ${store.healthy ? "warning" : "problem"}. See sluicectl status.`,
  });
  drawChart(find("#store .chart"), [{ tone: "counters", points }]);
  find("#store dl").replaceChildren(...facts.flatMap(([name, value, tone = ""]) =>
    [element("dt", "", name), element("dd", tone, value)]));
}

function showState(tone, words) {
  const badge = find("#state");
  badge.className = `badge ${tone}`;
  // A screen reader announces every change.
  if (badge.textContent !== words) badge.textContent = words;
}

function draw() {
  if (!latest) return;
  const { kernel, upstream_failures: failures } = latest;

  document.body.classList.toggle("alone", !kernel);
  document.body.classList.toggle("has-shadow", latest.shadow || latest.requests.shadowed > 0);
  find("#about").textContent = [
    `version ${latest.version}`,
    `up ${duration(latest.uptime_s)}`,
    counted(latest.workers, "worker"),
  ].join(" · ");
  find("#kernel .absent").hidden = Boolean(kernel);
  if (kernel) {
    const describe = ({ name, mode }) => `${name}: ${MODES[mode] ?? "detached"}`;
    drawLayer("kernel", kernel.interfaces.map(describe).join(" · "));
  }
  drawLayer("http", counted(latest.connections, "connection") +
    (failures ? ` · ${counted(failures, "upstream failure")}` : ""));
  drawRoutes();
  drawStore();
}

function stateOf({ store, kernel, shadow }) {
  if (!store.healthy) return ["dropped", "Store failing"];
  if (kernel?.interfaces.some(({ mode }) => !mode)) return ["refused", "Filter detached"];
  return shadow ? ["shadowed", "Shadow mode"] : ["passed", "Enforcing"];
}

async function poll() {
  const status = await fetch("status.json", { signal: AbortSignal.timeout(PATIENCE_MS) })
    .then((response) => response.json())
    .catch(() => null);

  setTimeout(poll, POLL_MS);
  document.body.classList.toggle("stale", !status);
  showState(...(status ? stateOf(status) : ["dropped", "Not answering"]));
  if (status) {
    remember(status);
    draw();
  }
}

for (const svg of document.querySelectorAll(".layer .chart")) {
  svg.addEventListener("pointermove", (event) => {
    pointers.set(svg, event.clientX - svg.getBoundingClientRect().left);
    draw();
  });
  svg.addEventListener("pointerleave", () => {
    pointers.delete(svg);
    draw();
  });
}
addEventListener("resize", draw);
poll();
