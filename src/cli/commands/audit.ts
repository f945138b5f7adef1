import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { plural } from "../../display/figures.js"
import { Audit, type AuditRecord } from "../../index.js"
import { ExitCode, refusal, usageError } from "../exit.js"
import { Host } from "../Host.js"
import { showRecord } from "../output/auditRecord.js"
import { describeHead } from "../output/wording.js"
import { define, type Group } from "../parse/define.js"
import { flag, option, optionalArgument, type Value } from "../parse/params.js"
import { filterOf, filters, isFiltered } from "../setup/filters.js"
import { json, runId, storeParams } from "../setup/settings.js"
import type { Stored } from "../setup/store.js"
import { openWorkspace } from "../setup/Workspace.js"
import { prune, remove } from "./remove.js"

const show = define(
  { name: "show", summary: "Show who asked, what was decided and approved, what ran and what it cost" },
  { runId, ...storeParams, json },
  Effect.fnUntraced(function* (given) {
    const { out } = yield* Host
    const { tenantId, context } = yield* openWorkspace(given)
    const record = yield* Effect.provide(Audit.record({ tenantId, runId: given.runId }), context)
    return given.json ? out.json(record) : showRecord(out, record)
  })
)

const headValue: Value<AuditRecord["head"]> = {
  placeholder: "SEQUENCE:HASH",
  expected: "a head as `audit verify` prints it, such as 17:9f2c…",
  read: (given) => {
    const [, sequence, hash] = /^(\d+):(\S+)$/.exec(given) ?? []
    return hash === undefined ? undefined : { sequence: Number(sequence), hash }
  }
}

const verify = define(
  {
    name: "verify",
    summary: "Check that journals have not been tampered with",
    details: ["Exit code: 0 all intact, 8 some corrupt, 6 no run to check."]
  },
  {
    runId: optionalArgument("run", "Only this run"),
    head: option("head", headValue, "A head kept from earlier, which shows a rollback"),
    ...storeParams,
    ...filters,
    json
  },
  Effect.fnUntraced(function* (given) {
    const { runId, head } = given
    const { out } = yield* Host
    if (head && !runId) return yield* usageError("A head belongs to one run. Name the run as well")
    if (runId && isFiltered(given)) return yield* usageError("Give a run, or filters such as --status, not both")
    const { tenantId, context } = yield* openWorkspace(given)
    const verdicts: Stream.Stream<Audit.Verdict, unknown, Stored> = runId
      ? Audit.verify({ tenantId, runId, head }).pipe(
          Effect.map((head) => ({ runId, intact: true, head }) as const),
          Effect.catchTag("JournalCorrupt", (error) => Effect.succeed({ runId, intact: false, error } as const))
        )
      : Audit.verifyAll({ tenantId, ...filterOf(given) })

    const tally = { intact: 0, corrupt: 0 }
    const note = (verdict: Audit.Verdict): void => {
      tally[verdict.intact ? "intact" : "corrupt"]++
      if (given.json)
        out.json(verdict.intact ? verdict : { ...verdict, error: { ...verdict.error, message: verdict.error.message } })
      else if (verdict.intact)
        out.exactRow({ text: "intact", style: "green" }, `${verdict.runId} ${describeHead(verdict.head)}`)
      else out.exactRow({ text: "CORRUPT", style: "red" }, verdict.error.message)
    }
    yield* Effect.provide(
      Stream.runForEach(verdicts, (verdict) => Effect.sync(() => note(verdict))),
      context
    )
    const { intact, corrupt } = tally
    // A mistyped tenant must not pass a nightly check.
    if (intact + corrupt === 0)
      return yield* refusal(`Tenant ${tenantId} has no run to verify. Check --tenant and --db`)
    if (!given.json) out.line(`${plural(intact, "run")} intact, ${corrupt} corrupt.`, corrupt > 0 ? "red" : "green")
    return corrupt > 0 ? ExitCode.corrupt : ExitCode.ok
  })
)

const exportRecords = define(
  {
    name: "export",
    summary: "Print each run's audit record as a line of JSON",
    details: ["A corrupt run is left out, and makes the exit code 8."]
  },
  { ...storeParams, ...filters, json: flag("json", "Accepted, though the output is always JSON") },
  Effect.fnUntraced(function* (given) {
    const { out } = yield* Host
    const { tenantId, context } = yield* openWorkspace(given)
    yield* Audit.exportJsonl({ tenantId, ...filterOf(given) }).pipe(
      Stream.runForEach((line) =>
        Effect.suspend(() => {
          out.line(line.trimEnd())
          return out.flush
        })
      ),
      Effect.raceFirst(out.broken),
      Effect.provide(context)
    )
  })
)

export const audit: Group = {
  name: "audit",
  summary: "Show, verify, export and delete the records of runs",
  commands: [show, verify, exportRecords, remove, prune]
}
