import { Effect } from "effect"
import { Subscription } from "effect-harness"
import { expect, it, onTestFinished } from "vitest"
import { journalKeys, scene } from "../cli/support.js"
import { startPostgres } from "../support/postgres.js"

it("a store moves to PostgreSQL with its undelivered events, has its key retired there, and is backed up", async () => {
  const server = await startPostgres()
  onTestFinished(server.stop)
  const db = `--db=${await server.createDatabase()}`
  const heard: Array<string> = []
  const kinds = ["approval.requested", "run.completed"] as const
  const pager = Subscription.layer({
    name: "pager",
    kinds,
    handle: ({ event }) => Effect.succeed(heard.push(event.kind))
  })
  const { cli, json, serve, paid, file } = scene({ app: { subscriptions: [pager] } })
  await (await serve()).interrupt()
  await cli("run pay --id r1 --label customer=c1", journalKeys("old"))
  await cli("approve r1 --all --actor kim", journalKeys("old"))

  const moved = await json(`store copy --move ${db.replace("--db", "--to")}`, journalKeys("old"))
  expect(moved).toEqual({ runs: 1, corrupt: 0 })
  expect(await json(`store retire-key old ${db}`, journalKeys("new", "old"))).toEqual({ countersigned: 1, corrupt: 0 })
  await cli(`store copy ${db.replace("--db", "--from")} --to ${file("backup.db")}`, journalKeys("new"))

  await serve([db], journalKeys("new"))
  await expect.poll(() => heard, { timeout: 30_000 }).toEqual(kinds)
  expect((await json(`runs --label customer=c1 ${db}`)).runs).toMatchObject([{ status: "succeeded", writes: 1 }])
  expect((await cli(`resume r1 --db ${file("backup.db")}`, journalKeys("new"))).code).toBe(3)
  expect(paid).toEqual([18_000])
})
