import { afterAll } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { postgresDatabases } from "../fixtures/databases.js"
import { olderRunsSuite } from "../store/olderRunsSuite.js"
import { searchSuite } from "../store/searchSuite.js"
import { startPostgres } from "../support/postgres.js"

const server = await startPostgres()
afterAll(server.stop)

const databases = postgresDatabases(server)

searchSuite(Layer.unwrapEffect(Effect.map(Effect.promise(server.createDatabase), databases.layer)))

olderRunsSuite(databases, {
  create: [
    "CREATE FUNCTION stop() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'stopped'; END $$",
    "CREATE TRIGGER stop BEFORE UPDATE ON effect_harness_runs FOR EACH ROW WHEN (OLD.run_id = 'copy1') EXECUTE FUNCTION stop()"
  ],
  drop: "DROP FUNCTION stop CASCADE"
})
