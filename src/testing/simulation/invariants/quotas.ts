import type { AuditedCall } from "../../../contract/AuditRecord.js"
import { idOf, nanoUsd } from "../../../quotas/counters.js"
import type { Level } from "../../../store/RunStore.js"
import type { World } from "../engine/World.js"
import { answeredIn, costPastEstimate, type Stored, sumOf } from "./Stored.js"

type Calls = ReadonlyMap<string, AuditedCall>
type Levels = ReadonlyMap<string, Level>

/** That a call with such a result took no effect is checked on its own. */
const hadNoEffect = (call: AuditedCall | undefined): boolean =>
  call?.result?.status === "failed" || call?.result?.status === "denied"

const checkToolQuotas = (world: World, runs: ReadonlyArray<Stored>, calls: Calls, levels: Levels): void => {
  const paid = [...world.calls].flatMap(([label, { returned, takes }]) =>
    returned > 0 && !world.saidFailed.has(label) && !hadNoEffect(calls.get(label)) ? takes : []
  )
  for (const counter of new Set(paid.map((take) => take.counter))) {
    const takes = paid.filter((take) => take.counter === counter)
    const name = `the quota ${takes[0]?.quota.name}`
    const before = world.countersBefore.get(counter) ?? 0
    const uncovered = sumOf(takes, ({ amount, covered }) => (covered ? 0 : amount))
    const max = Math.max(...takes.map(({ quota }) => quota.max))
    world.demand(uncovered === 0 || before + uncovered <= max, `${name} was passed, and no approval covers that`)
    const counted = (levels.get(counter)?.used ?? 0) - before
    world.demand(sumOf(takes, ({ amount }) => amount) <= counted, `${name} does not count all that was paid`)
  }

  const taken = runs.flatMap(({ link, events, record }) =>
    events.flatMap(({ kind, data }) => {
      if (kind !== "tool.started") return []
      const own = record.calls.find(({ callId }) => callId === data.callId)
      // A read that was cut off is another call in a successor.
      const isUnpaid = hadNoEffect(data.effect === "read" ? own : calls.get(link.labelOf(data.callId)))
      return (data.takes ?? []).map((take) => ({ ...take, counter: idOf(take), amount: isUnpaid ? 0 : take.amount }))
    })
  )
  for (const { counter, quota } of taken) {
    const most = sumOf(taken, (take) => (take.counter === counter ? take.amount : 0))
    const counted = (levels.get(counter)?.used ?? 0) - (world.countersBefore.get(counter) ?? 0)
    world.demand(counted <= most, `the quota ${quota} still counts what is known to be unpaid`)
  }
}

/** Calls made at the same time may each pass their estimate, so the last of each run is allowed for. */
const checkModelQuotas = (world: World, runs: ReadonlyArray<Stored>, levels: Levels): void => {
  const { quotas } = world.setting.env
  if (quotas.length === 0) return
  const answered = runs.map(answeredIn)
  for (const { asked } of answered.flat())
    world.demand(asked.quotas?.length === quotas.length, "a model call reserved nothing of a quota")
  const counters = new Map(answered.flat().flatMap(({ asked }) => asked.quotas?.map((one) => [idOf(one), one]) ?? []))
  for (const [counter, { quota, max }] of counters) {
    const charged = answered.map((calls) => calls.filter(({ asked }) => asked.quotas?.map(idOf).includes(counter)))
    const spent = (world.countersBefore.get(counter) ?? 0) + sumOf(charged.flat(), ({ costUsd }) => nanoUsd(costUsd))
    const overshoot = sumOf(charged, (calls) => nanoUsd(sumOf(calls.slice(-1), costPastEstimate)) + 1)
    world.demand(spent <= max + overshoot, `the quota on ${quota} was passed`)
    world.demand(spent <= (levels.get(counter)?.used ?? 0), `the quota on ${quota} does not count all that was spent`)
  }
}

export const checkQuotas = (world: World, runs: ReadonlyArray<Stored>, calls: Calls, levels: Levels): void => {
  checkToolQuotas(world, runs, calls, levels)
  checkModelQuotas(world, runs, levels)
}
