import { expect, it } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { Replay } from "effect-harness/eval"
import { lastOfSchema1, sqliteDatabases } from "../fixtures/databases.js"
import { upgradedTenant as tenantId, tenants } from "../fixtures/desk.js"
import { temporaryFiles } from "../store/support.js"

const databases = sqliteDatabases(temporaryFiles())

it.effect("a session that had several actors before its migration makes one case", () =>
  Effect.gen(function* () {
    const store = databases.layer(yield* Effect.promise(() => databases.create(lastOfSchema1)))
    const runs = yield* Effect.provide(
      Replay.loadSession({ tenantId, sessionId: "team" }),
      Layer.provideMerge(tenants.keyed, store)
    )
    const { turns = [] } = Replay.toCase(runs)
    expect(turns).toHaveLength(3)
    expect(new Set(turns.map(({ actorId }) => actorId)).size).toBeGreaterThan(1)
  })
)
