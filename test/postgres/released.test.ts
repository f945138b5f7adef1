import { afterAll } from "@effect/vitest"
import { postgresDatabases } from "../fixtures/databases.js"
import { releasedSuite } from "../fixtures/releasedSuite.js"
import { schema2Suite } from "../fixtures/schema2Suite.js"
import { teamSuite } from "../fixtures/teamSuite.js"
import { startPostgres } from "../support/postgres.js"

const server = await startPostgres()
afterAll(server.stop)

releasedSuite(postgresDatabases(server))
schema2Suite(postgresDatabases(server))
teamSuite(postgresDatabases(server))
