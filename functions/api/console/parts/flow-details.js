// What one flow does: its rules, its actions and what is wrong with it.

import { h } from "../lib/dom.js";
import { address } from "../lib/router.js";
import { openDialog } from "./dialog.js";
import { facts, notice } from "./widgets.js";

const FILTERS = { TRANSFORM: "transform", DATA_SINK: "sink" };

const rules = (list) =>
  list.length > 0 &&
  list.map(({ topic, condition }) =>
    h("div", h("code", topic), condition && [h("span.muted", " if "), h("code", condition)]),
  );

const action = ({ name, type, parameters }) =>
  h(
    "div.stack.tight",
    h("div", h("h3", name), h("small", type)),
    Object.keys(parameters ?? {}).length > 0 && h("pre", JSON.stringify(parameters, null, 2)),
  );

export function showFlow(flow) {
  const href = address("search", { [FILTERS[flow.type] ?? "source"]: flow.name });
  openDialog({
    title: flow.name,
    content: [
      h("p.muted", flow.description),
      flow.flowStatus.errors?.map((error) =>
        notice("bad", `${error.configName}: ${error.message}`),
      ),
      flow.pluginNotReadyReason && notice("wait", flow.pluginNotReadyReason),
      facts({ "Subscribes to": rules(flow.subscribe), "Publishes to": rules(flow.publish) }),
      flow.actions?.map(action),
      h("p", h("a", { href }, "Find the DeltaFiles that passed through it")),
    ],
  });
}
