// What the benchmarks share that hold a small store against a large one.
import { createHash } from "node:crypto"
import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { Array as Arrays, Effect, Random, Tuple } from "effect"
import { PostgresStore } from "effect-harness/postgres"
import { SqliteStore } from "effect-harness/sqlite"
import { startPostgres } from "../test/support/postgres.js"
import { summary } from "./summary.js"

const samples = 500
const warmUp = 50
export const maxSlowdown = 2

// As scattered through the indexes as UUIDs are.
export const runIdOf = (n: number) => createHash("sha256").update(`${n}`).digest("hex").slice(0, 32)

export const timed = <A, E, R>(work: Effect.Effect<A, E, R>, check: (result: A) => void) =>
  Effect.gen(function* () {
    const start = performance.now()
    const result = yield* work
    const millis = performance.now() - start
    check(result)
    return millis
  })

/** Prints the times at both sizes, and says whether the larger is within `maxSlowdown`. */
export const compare = Effect.fnUntraced(function* <E, R>(
  name: string,
  pair: readonly [Effect.Effect<number, E, R>, Effect.Effect<number, E, R>],
  [few, many]: readonly [number, number]
) {
  // The two sizes take turns, each going first as often, so that whatever else the machine does falls on both.
  const [small, large] = pair
  const turn = Effect.if(Random.nextBoolean, {
    onTrue: () => Effect.zip(small, large),
    onFalse: () => Effect.map(Effect.zip(large, small), Tuple.swap)
  })
  const [withFew, withMany] = Arrays.unzip((yield* Effect.replicateEffect(turn, warmUp + samples)).slice(warmUp))
  const ratio = summary(withMany).median / summary(withFew).median
  const spread = (times: Array<number>) => {
    const { median, low, high } = summary(times)
    return `${median.toFixed(2)} ms (quartiles ${low.toFixed(2)} and ${high.toFixed(2)})`
  }
  console.log(`  ${name}: ${spread(withFew)} with ${few}, ${spread(withMany)} with ${many}: ${ratio.toFixed(2)}x`)
  return ratio <= maxSlowdown
})

/** Each gives an Effect that makes a new store. */
export const databases = {
  SQLite: Effect.acquireRelease(
    Effect.sync(() => mkdtempSync(join(tmpdir(), "effect-harness-bench-"))),
    (folder) => Effect.sync(() => rmSync(folder, { recursive: true }))
  ).pipe(
    Effect.map((folder) =>
      Effect.sync(() => SqliteStore.layer({ filename: join(mkdtempSync(`${folder}/`), "runs.db") }))
    )
  ),
  PostgreSQL: Effect.acquireRelease(
    Effect.promise(() => startPostgres()),
    ({ stop }) => Effect.promise(stop)
  ).pipe(
    Effect.map((server) => Effect.promise(async () => PostgresStore.layer({ url: await server.createDatabase() })))
  )
}
