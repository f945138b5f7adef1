import { describe } from "@effect/vitest"
import { RunStore } from "effect-harness"
import { SqliteStore } from "effect-harness/sqlite"
import { sqliteDatabases } from "../fixtures/databases.js"
import { olderRunsSuite } from "./olderRunsSuite.js"
import { searchSuite } from "./searchSuite.js"
import { temporaryFiles } from "./support.js"

describe("in memory", () => searchSuite(RunStore.layerMemory))

describe("on SQLite", () => {
  searchSuite(SqliteStore.layer({ filename: ":memory:" }))
  olderRunsSuite(sqliteDatabases(temporaryFiles()), {
    create: [
      `CREATE TRIGGER stop BEFORE UPDATE ON effect_harness_runs WHEN OLD.run_id = 'copy1'
        BEGIN SELECT RAISE(ABORT, 'stopped'); END`
    ],
    drop: "DROP TRIGGER stop"
  })
})
