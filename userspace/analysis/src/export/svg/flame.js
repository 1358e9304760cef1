(() => {
  "use strict";
  const byId = (id) => document.getElementById(id);
  const data = JSON.parse(byId("data").textContent);
  const { margin, top, row, bottom, letter, padding } = data.geometry;
  const frames = byId("frames"), svg = frames.ownerSVGElement;

  const maker = (namespace) => (parent, tag, attributes = {}, text = "") => {
    const element = parent.appendChild(document.createElementNS(namespace, tag));
    for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
    element.textContent = text;
    return element;
  };
  const shape = maker(svg.namespaceURI), html = maker("http://www.w3.org/1999/xhtml");

  // The frames of a view, each before those below it. `end` is the index after the last of those.
  function parse(numbers) {
    const all = [], open = [];
    for (let at = 0; at < numbers.length; at += 3 + 2 * data.sides) {
      const [depth, name, colour, ...weights] = numbers.slice(at, at + 3 + 2 * data.sides);
      const [total, own] = [0, 1].map((odd) => weights.filter((_, index) => index % 2 === odd));
      const parent = open[depth - 1], whole = all[0]?.total ?? total;
      const size = total.reduce((sum, weight, side) => sum + weight / (whole[side] || 1), 0);
      const start = parent ? parent.filled : 0, index = all.length;
      if (parent) parent.filled += size;
      for (const done of open.splice(depth)) done.end = index;
      open.push({ index, depth, name, colour, total, own, parent, size, start, filled: start });
      all.push(open[depth]);
    }
    for (const done of open) done.end = all.length;
    return all;
  }

  // The numbers of the opposite view, given one that lacks nothing.
  function reverse(all) {
    const node = ({ name, colour }) => ({ name, colour, total: 0, own: 0, next: new Map() });
    const root = node(all[0]), numbers = [];
    for (const end of all.filter((frame) => frame.own[0])) {
      let at = root;
      for (let frame = end; at.total += end.own[0], frame.parent; frame = frame.parent) {
        const key = frame.name * data.colours.length + frame.colour;
        if (!at.next.has(key)) at.next.set(key, node(frame));
        at = at.next.get(key);
      }
      at.own += end.own[0];
    }
    for (const pending = [[root, 0]]; pending.length;) {
      const [{ name, colour, total, own, next }, depth] = pending.pop();
      numbers.push(depth, name, colour, total, own);
      for (const child of [...next.values()].sort((a, b) => a.total - b.total)) pending.push([child, depth + 1]);
    }
    return numbers;
  }

  const views = data.views.map(parse), whole = views[0][0].total, drawn = new WeakMap();
  let view = views[0], zoomed = view[0], isFound = [];

  const overlay = shape(svg, "foreignObject", { id: "overlay", width: "100%", height: "100%" });
  const controls = html(overlay, "div", { id: "controls" });
  const matched = html(controls, "span", { id: "matched" });
  const search = html(controls, "input", { id: "search", type: "search", placeholder: "Search ( / )" });
  const invert = html(controls, "button", { id: "invert", title: "From callees to their callers (i)" }, "Inverted");
  const reset = html(controls, "button", { id: "reset", title: "Show all (Esc)" }, "Reset zoom");
  const tip = html(overlay, "div", { id: "tip", hidden: "" });

  const percent = (weight, side) => `${(100 * weight / (whole[side] || 1)).toFixed(2)}%`;

  function amount(weight) {
    if (data.unit !== null) return `${weight.toLocaleString("en")} ${data.unit}`;
    const [scale, unit] = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"]].find(([it]) => weight >= it) ?? [1, "ns"];
    return `${+(weight / scale).toFixed(2)} ${unit}`;
  }

  const describe = (weights) => weights.map((it, side) => `${percent(it, side)} (${amount(it * data.step)})`).join(" → ");

  function fitted(name, room) {
    const letters = [...name.slice(0, 2 * room + 2)], width = (it) => it < "\u1100" ? 1 : 2;
    if (letters.reduce((sum, it) => sum + width(it), 0) <= room) return name;
    let used = 0;
    return room > 3 ? `${letters.filter((it) => (used += width(it)) < room).join("")}…` : "";
  }

  function box(frame, x, width, kind) {
    const y = top + row * frame.depth, isRest = frame.name < 0;
    drawn.set(shape(frames, "rect", {
      x, y, width: width - Math.min(width / 4, 1), height: row - 1, fill: data.colours[frame.colour],
      class: isRest ? "rest" : isFound[frame.name] ? "found" : kind,
    }), frame);
    const label = isRest ? "" : fitted(data.names[frame.name], Math.max(0, Math.floor((width - 2 * padding) / letter)));
    if (label) shape(frames, "text", { x: x + padding, y: y + 12 }, label);
  }

  function draw() {
    const width = svg.getBoundingClientRect().width, inner = Math.max(width - 2 * margin, 1);
    let depth = zoomed.depth;
    frames.replaceChildren();
    for (let frame = zoomed.parent; frame; frame = frame.parent) box(frame, margin, inner, "above");
    const scale = inner / (zoomed.size || 1);
    for (let at = zoomed.index; at < zoomed.end;) {
      let frame = view[at++];
      if (frame !== zoomed && frame.size * scale < 1.5) {
        // Those that follow it are narrower still.
        const { parent, start } = frame, total = parent.total.map(() => 0);
        for (at = frame.index; at < parent.end; at = view[at].end) view[at].total.forEach((it, side) => total[side] += it);
        frame = { ...frame, name: -1, total, own: [], size: parent.filled - start };
      }
      if (frame.size * scale < 0.5) continue;
      box(frame, margin + (frame.start - zoomed.start) * scale, frame.size * scale, "");
      depth = Math.max(depth, frame.depth);
    }
    svg.setAttribute("height", Math.max(top + row * (depth + 1) + bottom, innerHeight));
    byId("legend").setAttribute("transform", `translate(${width})`);
    invert.setAttribute("aria-pressed", data.inverted !== (view === views[1]));
    reset.disabled = zoomed === view[0];
    tip.hidden = true;
  }

  // A name matches if it has the text itself, or else as a regular expression. Only capitals mind case.
  function find() {
    const text = search.value, mindsCase = text !== text.toLowerCase();
    let pattern;
    try { pattern = new RegExp(text, mindsCase ? "" : "i"); } catch { /* It is only text. */ }
    isFound = data.names.map((name) => text !== "" &&
      ((mindsCase ? name : name.toLowerCase()).includes(text) || pattern?.test(name)));
    // What was left out of a view may match too, so each view gives a lower bound.
    const bounds = views.map((all) => {
      const sums = whole.map(() => 0);
      let isExact = true;
      for (let at = 1; at < all.length;) {
        const frame = all[at];
        if (isFound[frame.name]) frame.total.forEach((weight, side) => sums[side] += weight);
        isExact &&= frame.name >= 0;
        at = isFound[frame.name] ? frame.end : at + 1;
      }
      return { sums, isExact };
    });
    const shares = whole.map((_, side) => percent(Math.max(...bounds.map((it) => it.sums[side])), side));
    const bound = bounds.some((it) => it.isExact) ? "" : "at least ";
    matched.textContent = text && `${bound}${shares.join(" → ")} matched`;
    draw();
  }

  function zoom(frame) {
    zoomed = frame.name < 0 ? frame.parent : frame;
    draw();
  }

  function turn() {
    views[1] ??= parse(reverse(views[0]));
    view = views[1 - views.indexOf(view)];
    zoom(view[0]);
  }

  function point(event) {
    const frame = drawn.get(event.target);
    tip.hidden = !frame;
    if (!frame) return;
    const hasOwn = invert.getAttribute("aria-pressed") === "false" && frame.own.some(Boolean);
    tip.replaceChildren();
    html(tip, "b", {}, data.names[frame.name] ?? "Frames too narrow to draw");
    tip.append(`Total: ${describe(frame.total)}`, hasOwn ? `\nSelf: ${describe(frame.own)}` : "");
    const { left, top, width } = svg.getBoundingClientRect(), { clientX: x, clientY: y } = event;
    const isLow = y + 18 + tip.offsetHeight > innerHeight;
    tip.style.left = `${Math.max(0, Math.min(x - left + 12, width - tip.offsetWidth - 4))}px`;
    tip.style.top = `${y - top + (isLow ? -8 - tip.offsetHeight : 18)}px`;
  }

  function press(event) {
    if (event.key === "Escape") {
      if (event.target !== search) return zoom(view[0]);
      search.value = "";
      search.blur();
      find();
    } else if (event.ctrlKey || event.metaKey ? event.key === "f" : event.key === "/" && event.target !== search) {
      event.preventDefault();
      search.focus();
    } else if (event.key === "i" && event.target !== search && !event.ctrlKey && !event.metaKey) {
      turn();
    }
  }

  frames.addEventListener("click", (event) => drawn.has(event.target) && zoom(drawn.get(event.target)));
  svg.addEventListener("mousemove", point);
  svg.addEventListener("mouseleave", point);
  search.addEventListener("input", find);
  invert.addEventListener("click", turn);
  reset.addEventListener("click", () => zoom(view[0]));
  addEventListener("keydown", press);
  addEventListener("resize", draw);

  // From here on it fills the window.
  svg.classList.add("live");
  svg.removeAttribute("viewBox");
  svg.setAttribute("width", "100%");
  draw();
  // A scroll bar may have come, and taken some of the width.
  draw();
})();
