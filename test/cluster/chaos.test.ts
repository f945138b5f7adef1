import { setTimeout as sleep } from "node:timers/promises"
import { Effect } from "effect"
import type { AgentEvent } from "effect-harness"
import { expect, it } from "vitest"
import { clustersOfFile, range, type TestCluster, until } from "./support.js"

const newCluster = clustersOfFile()

const RUNS = 1_000

/** Of ten tickets, two need no approval, six are approved and two are rejected. */
const fateOf = (n: number) => (["free", "reject"] as const)[n % 5] ?? "approve"
const dollarsOf = (n: number) => (fateOf(n) === "free" ? 40 : 180)

const inParallel = (numbers: Array<number>, work: (n: number) => Promise<unknown>) =>
  Effect.runPromise(Effect.forEach(numbers, (n) => Effect.promise(() => work(n)), { concurrency: 24, discard: true }))

/** Answers each approval once, through whichever runner is next. It leaves uncertain effects alone. */
const approveUntil = async (cluster: TestCluster, isOver: () => boolean) => {
  const answered = new Set<number>()
  const answer = async (n: number) => {
    const entry = (await cluster.inspect(n)).pending.find(({ kind }) => kind === "approval")
    const verdict = fateOf(n) === "reject" ? "reject" : "approve"
    if (entry) await cluster.call(n, "kim", (client, runId) => client.decide({ runId, pendingId: entry.id, verdict }))
    answered.add(n)
  }
  while (!isOver()) {
    const rows = await cluster.query<{ n: number }>(
      "SELECT substr(run_id, 5)::int n FROM effect_harness_runs WHERE status = 'waiting_for_approval'"
    )
    const waiting = rows.map(({ n }) => n).filter((n) => !answered.has(n))
    await Promise.all([inParallel(waiting, answer), sleep(200)])
  }
}

const expectSound = (n: number, events: Array<AgentEvent>, paid: Array<number>) => {
  const about = `run ${n}`
  const writes = events.filter((event) => event.kind === "tool.started" && event.data.tool === "issue_refund")
  const verdicts = events.flatMap((event) => (event.kind === "approval.decided" ? [event] : []))
  expect(
    verdicts.map(({ data }) => data.verdict),
    about
  ).toEqual(fateOf(n) === "free" ? [] : [fateOf(n)])
  expect(writes.length, about).toBe(fateOf(n) === "reject" ? 0 : 1)
  expect(writes[0]?.sequence ?? Infinity, about).toBeGreaterThan(verdicts[0]?.sequence ?? 0)

  // A run waits only where the money has not moved. Where it has, `reconcile` has seen the run to its end.
  const ended = events.at(-1)?.kind === "run.completed"
  expect(paid, about).toEqual(ended && fateOf(n) !== "reject" ? [dollarsOf(n) * 100] : [])
}

it(`pays ${RUNS} runs' refunds at most once while runners are killed, frozen, woken and added`, async () => {
  const cluster = await newCluster({ modelMillis: 500, paymentMillis: 500 })
  const [first, second, third] = await cluster.startThree()
  if (!first || !second || !third) throw new Error("A runner is missing")
  const [addFourth, addFifth, addSixth] = await Promise.all([cluster.load(), cluster.load(), cluster.load()])
  await until(async () => expect(await cluster.placed()).toBe(3))
  let isOver = false
  const approver = approveUntil(cluster, () => isOver)

  // Each fault has a wave of runs to itself, so that it strikes under load however fast the machine is.
  const during = async <A>(wave: number, fault: Promise<A>) => {
    const numbers = range(RUNS / 4).map((n) => n + (wave * RUNS) / 4)
    const [result] = await Promise.all([fault, inParallel(numbers, (n) => cluster.start(n, dollarsOf(n)))])
    return result
  }
  const someWayInto = (wave: number) =>
    until(async () => expect(await cluster.count("effect_harness_runs")).toBeGreaterThan((wave * RUNS) / 4 + 50))
  const isUncertain = async (n: number) => expect((await cluster.inspect(n)).pending[0]?.kind).toBe("uncertain_effect")

  const paidThenKilled = await during(
    0,
    someWayInto(0).then(() => first.trap({ point: "after paying", signal: "SIGKILL" }))
  )
  const [fourth] = await during(1, Promise.all([someWayInto(1).then(addFourth), someWayInto(1).then(addFifth)]))
  const paidOnWaking = await during(
    2,
    someWayInto(2).then(async () => {
      const n = await second.trap({ point: "before paying", signal: "SIGSTOP" })
      await until(() => isUncertain(n))
      second.signal("SIGCONT")
      return n
    })
  )
  const killedUnpaid = await during(
    3,
    someWayInto(3).then(async () => {
      const n = await fourth.trap({ point: "before paying", signal: "SIGKILL" })
      await addSixth()
      return n
    })
  )

  const waiting = await until(async () => {
    expect(await cluster.count("effect_harness_runs WHERE status = 'running'")).toBe(0)
    const rows = await cluster.query<{ n: number }>(
      "SELECT substr(run_id, 5)::int n FROM effect_harness_runs WHERE status <> 'succeeded'"
    )
    for (const { n } of rows) {
      await isUncertain(n)
      expect(cluster.ledger.refundsOf(n)).toEqual([])
    }
    return rows.map(({ n }) => n)
  })
  isOver = true
  await approver

  const reconciled: Array<number> = []
  let recoveries = 0
  await inParallel(range(RUNS), async (n) => {
    const events = await cluster.events(n)
    expectSound(
      n,
      events,
      cluster.ledger.refundsOf(n).map(({ cents }) => cents)
    )
    if (events.some(({ kind }) => kind === "effect.settled")) reconciled.push(n)
    recoveries += events.filter(({ kind }) => kind === "run.recovered").length
  })
  expect(reconciled).toEqual(expect.arrayContaining([paidThenKilled, paidOnWaking]))
  expect(waiting).toContain(killedUnpaid)
  console.info(
    `${RUNS - waiting.length} runs succeeded, ${reconciled.length} of them through reconcile; ` +
      `${waiting.length} wait as uncertain and unpaid; ${recoveries} recoveries`
  )
})
