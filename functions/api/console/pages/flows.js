// The flows, drawn by the topics that connect them, each with its state and controls.

import { graphql } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, flowKind, number } from "../lib/format.js";
import { components } from "../lib/layers.js";
import { changed } from "../lib/polling.js";
import { address } from "../lib/router.js";
import { can } from "../lib/session.js";
import { showFlow } from "../parts/flow-details.js";
import { graph } from "../parts/graph.js";
import { applyPlansButton } from "../parts/plan-files.js";
import { empty, live } from "../parts/states.js";
import { badge, button, heading, tag, toast } from "../parts/widgets.js";

const COMMON = `name description pluginNotReadyReason
  flowStatus { state valid testMode errors { configName message } }`;
const FLOWS = `query($counts: Boolean!) {
  getAllFlows {
    restDataSource { ${COMMON} topic }
    timedDataSource { ${COMMON} topic timedIngressAction { name type parameters } }
    onErrorDataSource { ${COMMON} topic }
    transform {
      ${COMMON} subscribe { topic condition } actions: transformActions { name type parameters }
      publish { rules { topic condition } defaultRule { defaultBehavior topic } }
    }
    dataSink { ${COMMON} subscribe { topic condition } egressAction { name type parameters } }
  }
  waiting: pausedSummaryByFlow @include(if: $counts) { flow type count }
  errors: errorSummaryByFlow(limit: 500, filter: {errorAcknowledged: false}) @include(if: $counts) {
    countPerFlow { flow type count }
  }
}`;
const SET_STATE = `mutation($type: FlowType!, $name: String!, $state: FlowState!) {
  setFlowState(flowType: $type, flowName: $name, flowState: $state)
}`;
const CONTROLS = [
  ["RUNNING", "Start", "play", "runs"],
  ["PAUSED", "Pause", "pause", "is paused: data queues at it"],
  ["STOPPED", "Stop", "stop", "is stopped: it takes no new data"],
];

export const flowsPage = ({ signal }) => [
  heading(
    "Flows",
    "Data runs downwards, through topics. A dashed line has a condition.",
    applyPlansButton(),
  ),
  live({ signal, load, draw }),
];

/** Every kind of flow in one shape. */
async function load() {
  const data = await graphql(FLOWS, { counts: can("DeltaFileMetadataView") });
  const { restDataSource, timedDataSource, onErrorDataSource } = data.getAllFlows;
  const { transform, dataSink } = data.getAllFlows;
  const counted = (rows, type, name) =>
    rows?.find((row) => row.type === type && row.flow === name)?.count;
  const shape = (type, flow, more) => ({
    subscribe: [],
    actions: [],
    ...flow,
    ...more,
    type,
    waiting: counted(data.waiting, type, flow.name),
    errors: counted(data.errors?.countPerFlow, type, flow.name),
  });
  const published = ({ rules, defaultRule: { defaultBehavior, topic } }) =>
    defaultBehavior === "PUBLISH" ? [...rules, { topic, condition: "no rule matches" }] : rules;
  const source = (type) => (it) => {
    const actions = it.timedIngressAction ? [it.timedIngressAction] : [];
    return shape(type, it, { publish: [{ topic: it.topic }], actions });
  };
  return [
    ...restDataSource.map(source("REST_DATA_SOURCE")),
    ...timedDataSource.map(source("TIMED_DATA_SOURCE")),
    ...onErrorDataSource.map(source("ON_ERROR_DATA_SOURCE")),
    ...transform.map((it) => shape("TRANSFORM", it, { publish: published(it.publish) })),
    ...dataSink.map((it) => shape("DATA_SINK", it, { publish: [], actions: [it.egressAction] })),
  ];
}

function draw(flows) {
  if (!flows.length) {
    const text = "Apply plan files, in YAML or JSON. The folder examples/csv has a set to try.";
    return h("div.card", empty("flows", "No flows yet", text));
  }
  const nodes = new Map(flows.map((flow) => [flow, flowNode(flow)]));
  const edge = (from, to, { condition }) => ({ from, to, dashed: !!condition, title: condition });
  const edges = flows.flatMap((flow) => [
    ...flow.subscribe.map((rule) => edge(rule.topic, flow, rule)),
    ...flow.publish.map((rule) => edge(flow, rule.topic, rule)),
  ]);
  const [published, subscribed] = ["to", "from"].map((end) => new Set(edges.map((it) => it[end])));
  for (const topic of [...published, ...subscribed].filter((id) => typeof id === "string")) {
    const lacks = !published.has(topic) ? "publisher" : !subscribed.has(topic) && "subscriber";
    const text = lacks ? `${topic} (no ${lacks})` : topic;
    nodes.set(topic, h(`span.topic.${lacks ? "wait" : "plain"}`, { title: text }, text));
  }
  const pipeline = ({ ids, edges }) =>
    h("div.card", graph(new Map(ids.map((id) => [id, nodes.get(id)])), edges));
  return [startAll(flows), h("div.pipelines", components([...nodes.keys()], edges).map(pipeline))];
}

function flowNode(flow) {
  const { state, valid, testMode, errors } = flow.flowStatus;
  const problem = errors?.[0]?.message ?? flow.pluginNotReadyReason;
  const id = `${flow.type}:${flow.name}`;
  const name = h("button", { onclick: () => showFlow(flow), "data-key": id }, flow.name);
  const kind = [flowKind(flow.type), flow.actions?.map((action) => action.name).join(", ")];
  const controls = CONTROLS.filter(([target]) => target !== state).map(
    ([target, label, glyph, effect], place) => {
      const act = () => setState([flow], target).then(() => toast(`${flow.name} ${effect}.`));
      const names = { "aria-label": `${label} ${flow.name}`, "data-key": `${id}/${place}` };
      return button(label, act, { kind: "small", glyph, needs: "FlowUpdate", ...names });
    },
  );
  const link = (state, text, filter) =>
    h("a", { href: address("search", filter) }, badge(state, text));
  const counts = [
    flow.waiting > 0 && link("PAUSED", `${number(flow.waiting)} waiting`, { pausedAt: id }),
    flow.errors > 0 && link("ERROR", count(flow.errors, "error"), { failedAt: id, acked: "false" }),
  ];
  return h(
    `section.node.${problem ? "bad" : state === "PAUSED" ? "wait" : "plain"}`,
    { "aria-label": flow.name },
    h(
      "header",
      h("div", h("h3", name), h("small", kind.filter(Boolean).join(" · "))),
      testMode && tag("Test mode"),
      !valid && badge("INVALID"),
      badge(state),
    ),
    problem && h("p", h("span.cause", problem)),
    h("footer.spread", h("div.actions", controls), h("div.actions", counts)),
  );
}

function startAll(flows) {
  const stopped = flows.filter(
    ({ flowStatus }) => flowStatus.state === "STOPPED" && flowStatus.valid,
  );
  // Sinks first, so that nothing is published before its subscriber runs.
  const start = () => setState(stopped.toReversed(), "RUNNING");
  return (
    stopped.length > 1 &&
    h(
      "div.card.padded.spread",
      `${count(stopped.length, "flow")} are stopped, and take no data.`,
      button("Start them", start, { glyph: "play", needs: "FlowUpdate" }),
    )
  );
}

async function setState(flows, state) {
  try {
    for (const { type, name } of flows) await graphql(SET_STATE, { type, name, state });
  } finally {
    changed();
  }
}
