import { afterAll } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { PostgresStore } from "effect-harness/postgres"
import { deletionSuite, oddInputSuite, sessionSuite, tenancySuite } from "../harness/onEveryStore.js"
import { onRecord } from "../harness/onRecord.js"
import { startPostgres } from "../support/postgres.js"

const server = await startPostgres()
afterAll(server.stop)

const store = Layer.unwrapEffect(
  Effect.map(Effect.promise(server.createDatabase), (url) => PostgresStore.layer({ url }))
)

tenancySuite(store)
sessionSuite(store)
deletionSuite(store)
oddInputSuite(store)
onRecord(store)
