import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Struct from "effect/Struct"
import { plural } from "../../display/figures.js"
import { Audit } from "../../index.js"
import type { Removed } from "../../store/RunStore.js"
import { refusal, usageError } from "../exit.js"
import { Host } from "../Host.js"
import { define, type Leaf } from "../parse/define.js"
import { duration, flag, option, optionalArgument } from "../parse/params.js"
import { demandConsent } from "../prompt.js"
import { describeFilter, filterOf, filters, isFiltered } from "../setup/filters.js"
import { json, storeParams, yes } from "../setup/settings.js"
import { openWorkspace } from "../setup/Workspace.js"

const tell = (result: Removed, json: boolean): Effect.Effect<void, never, Host> =>
  Effect.map(Host, ({ out }) => {
    if (json) return out.json(result)
    out.line(`Deleted ${plural(result.removed, "run")}.`)
    if (result.spared > 0)
      out.line(
        `Spared ${plural(result.spared, "run")}: not ended, or with an uncertain write or undelivered events.`,
        "yellow"
      )
  })

export const remove: Leaf = define(
  { name: "remove", summary: "Delete a run, the runs that match some filters, or all of a tenant's" },
  {
    runId: optionalArgument("run", "The run to delete"),
    ...Struct.omit(filters, "status"),
    sharedSession: flag("shared-session", "With --session: only the one that the tenant shares"),
    all: flag("all", "Delete all of the tenant's runs and its usage, and free their ids"),
    includeOpen: flag("include-open", "Also delete runs that are open, or have an uncertain write"),
    yes,
    ...storeParams,
    json
  },
  Effect.fnUntraced(function* (given) {
    const { runId, sessionId, sharedSession, all, includeOpen } = given
    const filter = filterOf(given)
    if ([runId, isFiltered(given), all].filter(Boolean).length !== 1) {
      return yield* usageError("Say what to delete, with just one of: a run's id, filters such as --session, --all")
    }
    if (sharedSession && (!sessionId || Object.keys(filter).length > 1)) {
      return yield* usageError("--shared-session goes with --session, and no other filter")
    }
    const { tenantId, context, inspect } = yield* openWorkspace(given)
    const scope = { tenantId, includeOpen }
    const every = includeOpen ? "every run" : "every ended run"
    const [what, removal] = runId
      ? [`run ${runId}`, Audit.withSpared.removeRun({ ...scope, runId })]
      : all
        ? [`the usage, the record of deleted ids and ${every}`, Audit.withSpared.removeTenant(scope)]
        : sharedSession && sessionId
          ? [
              `${every} in the shared session ${sessionId}`,
              Audit.withSpared.removeSession({ ...scope, sessionId, sharedSession })
            ]
          : [`${every} with ${describeFilter(filter)}`, Audit.withSpared.remove({ ...scope, ...filter })]
    yield* demandConsent(given, `${what} of tenant ${tenantId}`)
    const result = yield* Effect.provide(removal, context)
    if (runId && result.removed === 0) {
      const { rootId } = yield* inspect(runId)
      if (rootId) return yield* refusal(`Run ${runId} is a subagent's, and is deleted with run ${rootId}`)
      return yield* refusal(
        `Run ${runId} has not ended, or has an uncertain write. Cancel or settle it first, or add --include-open`
      )
    }
    yield* tell(result, given.json)
  })
)

export const prune: Leaf = define(
  { name: "prune", summary: "Delete a tenant's runs that ended long ago" },
  { olderThan: option("older-than", duration, "How long ago, such as 90d. Required"), yes, ...storeParams, json },
  Effect.fnUntraced(function* ({ olderThan, ...given }) {
    if (olderThan === undefined || Duration.isZero(olderThan)) {
      return yield* usageError("Give --older-than with a time above zero, such as 90d")
    }
    const { tenantId, context } = yield* openWorkspace(given)
    yield* demandConsent(given, `the runs of tenant ${tenantId} that ended over ${Duration.format(olderThan)} ago`)
    yield* tell(yield* Effect.provide(Audit.withSpared.prune({ tenantId, olderThan }), context), given.json)
  })
)
