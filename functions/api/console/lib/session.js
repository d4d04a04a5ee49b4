// Who is using the console, and what they may do.

import { graphql, request } from "./api.js";
import { resumeSignIn } from "./sign-in.js";

export let user;
/** By name: the permissions that each needs, and the filter of the DeltaFiles that it is about. */
export let operations;

const OPERATIONS = "{ bulkOperations { operation permissions among } }";

export async function openSession() {
  await resumeSignIn();
  user = await (await request("me")).json();
  const { bulkOperations } = await graphql(OPERATIONS);
  operations = Object.fromEntries(bulkOperations.map((each) => [each.operation, each]));
}

/** Only for what the page offers. The API makes its own check. */
export const can = (permission) =>
  user.permissions.includes("Admin") || user.permissions.includes(permission);
