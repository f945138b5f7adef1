import * as Effect from "effect/Effect"
import { FakeProvider } from "effect-harness/testing"
import { expect, it } from "vitest"
import { pay, scene } from "./support.js"

it("keeps a cancelled run's uncertain write until it is settled, and resumes nothing", async () => {
  const { cli, json, paused, paid } = scene({ script: [{ calls: [pay(500)] }], afterPaying: Effect.fail("timed out") })
  const id = await paused()
  await cli("cancel r1")
  const { stdout } = await cli("pending")
  expect(stdout.match(/--as \w+/g)).toEqual(["--as done", "--as failed"])
  expect((await cli("runs")).stdout).toMatch(/r1 +cancelled +1 /)
  expect(await json("audit remove --all --yes")).toEqual({ removed: 0, spared: 1 })
  expect((await cli(`settle r1 ${id} --as retry --actor kim`)).code).toBe(6)

  expect(await json(`settle r1 ${id} --as done --actor kim --resume`)).toEqual({
    runId: "r1",
    status: "cancelled",
    answered: [id],
    pending: []
  })
  expect((await cli("show r1")).stdout).toMatch(/cancelled │.*settled +│ pay as "done" by kim/s)
  expect([await json("pending"), paid]).toEqual([[], [500]])
  expect(await json("audit remove --all --yes")).toEqual({ removed: 1, spared: 0 })
})

it.each(["--all", undefined])("records and shows a requester's own approval (%s)", async (all) => {
  const { cli, paused } = scene()
  const id = await paused()
  expect(await cli(`approve r1 ${all ?? id}`)).toMatchObject({ code: 6, stderr: expect.stringContaining("--actor") })
  for (const line of ["show r1", "audit show r1"]) {
    expect((await cli(line)).stdout).toMatch(/refused +│ .*"approve" by sam, since they requested the run/)
  }
})

it("marks a cost that leaves out a call with no price", async () => {
  const on = (id: string) => FakeProvider.layer([{ calls: [pay(18_000)] }, "Paid."], { model: { id } })
  const harness = { prices: { priced: { input: 10_000, output: 10_000 } } }
  const { cli, paused } = scene({ app: { harness, providers: { priced: on("priced"), other: on("unheard-of") } } })
  await cli(`approve r1 ${await paused()} --actor kim`)
  expect((await cli("show r1")).stdout).toMatch(/tokens, \$0\.150\n/)
  expect((await cli("resume r1 --provider other")).stdout).toContain("tokens, $0.150 (partial")
})
