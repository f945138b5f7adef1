import { afterAll, beforeAll, describe, it } from "@effect/vitest"
import { Effect } from "effect"
import { PostgresStore } from "effect-harness/postgres"
import { storeContract } from "../../src/testing/storeContract.js"
import { type PostgresServer, startPostgres } from "../support/postgres.js"

let server: PostgresServer
let url: string
beforeAll(async () => {
  server = await startPostgres()
  url = await server.createDatabase()
})
afterAll(() => server?.stop())

describe("the store contract on PostgreSQL", () => {
  for (const { name, run } of storeContract) it.effect(name, () => Effect.provide(run, PostgresStore.layer({ url })))
})
