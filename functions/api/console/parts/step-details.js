// One step of a DeltaFile's path: its outcome, timings, content and effect on the metadata.

import { h } from "../lib/dom.js";
import { between, duration } from "../lib/format.js";
import { contentViewer } from "./content.js";
import { badge, card, facts, notice, time } from "./widgets.js";

const section = (title, ...content) => h("div.stack.tight", h("h3", title), content);

export function stepDetails(file, step) {
  const flow = file.flows[step.flow];
  const action = flow.actions[step.action];
  const earlier = action ? flow.actions.slice(0, step.action) : [];
  const before = earlier.reduce(applied, new Map(Object.entries(flow.input.metadata)));
  const after = action ? applied(before, action) : before;
  const changes = differences(before, after);
  const all = after.size ? pairs(after) : h("p.muted", "None");
  const body = h(
    "div.stack.padded",
    action && outcome(flow, action),
    content(file, flow, step.action),
    changes.length > 0 && section("Metadata it changed", h("div.changes", changes)),
    section("Metadata", all),
  );
  if (!action) return card(`Input of ${flow.name}`, body);
  return card(`${flow.name} › ${action.name}`, body, badge(action.state));
}

function outcome(flow, action) {
  const cause = action.errorCause ?? action.filteredCause;
  const context = action.errorContext ?? action.filteredContext;
  const acknowledged = action === flow.actions.at(-1) && flow.errorAcknowledged;
  const span = (from, to) => (from && to ? duration(between(from, to)) : null);
  const timings = {
    Began: time(action.created),
    Queued: span(action.queued, action.start),
    Ran: span(action.start, action.stop),
    Attempt: action.attempt,
    "Next resume": action.nextAutoResume && [
      time(action.nextAutoResume),
      ` (${action.nextAutoResumeReason})`,
    ],
    Acknowledged: acknowledged && [time(acknowledged), " ", flow.errorAcknowledgedReason],
  };
  return [
    cause && notice(action.state === "ERROR" ? "bad" : "plain", cause),
    context && h("pre", { tabindex: 0 }, context),
    facts(timings, "strip"),
  ];
}

/** What the action produced. For one that produced nothing, what it was given. */
function content(file, flow, index = -1) {
  const made = (action, at) => at <= index && action.state === "COMPLETE" && action.content.length;
  const maker = flow.actions.findLastIndex(made);
  const { content: items, contentCount } = flow.actions[maker] ?? flow.input;
  const where = { did: file.did, flowNumber: flow.number, actionIndex: maker < 0 ? null : maker };
  const verb = flow.type === "DATA_SINK" ? "sent" : "produced";
  const title = `Content it ${maker >= 0 && maker === index ? verb : "received"}`;
  const listed = `These are the first ${items.length} of ${contentCount}.`;
  const rest = contentCount > items.length && `${listed} The command "deltafiles content" has all.`;
  const viewer = contentViewer(items, where, file.contentDeleted);
  return section(title, rest && h("p.muted", rest), viewer);
}

function applied(metadata, action) {
  const changed = new Map([...metadata, ...Object.entries(action.metadata ?? {})]);
  for (const key of action.deleteMetadataKeys) changed.delete(key);
  return changed;
}

function differences(before, after) {
  const line = (kind, sign, key, value) =>
    h(`code.change.${kind}`, h("b", sign), h("span", `${key}: ${value}`));
  return [...new Set([...before.keys(), ...after.keys()])]
    .filter((key) => before.get(key) !== after.get(key))
    .flatMap((key) => [
      before.has(key) && line("bad", "−", key, before.get(key)),
      after.has(key) && line("good", "+", key, after.get(key)),
    ]);
}

const pairs = (metadata) => facts(Object.fromEntries(metadata));
