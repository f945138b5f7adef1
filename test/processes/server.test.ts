import { fork } from "node:child_process"
import { once } from "node:events"
import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { expect, it, onTestFinished } from "vitest"
import * as Ledger from "../../examples/support-ops/Ledger.js"
import { callerOf, clientOf, entries, keys } from "../http/support.js"

const load = async (FOLDER: string, env = {}) => {
  const child = fork(new URL("serverProcess.ts", import.meta.url), {
    execArgv: ["--import", "tsx"],
    env: { HOME: FOLDER, FOLDER, HARNESS_API_KEYS: JSON.stringify(entries), ...env }
  })
  onTestFinished(() => void child.kill("SIGKILL"))
  await once(child, "message")
  const listen = async (port: number) => {
    child.send(port)
    return (await once(child, "message"))[0]
  }
  return { child, listen }
}

it("finishes a run after being killed in the middle of its refund, and a follower misses nothing", async () => {
  const folder = mkdtempSync(join(tmpdir(), "restart-"))
  onTestFinished(() => rmSync(folder, { recursive: true }))
  const [{ child, listen }, successor] = await Promise.all([load(folder, { STALL: "1" }), load(folder)])
  const url = await listen(0)
  const { reaches, get } = callerOf(url)
  const [sam, kim] = [clientOf(url, keys.sam), clientOf(url, keys.kim)]
  const run = await Effect.runPromise(sam.start({ agent: "support", task: "Refund $180 on order 1042" }))
  const followed = Effect.runPromise(Stream.runCollect(sam.events(run)))

  await reaches(run.runId, "waiting_for_approval")
  const paid = once(child, "message")
  await Effect.runPromise(kim.decide({ ...run, pendingId: (await get(run.runId)).pending[0].id, verdict: "approve" }))
  await paid
  child.kill("SIGKILL")
  await once(child, "exit")
  await successor.listen(Number(new URL(url).port))

  const events = [...(await followed)]
  expect(events).toEqual([...(await Effect.runPromise(Stream.runCollect(sam.events(run))))])
  expect(events.map(({ sequence }) => sequence)).toEqual(events.map((_, index) => index))
  expect(events.map(({ kind }) => kind)).toEqual(expect.arrayContaining(["run.recovered", "effect.settled"]))
  expect((await get(run.runId)).outcome).toMatchObject({ status: "succeeded", output: { refundedCents: 18_000 } })
  const refunds = Effect.flatMap(Ledger.file(join(folder, "ledger.db")), (ledger) => ledger.refundsOf("acme", "1042"))
  expect(await Effect.runPromise(Effect.scoped(refunds))).toMatchObject([{ cents: 18_000 }])
}, 180_000)
