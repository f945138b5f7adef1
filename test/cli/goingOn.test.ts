import { Effect } from "effect"
import { ApiKeys } from "effect-harness/http"
import { FakeProvider } from "effect-harness/testing"
import { expect, it } from "vitest"
import { callerOf, entries, eventually } from "../http/support.js"
import { pay, scene } from "./support.js"

it("retry goes on from a limited run, once however often it is asked", async () => {
  const { cli, json, paid } = scene({ script: [{ calls: [pay(500)] }, "Paid."] })
  expect(await cli("run pay --id r1 --max-steps 1")).toMatchObject({
    code: 4,
    stdout: expect.stringContaining("retry r1")
  })
  const { code, stdout } = await cli("retry r1 --max-steps 5 --actor kim")
  expect([code, stdout]).toEqual([
    0,
    expect.stringMatching(/^Run retry-.*retried from run r1 by kim.*Run retry-\S+ succeeded/s)
  ])
  const { runId, status } = await json("retry r1")
  expect([status, paid]).toEqual(["succeeded", [500]])
  expect(await cli(`retry ${runId}`)).toMatchObject({ code: 6, stderr: expect.stringContaining("is succeeded") })
})

it("shows a run that a server cannot take up, which serve --migrate then finishes", async () => {
  const script = [{ calls: [pay(18_000)] }, "Paid."]
  const providers = { main: FakeProvider.layer(script, { provider: "old" }) }
  const { cli, start, json, paused, paid } = scene({ app: { providers, authenticator: ApiKeys.layer(entries) } })
  await cli(`approve r1 ${await paused()} --actor kim`)
  providers.main = FakeProvider.layer(script, { provider: "new" })

  const waiting = start("serve --port 0")
  await eventually(() => json("pending")).toMatchObject([{ runId: "r1", kind: "stalled" }])
  await waiting.interrupt()
  expect((await cli("pending")).stdout).toMatch(/Run r1 cannot go on\n +why .*old.*\n$/)
  expect((await cli("runs")).stdout).toMatch(/r1 +stalled/)

  const moving = start("serve --port 0 --migrate")
  expect((await cli("show r1 --follow")).stdout).toContain("from old to new by system:dispatcher")
  await moving.interrupt()
  expect(paid).toEqual([18_000])
})

it("shows a run that waits its turn as queued, and not as abandoned", async () => {
  const providers = { main: FakeProvider.layer([{ calls: [pay(500)] }, "Paid."]) }
  const done = Effect.unsafeMakeLatch()
  const { cli, start } = scene({ afterPaying: done.await, app: { providers, authenticator: ApiKeys.layer(entries) } })
  const server = start("serve --port 0 --max-runs-per-tenant 1 --json")
  const http = callerOf(JSON.parse(await server.shows(/url.*}/s)).url)
  for (const runId of ["r1", "r2"]) await http.start(runId, "pay")
  expect((await cli("runs")).stdout).toMatch(/r2 +queued/)
  expect((await cli("show r2")).stdout).toMatch(/Run r2 waits its turn to start(?!.*recover)/s)
  done.unsafeOpen()
  await server.interrupt()
})
