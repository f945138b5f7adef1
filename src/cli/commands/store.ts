import * as Effect from "effect/Effect"
import { plural } from "../../display/figures.js"
import { Audit } from "../../index.js"
import { type CliError, ExitCode, usageError } from "../exit.js"
import { Host } from "../Host.js"
import type { Screen } from "../output/Screen.js"
import { define, type Group } from "../parse/define.js"
import { argument, flag, option, optionalArgument, text } from "../parse/params.js"
import { app, db, json, setting } from "../setup/settings.js"
import { storeAt } from "../setup/store.js"
import { onWholeStore } from "../setup/Workspace.js"

const PROGRESS_LINES = 20

/** Progress and corrupt runs go to standard error. */
const reportingTo = (err: Screen): Pick<Audit.RetireOptions, "onProgress" | "onCorrupt"> => {
  let last = ""
  return {
    onProgress: ({ stage, done, total }) =>
      Effect.sync(() => {
        const step = `${stage} ${Math.floor((PROGRESS_LINES * done) / total)}`
        if (step !== last) err.line(`${stage}: ${done} of ${plural(total, "run")}`, "dim")
        last = step
      }),
    onCorrupt: (tenantId, { message }) =>
      Effect.sync(() => err.exactRow({ text: "CORRUPT", style: "red" }, `Tenant ${tenantId}: ${message}`))
  }
}

/** A store can be named in several ways, and no name may be dropped. */
const onlyOne = (
  what: string,
  ...names: ReadonlyArray<string | undefined>
): Effect.Effect<string | undefined, CliError> => {
  const [name, another] = names.filter((name) => name !== undefined)
  return another === undefined ? Effect.succeed(name) : usageError(`The ${what} is named twice. See --help`)
}

const copy = define(
  {
    name: "copy",
    summary: "Copy everything to another store, and verify it there",
    details: [
      "The copy is a backup, and is marked as restored: there, open runs ask a person before each write.",
      "With --move the source is marked instead. Stop every process on it first.",
      "After an interruption, the same command goes on. Exit code 8: some runs do not verify."
    ]
  },
  {
    first: optionalArgument("source", "The same as --from"),
    second: optionalArgument("target", "The same as --to. Without --to, a single argument is the target"),
    from: option("from", text("FILE|URL"), "The source [HARNESS_DB, the app's store, or runs.db]"),
    db: option("db", text("FILE|URL"), "The same as --from"),
    to: option("to", text("FILE|URL"), "A new SQLite file, or an empty database [HARNESS_COPY_TO]"),
    move: flag("move", "The copy takes the source's place"),
    app,
    json
  },
  Effect.fnUntraced(function* ({ first, second, move, ...given }) {
    const { out, err } = yield* Host
    const [source, target] = (second ?? given.to) === undefined ? [undefined, first] : [first, second]
    const from = yield* onlyOne("source", source, given.from, given.db)
    const to = yield* setting(yield* onlyOne("target", target, given.to), "HARNESS_COPY_TO")
    if (to === undefined) return yield* usageError("Say where to copy to, with --to or HARNESS_COPY_TO")
    if (to === ":memory:") return yield* usageError("A copy in memory would be lost at once. Name a file or a URL")
    const copying = Audit.copyStore({ to: yield* storeAt(to, true), move, ...reportingTo(err) })
    const { runs, corrupt } = yield* onWholeStore({ app: given.app, db: from }, copying)
    if (given.json) out.json({ runs, corrupt })
    else {
      out.line(
        `Copied ${plural(runs, "run")}: ${runs - corrupt} intact, ${corrupt} corrupt.`,
        corrupt ? "red" : "green"
      )
      out.line(`The ${move ? "source" : "copy"} is marked as restored: there, open runs ask before each write.`)
    }
    return corrupt > 0 ? ExitCode.corrupt : ExitCode.ok
  })
)

const restored = define(
  {
    name: "restored",
    summary: "Say that this store was put back from a backup, before any server starts on it",
    details: ["A backup has forgotten what was paid since, so open runs then ask a person before each write."]
  },
  { named: optionalArgument("store", "The same as --db"), app, db, json },
  Effect.fnUntraced(function* ({ named, ...given }) {
    const { out } = yield* Host
    const marked = yield* onWholeStore({ ...given, db: yield* onlyOne("store", named, given.db) }, Audit.markRestored)
    if (given.json) return out.json({ marked })
    out.line(`Marked ${plural(marked, "run")} that can go on. They ask a person before each write.`)
  })
)

const retireKey = define(
  {
    name: "retire-key",
    summary: "Countersign the runs that need an old journal key, so that it can be dropped",
    details: ["Every process must already sign with the new key, and this one needs both."]
  },
  { keyId: argument("key", 'The id of the old key, or "unkeyed"'), app, db, json },
  Effect.fnUntraced(function* ({ keyId, ...given }) {
    const { out, err } = yield* Host
    const { countersigned, corrupt } = yield* onWholeStore(given, Audit.retireKey({ keyId, ...reportingTo(err) }))
    if (given.json) out.json({ countersigned, corrupt })
    else if (corrupt > 0) out.line(`Countersigned ${plural(countersigned, "run")}, and left ${corrupt} corrupt.`, "red")
    else out.line(`Countersigned ${plural(countersigned, "run")}. No run in this store needs ${keyId} now.`, "green")
    return corrupt > 0 ? ExitCode.corrupt : ExitCode.ok
  })
)

export const store: Group = {
  name: "store",
  summary: "Back up, move or restore a store, and retire a journal key",
  commands: [copy, restored, retireKey]
}
