import { join } from "node:path"
import { describe } from "@effect/vitest"
import { Layer } from "effect"
import { RunStore } from "effect-harness"
import { SqliteStore } from "effect-harness/sqlite"
import { folderForFile } from "../support/temporary.js"
import { deletionSuite, oddInputSuite, sessionSuite, tenancySuite } from "./onEveryStore.js"
import { onRecord } from "./onRecord.js"

const folder = folderForFile()
let files = 0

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
