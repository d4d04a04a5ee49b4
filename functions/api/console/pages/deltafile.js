// One DeltaFile: its path through the flows, beside the details of the step that is chosen.

import { graphql } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { refill } from "../lib/refill.js";
import { between, bytes, duration } from "../lib/format.js";
import { address } from "../lib/router.js";
import { fileOperations } from "../parts/operations.js";
import { firstToShow, path, RELATIVES_SHOWN } from "../parts/path.js";
import { live } from "../parts/states.js";
import { stepDetails } from "../parts/step-details.js";
import { badge, card, facts, heading, notice, stageBadge, table, time } from "../parts/widgets.js";

const GENERATIONS = 5;
// A file can have more contents than a reply holds.
const CONTENT = "contentCount content(limit: 1000) { name mediaType size tags }";
const FILE = `query($did: UUID!) {
  deltaFile(did: $did) {
    did name dataSource stage created modified ingressBytes annotations pinned paused egressed
    filtered parentDids childDids replayDid contentDeleted contentDeletedReason operations
    messages { severity created source message }
    flows {
      name number type state pausedReason pendingAnnotations testMode publishTopics
      errorAcknowledged errorAcknowledgedReason
      input { metadata topics ancestorIds ${CONTENT} }
      actions {
        name state attempt created queued start stop modified metadata deleteMetadataKeys
        errorCause errorContext filteredCause filteredContext nextAutoResume nextAutoResumeReason
        ${CONTENT}
      }
    }
  }
}`;
const RELATIVES = `query($dids: [UUID!]) {
  deltaFiles(filter: {dids: $dids}) {
    deltaFiles { did name stage paused filtered egressed parentDids }
  }
}`;

export function deltaFilePage({ id, signal }) {
  document.title = "DeltaFile · deltafiles";
  let chosen;

  function draw({ file, relatives }) {
    const details = h("div.contents");
    function choose(step) {
      chosen = step;
      refill(details, stepDetails(file, step));
      details.firstChild.scrollIntoView({ block: "nearest", behavior: "smooth" });
    }
    const step = chosen ?? firstToShow(file);
    details.append(stepDetails(file, step));
    const states = [stageBadge(file), file.pinned && badge("PINNED"), h("code", file.did)];
    return [
      heading(file.name || "Unnamed DeltaFile", states, fileOperations(file)),
      file.contentDeleted &&
        notice("wait", `Its content was deleted (${file.contentDeletedReason}).`),
      h("section.card.padded", summary(file)),
      h("div.columns.top", card("Path", path(file, relatives, step, choose)), details),
      file.messages?.length > 0 && card("Log and notes", messages(file.messages)),
    ];
  }

  const moving = ({ file, relatives }) =>
    [file, ...Object.values(relatives)].some((each) => each.stage === "IN_FLIGHT") ||
    file.flows.some((flow) => flow.actions.at(-1)?.nextAutoResume);
  return live({ signal, load: () => load(id), draw, moving });
}

/** With the relatives that are drawn, by did: the line of ancestors, and the first children. */
async function load(did) {
  const { deltaFile: file } = await graphql(FILE, { did });
  const relatives = {};
  const first = (dids) => dids.slice(0, RELATIVES_SHOWN);
  let parents = file.parentDids;
  let dids = [...first(parents), ...first(file.childDids), file.replayDid].filter(Boolean);
  for (let generation = 0; dids.length && generation < GENERATIONS; generation++) {
    const { deltaFiles } = await graphql(RELATIVES, { dids });
    for (const each of deltaFiles.deltaFiles) relatives[each.did] = each;
    parents = (parents.length === 1 && relatives[parents[0]]?.parentDids) || [];
    dids = first(parents);
  }
  return { file, relatives };
}

function summary(file) {
  const search = (text, filter) => h("a", { href: address("search", filter) }, text);
  const annotations = Object.entries(file.annotations ?? {}).map(([key, value]) =>
    h("span.tag", search(`${key}: ${value}`, { annotation: `${key}=${value}` })),
  );
  const entries = {
    "Data source": search(file.dataSource, { source: file.dataSource }),
    "Ingress size": bytes(file.ingressBytes),
    Created: time(file.created),
    Modified: time(file.modified),
    "First to last change": duration(between(file.created, file.modified)),
    Annotations: annotations.length > 0 && h("div.actions", annotations),
  };
  return facts(entries, "strip");
}

const messages = (rows) =>
  table(
    {
      Kind: ["fit", (row) => badge(row.severity === "USER" ? "NOTE" : row.severity)],
      Message: (row) => [h("span.message", row.message), h("small", row.source)],
      Time: ["fit.wide", (row) => time(row.created)],
    },
    rows,
  );
