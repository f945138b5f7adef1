import { describe, expect, it } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { SqliteStore } from "effect-harness/sqlite"
import { layerMemory } from "../../src/store/memory.js"
import { RunStore, type Service } from "../../src/store/RunStore.js"
import { storeContract } from "../../src/testing/storeContract.js"
import { temporaryFiles } from "./support.js"

const newFile = temporaryFiles()

describe.each([
  ["memory", () => layerMemory],
  ["SQLite", () => SqliteStore.layer({ filename: newFile() })]
])("the store contract on %s", (_, layer) => {
  for (const { name, run } of storeContract) it.effect(name, () => Effect.provide(run, layer()))
})

describe("the store contract catches a store that", () => {
  const faults: Record<string, [string, (store: Service) => Partial<Service>]> = {
    "hides conflicts": ["racing appends", (store) => ({ append: (a) => Effect.as(store.append(a), "appended") })],
    "ignores sessions": [
      "racing runs",
      (store) => ({ append: (a) => store.append({ ...a, row: { ...a.row, sessionId: null } }) })
    ],
    "mixes up tenants": [
      "another tenant's run",
      (store) => ({ load: (key) => store.load({ ...key, tenantId: key.tenantId.slice(0, 36) }) })
    ]
  }
  for (const [fault, [caseName, override]] of Object.entries(faults)) {
    it.effect(fault, () =>
      Effect.gen(function* () {
        const faulty = Layer.effect(
          RunStore,
          Effect.map(RunStore, (store) => ({ ...store, ...override(store) }))
        ).pipe(Layer.provide(layerMemory))
        const cases = storeContract.filter(({ name }) => name.includes(caseName))
        const error = yield* Effect.forEach(cases, ({ run }) => run).pipe(Effect.provide(faulty), Effect.flip)
        expect(error._tag).toBe("StoreContractViolation")
      })
    )
  }
})
