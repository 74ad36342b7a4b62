// The panel beside the graph, which says what happens in one frame.

const MOST_TERMS = 6;

const code = (text) => html("code", {}, text);
const sign = (text) => html("div", { class: "sign" }, text);
const note = (...text) => html("p", { class: "note" }, text);
const prose = (...text) => html("p", { class: "prose" }, text);
const figure = (name, tensor) => tensorView(name, tensor).element;
const heading = (phase, ...text) => html("h2", {}, html("span", { class: "phase" }, phase), text);
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

function group(title, items) {
  const figures = items.map(({ name, tensor }) => figure(name, tensor));
  return items.length > 0 && html("div", {}, html("h3", {}, title), html("div", { class: "row" }, figures));
}

function callOf(record) {
  const operand = ({ node, name, tensor }) =>
    node.kind === "constant" && name === "constant" && isScalar(tensor) ? formatNumber(elementsOf(tensor)[0]) : name;
  return code(
    `#${record.index}  ${record.name} = ${record.op}(${record.inputs.filter(Boolean).map(operand).join(", ")})`,
  );
}

/** The saved tensors, each with the name that it has on the tape if it is plainly one input or output. */
function savedOf(record) {
  const named = [...record.inputs.filter(Boolean), record.outputs[0]].filter(({ name }) => name !== "constant");
  return record.saved.map(({ name, tensor }) => {
    const [alias, another] = new Set(named.filter((other) => other.tensor === tensor).map((other) => other.name));
    return { name: alias && !another && alias !== name ? `${name} = ${alias}` : name, tensor };
  });
}

const ruleOf = (title, record) => record.rule && html("p", { class: "rule" }, title, code(record.rule));

function forwardDetail({ record, appendedBy }) {
  // An op may list what it saves among its outputs, so that a recorded sweep can differentiate through it.
  const outputs = record.outputs.filter(({ main, tensor }) => main || !record.saved.some((s) => s.tensor === tensor));
  return [
    heading(record.inRule ? "Appended" : "Forward", callOf(record)),
    appendedBy && note("With create_graph, the backward step of ", callOf(appendedBy), " ran this op on the tape."),
    html("div", { class: "groups" }, group("It reads", record.inputs.filter(Boolean)), group("It gives", outputs)),
    ruleOf("Its rule, for later", record),
    group("It saves for that rule", savedOf(record)) || note("It saves nothing."),
  ];
}

/** The contribution before and after sum_to_size. Pointing at a cell of either lights up one fiber and its sum. */
function reductionViews(whole, summed, reduced) {
  const caption = html("p", { class: "fiber" });
  const choose = (cell) => {
    if (cell >= elementsOf(reduced).length) return;
    const fiber = fiberOf(whole.shape, summed, cell);
    before.light(fiber);
    after.light([cell]);
    const known = fiber.slice(0, MOST_TERMS).filter((position) => position < elementsOf(whole).length);
    const terms = known.map((position) => formatNumber(elementsOf(whole)[position]));
    if (terms.length < fiber.length) terms.push(`… (${fiber.length} terms)`);
    const sum = terms.join(" + ").replaceAll("+ -", "- ") || "0";
    caption.textContent = `cell ${bracketed(indicesOf(cell, reduced.shape))}: ${sum} = ${formatNumber(elementsOf(reduced)[cell])}`;
  };
  const cellOf = (position) =>
    indicesOf(position, whole.shape).reduce(
      (cell, i, axis) => (summed.includes(axis) ? cell : cell * whole.shape[axis] + i),
      0,
    );
  const before = tensorView("from the rule", whole, (position) => choose(cellOf(position)));
  const after = tensorView("summed", reduced, choose);
  for (const { element } of [before, after]) element.classList.add("choosable");
  choose(Math.floor(elementsOf(reduced).length / 2));
  const arrow = sign(`sum_to_size\n→\n${summed.length === 1 ? "axis" : "axes"} ${summed.join(", ")}`);
  return { views: [before.element, arrow, after.element], caption };
}

function contributionDetail(record, { input, fromRule, summed, reduced, before, after }) {
  const { views, caption } =
    summed.length > 0
      ? reductionViews(tensorAt(fromRule), summed, tensorAt(reduced))
      : { views: [figure("from the rule", tensorAt(fromRule))] };
  const slot =
    before === null
      ? figure("slot, was unset", tensorAt(after))
      : [figure("slot before", tensorAt(before)), sign("→"), figure("slot after", tensorAt(after))];
  const arrow = sign(before === null ? "moved in\n→" : "added\n→");
  return html(
    "div",
    { class: "contribution" },
    html("h3", {}, "Contribution to ", code(record.inputs[input].name)),
    html("div", { class: "row" }, views, arrow, html("div", { class: "row slot" }, slot)),
    caption,
  );
}

function backwardDetail({ record, step, appended }) {
  const gradients = step.gradients
    .map((tensor, i) => ({ name: i === 0 ? "g" : `g of ${record.outputs[i].name}`, tensor: tensorAt(tensor) }))
    .filter(({ tensor }) => tensor);
  const unneeded = record.inputs.filter((input, i) => input && !step.contributions.some((part) => part.input === i));
  return [
    heading("Backward", callOf(record)),
    ruleOf("Rule", record),
    html(
      "div",
      { class: "groups" },
      group("Incoming gradient", gradients),
      group("Saved in the forward pass", savedOf(record)),
    ),
    step.contributions.map((part) => contributionDetail(record, part)),
    note(
      unneeded.length > 0 &&
        `Nothing needs the gradient of ${unneeded.map(({ name }) => name).join(", ")}, so it is not computed. `,
      record.saved.length > 0 &&
        (step.released ? "The saved tensors are now released. " : "The saved tensors are retained. "),
      appended.length > 0 && `This step appended ${counted(appended.length, "record")} to the tape; see what follows.`,
    ),
  ];
}

const parameters = leaves.filter((leaf) => leaf.parameter);
const MOST_PARAMETERS = 60;

function parameterGroup(title, items) {
  const rest = items.length - MOST_PARAMETERS;
  return [group(title, items.slice(0, MOST_PARAMETERS)), rest > 0 && note(`And ${rest} more.`)];
}

function startDetail() {
  return [
    heading("Start", "The tape is empty"),
    prose(
      "Forward, each op that depends on a parameter appends a record, with the tensors that its rule will need. " +
        "Backward visits the records in reverse. Each rule turns the gradient of its output, g, into a contribution " +
        "for each input, and the contributions meet in that input's slot (∇).",
    ),
    note("Step with ← and →, or click a box. Point at a heat map to read a value: red is above zero, and blue below."),
    parameterGroup("Parameters", parameters),
  ];
}

function endDetail() {
  const slots = parameters.map(({ name, gradients }) => ({
    name,
    tensor: latest(gradients, frames.length - 1)?.tensor,
  }));
  const missing = slots.filter(({ tensor }) => !tensor).map(({ name }) => name);
  if (trace.steps.length === 0) return [heading("End", "No sweep has run")];
  return [
    heading("End", "The gradients"),
    parameterGroup(
      "The parameters' slots after the last sweep",
      slots.filter(({ tensor }) => tensor),
    ),
    missing.length > 0 && note(`It sent nothing to ${missing.join(", ")}.`),
  ];
}

const DETAILS = {
  start: startDetail,
  forward: forwardDetail,
  appended: forwardDetail,
  backward: backwardDetail,
  end: endDetail,
};

function showDetail(frame) {
  const panel = document.getElementById("detail");
  panel.replaceChildren();
  filled(panel, {}, DETAILS[frame.phase](frame));
  panel.scrollTop = 0;
}
