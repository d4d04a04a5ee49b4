// Asks before an operation. For many DeltaFiles it previews the job, starts it and opens its page.

import { graphql } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { changed } from "../lib/polling.js";
import { address, go } from "../lib/router.js";
import { operations } from "../lib/session.js";
import { openDialog } from "./dialog.js";
import { filterFacts } from "./filter-facts.js";
import { loading } from "./states.js";
import { field, notice, table, toast } from "./widgets.js";

const WAITS_MS = [300, 600, 1200, 2400];
const PREVIEW = `query($input: BulkJobInput!, $after: String) {
  previewBulkJob(input: $input, after: $after) {
    matched eligible selected indexCaughtUp nextCursor sampleDids
    refusals { reason count sampleDids }
  }
}`;
const START = "mutation($input: BulkJobInput!) { startBulkJob(input: $input) { id } }";
const OUTCOME = `query($id: UUID!) { bulkJob(id: $id) { outcomes { outcomes { success error } } } }`;

const reasonField = () => field("Reason (optional)", h("input", { name: "reason" }));

function starter(operation, filter) {
  const idempotencyKey = crypto.randomUUID(); // confirming again after a lost reply is harmless
  return async (form, shown) => {
    const input = {
      operation: operation.name,
      filter,
      idempotencyKey,
      reason: form.reason?.trim() || null,
      limit: form.limit ? Math.min(form.limit, shown ?? Infinity) : shown,
      ratePerSecond: form.rate ? Number(form.rate) : null,
      ...operation.read?.(form),
    };
    const { startBulkJob: job } = await graphql(START, { input });
    changed();
    return job.id;
  };
}

export function confirmForFile(operation, file) {
  const start = starter(operation, { dids: [file.did] });
  async function submit(form) {
    const id = await start(form);
    for (const wait of WAITS_MS) {
      await new Promise((resolve) => setTimeout(resolve, wait));
      const [outcome] = (await graphql(OUTCOME, { id })).bulkJob.outcomes.outcomes;
      if (!outcome) continue;
      toast(outcome.error ?? `${operation.label}: done.`, outcome.success ? "good" : "bad");
      return changed();
    }
    go(address(`job/${id}`));
  }
  openDialog({
    title: `${operation.label} ${file.name ?? file.did}`,
    content: [h("p.muted", operation.about), operation.fields?.(), reasonField()],
    confirm: operation.confirm ?? operation.label,
    submit,
  });
}

/** A preview reads every match. One by dids or errors is small, and names each file that stays. */
function narrowed(operation, filter) {
  const small = ["dids", "errorCause", "exactErrorCause", "errorFlow"].some((key) => key in filter);
  return small ? filter : { ...operations[operation.name].among, ...filter };
}

export function confirmJob(operation, asked) {
  const filter = narrowed(operation, asked);
  const start = starter(operation, filter);
  let shown; // more may begin to match while the user reads the preview
  const findings = h("div.stack.tight", { "aria-live": "polite" }, loading());
  const amount = (name, min, step) => h("input", { name, type: "number", min, step });
  const options = h(
    "div.fields",
    field("At most", amount("limit", 1, 1), "Oldest first. All, if left empty."),
    field("DeltaFiles a second", amount("rate", 0.01, "any"), "Full speed, if left empty."),
  );
  const dialog = openDialog({
    title: `${operation.label} DeltaFiles`,
    content: [
      h("p.muted", operation.about),
      h("div.panel.stack.tight", findings, filterFacts(filter)),
      operation.fields?.(),
      reasonField(),
      options,
    ],
    confirm: operation.confirm ?? operation.label,
    ready: false,
    submit: async (form) => go(address(`job/${await start(form, shown)}`)),
  });

  async function preview() {
    const input = { operation: operation.name, filter, ...operation.sample };
    for (let after = null; findings.isConnected;) {
      const found = (await graphql(PREVIEW, { input, after })).previewBulkJob;
      fill(findings, describe(found));
      after = found.nextCursor;
      if (!after && found.indexCaughtUp && !filter.dids) shown = found.selected;
      dialog.allow(found.eligible > 0);
      if (!after) return;
    }
  }
  preview().catch((error) => fill(findings, notice("bad", error.message)));
}

function describe({ matched, eligible, refusals, sampleDids, indexCaughtUp, nextCursor }) {
  const samples = (dids, text) =>
    h("a", { href: address("search", { did: dids.join(",") }) }, text);
  const verdict = `${number(eligible)} of ${count(matched, "matching DeltaFile")} will change`;
  return [
    h(
      "div.spread",
      h("h3", nextCursor ? `At least ${verdict}. Still counting…` : verdict),
      eligible > 0 && samples(sampleDids, eligible > sampleDids.length ? "See some" : "See them"),
    ),
    !indexCaughtUp && notice("wait", "The search index is behind, so the job may find more."),
    refusals.length > 0 &&
      table(
        {
          "Left as they are": ({ reason }) =>
            h("span.cause", reason.replace(/^DeltaFile with did <did> /, "Each ")),
          Files: ["figure", (row) => samples(row.sampleDids, number(row.count))],
        },
        refusals,
      ),
  ];
}
