import { afterAll } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { PostgresStore } from "effect-harness/postgres"
import { historySuite } from "../harness/historySuite.js"
import { startPostgres } from "../support/postgres.js"

const server = await startPostgres({ fsync: "off" })
afterAll(server.stop)

historySuite(
  Layer.unwrapEffect(Effect.map(Effect.promise(server.createDatabase), (url) => PostgresStore.layer({ url })))
)
