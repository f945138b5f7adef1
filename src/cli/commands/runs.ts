import * as Effect from "effect/Effect"
import { RunStatus, type RunSummary } from "../../index.js"
import { Host } from "../Host.js"
import { moment } from "../output/wording.js"
import { define, type Leaf } from "../parse/define.js"
import { oneOf, option, type Param, text, whole } from "../parse/params.js"
import { json, storeParams } from "../setup/settings.js"
import { openWorkspace } from "../setup/Workspace.js"

export const filters: {
  readonly status: Param<RunStatus | undefined>
  readonly sessionId: Param<string | undefined>
  readonly actorId: Param<string | undefined>
} = {
  status: option("status", oneOf("STATUS", RunStatus.literals), "Only runs of this status, such as failed"),
  sessionId: option("session", text("ID"), "Only runs in sessions of this id"),
  actorId: option("requester", text("ID"), "Only runs that this actor asked for")
}

const rowOf = ({
  runId,
  status,
  queued,
  stalled,
  pendingCount,
  agent,
  actorId,
  createdAt
}: RunSummary): Array<string> => [
  runId,
  stalled === undefined ? (queued ? "queued" : status) : "stalled",
  status === "waiting_for_approval" || pendingCount > 0 ? String(pendingCount) : "",
  agent,
  actorId,
  moment(createdAt)
]

export const runs: Leaf = define(
  { name: "runs", summary: "List a tenant's runs, newest first" },
  {
    ...storeParams,
    ...filters,
    limit: option("limit", whole(1, 1_000), "How many to list [50]"),
    cursor: option("cursor", text("CURSOR"), "Where the page before ended"),
    json
  },
  Effect.fnUntraced(function* (given) {
    const { out } = yield* Host
    const { status, sessionId, actorId, limit, cursor } = given
    const { harness, tenantId } = yield* openWorkspace(given)
    const page = yield* harness.list({ tenantId, status, sessionId, actorId, limit, cursor })
    if (given.json) return out.json(page)
    if (page.runs.length === 0)
      return out.line(`Tenant ${tenantId} has no ${status || sessionId || actorId ? "such " : ""}runs.`)
    out.table([["RUN", "STATUS", "PENDING", "AGENT", "REQUESTER", "STARTED"], ...page.runs.map(rowOf)])
    if (page.nextCursor) out.line(`There are more. Add --cursor ${page.nextCursor}`, "dim")
  })
)
