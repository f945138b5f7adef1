import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Audit, Harness } from "effect-harness"
import { inMemory } from "../harness/desk.js"
import { jsonLines, pay, scene } from "./support.js"

const threeRuns = async () => {
  const stage = scene({ script: [{ calls: [pay(500)] }, "Paid."] })
  const runs = [
    "r1 --label customer=c1 --label plan=pro",
    "r2 --label customer=c1 --actor kim",
    "r3 --label customer=c2"
  ]
  for (const run of runs) await stage.cli(`run refund --id ${run}`)
  const found = async (filters: string) =>
    (await stage.json(`runs ${filters}`)).runs.map(({ runId }: { runId: string }) => runId).sort()
  return { ...stage, found }
}

it("finds and deletes runs by the same filters", async () => {
  const { cli, json, found } = await threeRuns()
  expect(await found("--label customer=c1")).toEqual(["r1", "r2"])
  expect(await found("--label customer=c1 --label plan=pro --agent clerk --from 2020-01-01")).toEqual(["r1"])
  expect(await found("--to 2020-01-01")).toEqual([])
  expect((await cli("runs --requester kim")).stdout).toMatch(/WRITES +COST +TASK\nr2 .* UTC +1 +refund\n$/)
  const faults = [
    "--label customer=c1 --label customer=c2",
    "--to 2026-02-30",
    "--all --agent clerk",
    "r1 --agent clerk"
  ]
  for (const fault of faults) expect((await cli(`audit remove ${fault} --yes`)).code).toBe(2)
  expect((await cli("audit remove --label customer=c1")).stderr).toContain('label {"customer":"c1"}')
  expect(await json("audit remove --label customer=c1 --requester sam --yes")).toEqual({ removed: 1, spared: 0 })
  expect(await found("--agent clerk")).toEqual(["r2", "r3"])
})

it("usage is the sum of the audit records, outlives a run, and goes with the tenant", async () => {
  const { cli, json } = await threeRuns()
  const records = jsonLines((await cli("audit export")).stdout)
  const totalTokens = records.reduce((sum, { usage }) => sum + usage.totalTokens, 0)
  await cli("audit remove r1 --yes")
  expect(await json("usage --by actor")).toMatchObject({
    groups: [
      { key: "kim", calls: 2 },
      { key: "sam", calls: 4 }
    ],
    total: { totalTokens }
  })
  expect((await cli("usage")).stdout).toMatch(/total +6 .* no price +6\nThe cost leaves out/)
  expect((await cli("usage --to 2020-01-01")).stdout).toContain("no model call in that time")
  await cli("audit remove --all --yes")
  expect((await json("usage")).groups).toEqual([])
})

it.effect.each([
  {},
  { agent: undefined },
  { agent: "clerk", actorId: undefined },
  { metadata: {} },
  { status: "failed" }
])("Audit.remove refuses %j, which would delete more than it says", (filter) =>
  Effect.map(Effect.flip(Audit.remove({ tenantId: "acme", ...filter })), ({ _tag }) =>
    expect(_tag).toBe("InvalidRequest")
  ).pipe(inMemory())
)

it.effect.each([{ actorId: undefined }, { sharedSession: false }])(
  "Audit.removeSession refuses %o, which names no one session",
  (whose) =>
    Effect.map(Effect.flip(Audit.removeSession({ tenantId: "acme", sessionId: "s", ...whose })), ({ message }) =>
      expect(message).toContain("every session")
    ).pipe(inMemory())
)

it.effect.each([{ sharedSession: true }, { runId: undefined }, { actorId: undefined, sharedSession: false }])(
  "the harness refuses to remove by %o, which would select the whole tenant",
  (filter) =>
    Effect.flatMap(Harness.Harness, ({ remove }) => Effect.flip(remove({ tenantId: "acme", ...filter }))).pipe(
      Effect.map(({ _tag }) => expect(_tag).toBe("InvalidRequest")),
      inMemory()
    )
)
