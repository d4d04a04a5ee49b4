// How the system is doing: counts, what is waiting and why, and the commonest errors.

import { graphql, graphqlSoFar } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes, count, flowKind, moment, number } from "../lib/format.js";
import { costly } from "../lib/polling.js";
import { address } from "../lib/router.js";
import { can } from "../lib/session.js";
import { fileTable, ROW_FIELDS } from "../parts/file-table.js";
import { empty, live } from "../parts/states.js";
import { card, heading, linkButton, table } from "../parts/widgets.js";

const STATUS = "name pluginNotReadyReason flowStatus { state valid errors { message } }";
const OVERVIEW = `query($flows: Boolean!) {
  stats: deltaFileStats {
    totalCount inFlightCount inFlightBytes pausedCount warmQueuedCount rateLimitedCount
    oldestInFlightCreated oldestInFlightDid
  }
  errors: countUnacknowledgedErrors
  paused: pausedSummaryByFlow { flow type count }
  latest: lastModified(last: 8) { ${ROW_FIELDS} }
  flows: getAllFlows @include(if: $flows) {
    REST_DATA_SOURCE: restDataSource { ${STATUS} }
    TIMED_DATA_SOURCE: timedDataSource { ${STATUS} }
    ON_ERROR_DATA_SOURCE: onErrorDataSource { ${STATUS} }
    TRANSFORM: transform { ${STATUS} }
    DATA_SINK: dataSink { ${STATUS} }
  }
}`;
const CAUSES = `{
  top: errorSummaryByMessage(
    limit: 5, sortField: COUNT, direction: DESC, filter: {errorAcknowledged: false}
  ) { countPerMessage { message count flows { flow } } }
}`;

export function overviewPage({ signal }) {
  const causes = costly(() => graphqlSoFar(CAUSES));
  async function load() {
    const data = await graphql(OVERVIEW, { flows: can("FlowView") });
    return { ...data, causes: await causes(data.errors) };
  }
  return [heading("Overview"), live({ signal, load, draw })];
}

function draw({ stats, errors, paused, causes, latest, flows }) {
  if (!stats.totalCount) return welcome(flows);
  const tile = (label, value, note, href, kind = "") =>
    h(`a.tile.${value ? kind : ""}`, { href }, label, h("strong", number(value)), h("small", note));
  const search = (filter) => address("search", filter);
  const all = (page) => h("a", { href: address(page) }, "See all");
  return [
    h(
      "div.tiles",
      tile("DeltaFiles", stats.totalCount, "kept", search()),
      tile(
        "In flight",
        stats.inFlightCount,
        bytes(stats.inFlightBytes),
        search({ stage: "IN_FLIGHT" }),
      ),
      tile("Paused", stats.pausedCount, "until a flow can run", search({ paused: true }), "wait"),
      tile("Errors", errors, "not acknowledged", address("errors"), "bad"),
    ),
    h(
      "div.columns",
      card("Waiting", waiting(stats, paused, flows)),
      card("Top errors", topErrors(causes), errors > 0 && all("errors")),
    ),
    card("Latest", fileTable(latest), all("search")),
  ];
}

function welcome(flows) {
  const [title, text, label, page] =
    flows && !flows.REST_DATA_SOURCE.length && !flows.TIMED_DATA_SOURCE.length
      ? [
          "No flows yet",
          "Flows say what happens to each file. Begin there.",
          "Go to flows",
          "flows",
        ]
      : ["No DeltaFiles yet", "Each file that you send in is traced here.", "Send files", "send"];
  return h("div.card", empty("flows", title, text, linkButton(label, address(page), "primary")));
}

function waiting(stats, paused, flows) {
  const rows = paused.map(({ flow, type, count }) => ({
    where: flow,
    why: `${flowKind(type)}${reason(flows, type, flow)}`,
    href: address("search", { pausedAt: `${type}:${flow}` }),
    count,
  }));
  const oldest = stats.oldestInFlightDid;
  rows.push(
    {
      where: "Rate limits",
      why: "Held back by a data sink's limit",
      href: address("search", { stage: "IN_FLIGHT", paused: false }),
      count: stats.rateLimitedCount,
    },
    {
      where: "Workers",
      why: `Queued or running${oldest ? `, the oldest since ${moment(stats.oldestInFlightCreated)}` : ""}`,
      href: oldest ? address(`deltafile/${oldest}`) : address("search", { stage: "IN_FLIGHT" }),
      count: stats.warmQueuedCount,
    },
  );
  const held = rows.filter((row) => row.count);
  if (!held.length) return empty("check", "Nothing is waiting", "No flow is holding data back.");
  const place = ({ where, why, href }) => [h("a.name", { href }, where), h("small", why)];
  return table({ Where: place, Count: ["figure", (row) => number(row.count)] }, held);
}

function reason(flows, type, name) {
  if (!flows) return " that cannot run";
  const flow = flows[type]?.find((each) => each.name === name);
  if (!flow) return " that has been removed";
  const { state, valid, errors } = flow.flowStatus;
  if (!valid) return `, invalid: ${errors[0].message}`;
  if (flow.pluginNotReadyReason) return `: ${flow.pluginNotReadyReason}`;
  if (state === "RUNNING") return ", running again and working through its backlog";
  return `, ${state.toLowerCase()} until it is started`;
}

function topErrors({ top: { countPerMessage: causes }, warning }) {
  if (!causes.length) return empty("check", "No errors", "None is waiting for attention.");
  const cause = ({ message, flows }) => [
    h("a.name.cause", { href: address("search", { error: message, acked: false }) }, message),
    h(
      "small",
      flows.length > 3 ? count(flows.length, "flow") : flows.map((it) => it.flow).join(", "),
    ),
  ];
  return [
    table({ Cause: cause, Count: ["figure", (row) => number(row.count)] }, causes),
    warning && h("footer.muted", warning),
  ];
}
