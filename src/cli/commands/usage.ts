import * as Effect from "effect/Effect"
import { count, dollars, plural } from "../../display/figures.js"
import { Audit, type UsageReport } from "../../index.js"
import { Host } from "../Host.js"
import { define, type Leaf } from "../parse/define.js"
import { oneOf, option, text } from "../parse/params.js"
import { json, storeParams } from "../setup/settings.js"
import { openWorkspace } from "../setup/Workspace.js"

const rowOf = (key: string, totals: UsageReport["total"]): Array<string> => {
  const { calls, inputTokens, outputTokens, costUsd, unpricedCalls } = totals
  const cost = calls > 0 && unpricedCalls === calls ? "no price" : dollars(costUsd)
  return [key, count(calls), count(inputTokens), count(outputTokens), cost, count(unpricedCalls)]
}

export const usage: Leaf = define(
  { name: "usage", summary: "Show what a tenant's model calls used and cost" },
  {
    ...storeParams,
    from: option("from", text("DAY"), "The first day, in UTC, such as 2026-12-01"),
    to: option("to", text("DAY"), "The day after the last"),
    by: option("by", oneOf("WHAT", ["day", "actor", "agent", "model"]), "day, actor, agent or model [day]"),
    json
  },
  Effect.fnUntraced(function* ({ from, to, by = "day", ...given }) {
    const { out } = yield* Host
    const { tenantId, context } = yield* openWorkspace(given)
    const report = yield* Effect.provide(Audit.usage({ tenantId, from, to, by }), context)
    const { groups, total } = report
    if (given.json) return out.json(report)
    if (groups.length === 0)
      return out.line(`Tenant ${tenantId} made no model call${from || to ? " in that time" : ""}.`)
    out.table([
      [by.toUpperCase(), "CALLS", "TOKENS IN", "TOKENS OUT", "COST", "UNPRICED CALLS"],
      ...groups.map((group) => rowOf(group.key, group)),
      rowOf("total", total)
    ])
    if (total.unpricedCalls > 0) {
      out.line(`The cost leaves out ${plural(total.unpricedTokens, "token")} that had no price.`, "yellow")
    }
  })
)
