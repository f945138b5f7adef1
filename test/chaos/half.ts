import { expect, it } from "vitest"
import { explore } from "../simulation/simulate.js"

const rareKinds = [
  "run.recovered",
  "run.cancelled",
  "run.limited",
  "tool.inherited",
  "cancel.requested",
  "approval.voided",
  "effect.settled",
  "model.deferred",
  "approval.voted",
  "approval.edited",
  "wait.reopened",
  "wait.expired",
  "child.ended",
  "agent.changed",
  "message.delivered",
  "guard.decided"
]

const fullRun = 10_000
const total = Number(process.env.CHAOS_SCHEDULES ?? fullRun)

/** The schedules are split over two files, so that two cores share them. CHAOS_SEED explores others. */
export const half = (offset: number) => {
  const firstSeed = Number(process.env.CHAOS_SEED ?? 1) + offset
  const schedules = total / 2
  it(`${schedules} schedules from seed ${firstSeed} keep every invariant`, async () => {
    const { failures, eventKinds } = await explore({ firstSeed, schedules })
    expect(failures).toEqual([])
    // A short run has too few scenarios to meet every rare kind.
    expect([...eventKinds]).toEqual(expect.arrayContaining(total < fullRun ? ["run.recovered"] : rareKinds))
  }, 3_600_000)
}
