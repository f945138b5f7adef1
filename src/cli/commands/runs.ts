import * as Effect from "effect/Effect"
import { dollars } from "../../display/figures.js"
import type { RunSummary } from "../../index.js"
import { Host } from "../Host.js"
import { moment } from "../output/wording.js"
import { define, type Leaf } from "../parse/define.js"
import { option, text, whole } from "../parse/params.js"
import { filterOf, filters, isFiltered } from "../setup/filters.js"
import { json, storeParams } from "../setup/settings.js"
import { openWorkspace } from "../setup/Workspace.js"

const LONGEST_TASK = 40

const rowOf = (run: RunSummary): Array<string> => {
  const { status, pendingCount, costUsd, costPartial } = run
  const task = [...run.task.replace(/\s+/g, " ")]
  return [
    run.runId,
    run.stalled === undefined ? (run.queued ? "queued" : status) : "stalled",
    status === "waiting_for_approval" || pendingCount > 0 ? String(pendingCount) : "",
    run.agent,
    run.actorId,
    moment(run.createdAt),
    String(run.writes),
    costUsd === undefined ? "" : `${dollars(costUsd)}${costPartial ? "+" : ""}`,
    `${task.slice(0, LONGEST_TASK).join("")}${task.length > LONGEST_TASK ? "…" : ""}`
  ]
}

export const runs: Leaf = define(
  { name: "runs", summary: "List a tenant's runs, newest first" },
  {
    ...storeParams,
    ...filters,
    rootId: option("under", text("RUN"), "Lists this run's subagents' runs instead"),
    limit: option("limit", whole(1, 1_000), "How many to list [50]"),
    cursor: option("cursor", text("CURSOR"), "Where the page before ended"),
    json
  },
  Effect.fnUntraced(function* (given) {
    const { out } = yield* Host
    const { rootId, limit, cursor } = given
    const { harness, tenantId } = yield* openWorkspace(given)
    const page = yield* harness.list({ tenantId, ...filterOf(given), rootId, limit, cursor })
    if (given.json) return out.json(page)
    if (page.runs.length === 0)
      return out.line(`Tenant ${tenantId} has no ${isFiltered(given) || rootId ? "such " : ""}runs.`)
    out.table([
      ["RUN", "STATUS", "PENDING", "AGENT", "REQUESTER", "STARTED", "WRITES", "COST", "TASK"],
      ...page.runs.map(rowOf)
    ])
    if (page.nextCursor) out.line(`There are more. Add --cursor ${page.nextCursor}`, "dim")
  })
)
