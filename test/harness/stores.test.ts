import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { afterAll, describe } from "@effect/vitest"
import { Layer } from "effect"
import { RunStore } from "effect-harness"
import { SqliteStore } from "effect-harness/sqlite"
import { deletionSuite, oddInputSuite, sessionSuite, tenancySuite } from "./onEveryStore.js"
import { onRecord } from "./onRecord.js"

const folder = mkdtempSync(join(tmpdir(), "harness-"))
let files = 0
afterAll(() => rmSync(folder, { recursive: true }))

describe.each([
  ["memory", RunStore.layerMemory],
  ["SQLite", Layer.suspend(() => SqliteStore.layer({ filename: join(folder, `${files++}.db`) }))]
])("on %s", (_, store) => {
  tenancySuite(store)
  sessionSuite(store)
  deletionSuite(store)
  oddInputSuite(store)
  onRecord(store)
})
