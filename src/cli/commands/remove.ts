import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import { plural } from "../../display/figures.js"
import { Audit } from "../../index.js"
import { refusal, usageError } from "../exit.js"
import { Host } from "../Host.js"
import { define, type Leaf } from "../parse/define.js"
import { duration, flag, option, optionalArgument, text } from "../parse/params.js"
import { confirm } from "../prompt.js"
import { json, storeParams } from "../setup/settings.js"
import { openWorkspace } from "../setup/Workspace.js"

const yes = flag("yes", "Do not ask first")

const demandConsent = Effect.fnUntraced(function* (given: { yes: boolean; json: boolean }, what: string) {
  if (given.yes) return
  const { interactive } = yield* Host
  if (!interactive || given.json) return yield* usageError(`This deletes ${what} for good. Add --yes to go ahead`)
  if (!(yield* confirm(`Delete ${what} for good?`))) return yield* refusal("Nothing was deleted")
})

const tell = (removed: number, json: boolean): Effect.Effect<void, never, Host> =>
  Effect.map(Host, ({ out }) => (json ? out.json({ removed }) : out.line(`Deleted ${plural(removed, "run")}.`)))

export const remove: Leaf = define(
  { name: "remove", summary: "Delete a run, a session or all of a tenant's runs" },
  {
    runId: optionalArgument("run", "The run to delete"),
    sessionId: option("session", text("ID"), "Delete this session's runs"),
    all: flag("all", "Delete all of the tenant's runs"),
    includeOpen: flag("include-open", "Also delete runs that are running or waiting"),
    yes,
    ...storeParams,
    json
  },
  Effect.fnUntraced(function* (given) {
    const { runId, sessionId, all, includeOpen } = given
    if ([runId, sessionId, all].filter(Boolean).length !== 1) {
      return yield* usageError("Say what to delete, with just one of: a run's id, --session, --all")
    }
    const { tenantId, context, inspect } = yield* openWorkspace(given)
    const scope = { tenantId, includeOpen }
    const every = includeOpen ? "every run" : "every ended run"
    const [what, removal] = runId
      ? [`run ${runId}`, Audit.removeRun({ ...scope, runId })]
      : sessionId
        ? [`${every} in session ${sessionId}`, Audit.removeSession({ ...scope, sessionId })]
        : [every, Audit.removeTenant(scope)]
    yield* demandConsent(given, `${what} of tenant ${tenantId}`)
    const removed = yield* Effect.provide(removal, context)
    if (runId && removed === 0) {
      yield* inspect(runId)
      return yield* refusal(`Run ${runId} has not ended. Cancel it first, or add --include-open`)
    }
    yield* tell(removed, given.json)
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
    yield* tell(yield* Effect.provide(Audit.prune({ tenantId, olderThan }), context), given.json)
  })
)
