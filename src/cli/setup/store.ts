import { existsSync } from "node:fs"
import { resolve } from "node:path"
import * as Cause from "effect/Cause"
import type * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import type * as Scope from "effect/Scope"
import { describeError } from "../../contract/describe.js"
import { type App, Harness, type RunStore, type StoreError } from "../../index.js"
import { type CliError, setupError, usageError } from "../exit.js"
import type { Host } from "../Host.js"
import { build } from "./build.js"
import { setting } from "./settings.js"

interface Source {
  readonly db: string | undefined
  readonly app: App.App | undefined
  /** Whether a missing SQLite file may be made. A mistyped path should not pass for an empty database. */
  readonly create: boolean
}

export const isPostgresUrl = (db: string): boolean => /^postgres(ql)?:\/\//.test(db)

const sqlite = Effect.fnUntraced(function* (filename: string, create: boolean) {
  // It may hold a password, so it is neither repeated nor made into a file.
  if (/:\/\/|:.*@|password=/i.test(filename)) {
    return yield* usageError("The database is neither a file nor a postgres:// URL. Check --db or HARNESS_DB")
  }
  if (!create && !existsSync(filename)) {
    return yield* setupError(`There is no database at ${resolve(filename)}. Name yours with --db or HARNESS_DB`)
  }
  const { SqliteStore } = yield* Effect.promise(() => import("../../sqlite.js"))
  return SqliteStore.layer({ filename })
})

/** The store in a SQLite file, or at a PostgreSQL URL. */
export const storeAt: (
  db: string,
  create: boolean
) => Effect.Effect<Layer.Layer<RunStore.RunStore, StoreError>, CliError> = Effect.fnUntraced(function* (db, create) {
  if (!isPostgresUrl(db)) return yield* sqlite(db, create)
  const { PostgresStore } = yield* Effect.promise(() => import("../../postgres.js"))
  return PostgresStore.layer({ url: Redacted.make(db) })
})

const storeOf = Effect.fnUntraced(function* ({ db: given, app, create }: Source) {
  const db = yield* setting(given, "HARNESS_DB")
  if (db === undefined && app?.store) {
    return Layer.catchAllCause(app.store, (cause) =>
      Layer.fail(setupError(`The app's store could not be opened: ${describeError(Cause.squash(cause))}`))
    )
  }
  return yield* storeAt(db ?? "runs.db", create)
})

export type Stored = Harness.Harness | RunStore.RunStore

/** Opens the store, and a harness on it with the app's options and HARNESS_JOURNAL_KEYS. */
export const openStore = (source: Source): Effect.Effect<Context.Context<Stored>, unknown, Host | Scope.Scope> =>
  Effect.flatMap(storeOf(source), (store: Layer.Layer<RunStore.RunStore, unknown>) =>
    build(Layer.provideMerge(Harness.layerConfig(source.app?.harness), store))
  )
