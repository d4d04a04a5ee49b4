// What an operator can do to DeltaFiles, and the buttons that offer it.

import { h } from "../lib/dom.js";
import { readPairs } from "../lib/filters.js";
import { can, operations } from "../lib/session.js";
import { confirmForFile, confirmJob } from "./job-dialog.js";
import { button, field } from "./widgets.js";

const pairs = (label, attributes) =>
  field(label, h("textarea", { name: "pairs", rows: 2, placeholder: "key=value", ...attributes }));
const metadata = () => pairs("Metadata to set first (optional, one a line)");

/** The wording and forms. `read` turns the values of `fields` into a BulkJobInput's. */
const OPERATIONS = {
  RESUME: {
    label: "Resume",
    about: "Each failed action runs again. Nothing before it is repeated.",
    fields: metadata,
    read: (form) => form.pairs.trim() && { resumeMetadata: [{ metadata: readPairs(form.pairs) }] },
  },
  REPLAY: {
    label: "Replay",
    about: "The content runs again from the start, as a new DeltaFile. Each is replayed only once.",
    fields: metadata,
    read: (form) => form.pairs.trim() && { replaceSourceMetadata: readPairs(form.pairs) },
  },
  ACKNOWLEDGE: {
    label: "Acknowledge",
    about: "The errors stay on record, and no longer count as waiting for attention.",
  },
  CANCEL: {
    label: "Cancel",
    confirm: "Cancel processing", // a bare "Cancel" would read as the way out of the dialog
    about: "Work stops where it is. What is cancelled can be replayed, but not resumed.",
  },
  ANNOTATE: {
    label: "Annotate",
    about: "Annotations are keys and values to search by.",
    fields: () => [
      pairs("Annotations, one a line", { required: true }),
      h(
        "label.choice",
        h("input", { type: "checkbox", name: "overwrite" }),
        "Replace existing values",
      ),
    ],
    read: (form) => ({ annotations: readPairs(form.pairs), allowOverwrites: "overwrite" in form }),
    sample: { annotations: [{ key: "preview", value: "preview" }] },
  },
  NOTE: {
    label: "Note",
    confirm: "Add the note",
    about: "A note stays in the DeltaFile's log, with your name.",
    fields: () => field("Note", h("textarea", { name: "message", rows: 3, required: true })),
    read: ({ message }) => ({ message }),
    sample: { message: "preview" },
  },
  PIN: {
    label: "Pin",
    about: "Nothing automatic deletes a pinned DeltaFile.",
  },
  UNPIN: {
    label: "Unpin",
    about: "Delete policies and the age-off apply again.",
  },
};

const ALL = Object.entries(OPERATIONS).map(([name, operation]) => ({ name, ...operation }));
const RECOVERY = 3;

/** A permission that the user lacks to start, stop or retry this operation, if there is one. */
export const lackingFor = (name) => operations[name].permissions.find((needs) => !can(needs));

const offer = ({ name, label }, action, kind) =>
  button(label, action, { needs: lackingFor(name), kind });

export const fileOperations = (file) =>
  ALL.filter(({ name }) => file.operations.includes(name)).map((operation) => {
    const kind = operation.name === "RESUME" ? "primary" : "";
    return offer(operation, () => confirmForFile(operation, file), kind);
  });

/** `filter` is a function, called at the click. */
export const recoveryOperations = (filter) =>
  ALL.slice(0, RECOVERY).map((each) => offer(each, () => confirmJob(each, filter()), "small"));

export function bulkOperations(filter) {
  function item(operation) {
    function choose() {
      menu.open = false;
      confirmJob(operation, filter());
    }
    return offer(operation, choose, "quiet");
  }
  const others = ALL.slice(RECOVERY);
  const onkeydown = (event) => event.key === "Escape" && (menu.open = false);
  const menu = h(
    "details.menu",
    { onkeydown },
    h("summary.button.small", "More"),
    h("div", others.map(item)),
  );
  return [recoveryOperations(filter), others.some(({ name }) => !lackingFor(name)) && menu];
}
