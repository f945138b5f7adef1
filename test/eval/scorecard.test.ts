import { Effect, Schema } from "effect"
import { type Gate, Report, Scorecard } from "effect-harness/eval"
import { describe, expect, it } from "vitest"
import { scorecard, tryCase } from "./support.js"

const reportOf = (scorecards: Array<Scorecard.Scorecard>, standard?: Report.Standard) =>
  Effect.runSync(Report.make(scorecards, standard))

const objections = (before: Record<string, string>, after: Record<string, string>, gate?: Gate) =>
  reportOf([scorecard("new", after)], { baseline: scorecard("old", before), gate }).verdicts[0]?.objections.map(
    ({ kind, cases }) => `${kind} ${cases}`
  )

const numbered = (results: Array<string>) => Object.fromEntries(results.map((letters, n) => [`c${n}`, letters]))

describe("pass^k", () => {
  it("is the chance that k trials, drawn without replacement, all pass", () => {
    const trials = [
      [true, true, true, false],
      [true, true, true, true],
      [false, false, false, true]
    ]
    const expected = [2 / 3, 1.5 / 3, 1.25 / 3, 1 / 3].map((chance) => expect.closeTo(chance, 12))
    expect([1, 2, 3, 4].map((k) => Scorecard.passHatK(trials, k))).toEqual(expected)
  })

  it("takes more trials than a factorial could", () => {
    expect(Scorecard.passHatK([Array.from({ length: 1_000 }, (_, n) => n > 0)], 500)).toBeCloseTo(0.5)
  })

  it.each([
    [[[true]], 2],
    [[[true]], 0],
    [[[true, true]], 1.5],
    [[], 1]
  ])("refuses %j with k = %d", (trials, k) => {
    expect(() => Scorecard.passHatK(trials, k)).toThrow(RangeError)
  })
})

describe("a summary", () => {
  it("counts errors and skipped trials against the pass rate", () => {
    expect(scorecard("a", { x: "PP", y: "FE", z: "PS" }).summary).toMatchObject({
      trials: 6,
      passed: 3,
      failed: 1,
      errors: 1,
      skipped: 1,
      passRate: 0.5,
      costUsd: 6,
      tokens: { total: 90 }
    })
  })

  it("has a Wilson interval that repeating a case does not narrow", () => {
    const interval = (repeats: number) =>
      scorecard("a", numbered(Array.from("PPPPPPPPFF", (letter) => letter.repeat(repeats)))).summary.interval
    expect(interval(1)).toEqual({ low: expect.closeTo(0.4902, 4), high: expect.closeTo(0.9433, 4) })
    expect(interval(20)).toEqual(interval(1))
  })

  it("takes latencies by nearest rank, from finished trials only", () => {
    const finished = Array.from({ length: 20 }, (_, n) => scorecard("a", { [n]: "P" }, { latencyMillis: 200 - n * 10 }))
    const cases = [...finished, scorecard("a", { crash: "E" }, { latencyMillis: 0 })].flatMap((each) => each.cases)
    const { summary } = Scorecard.make({ agent: "shop", provider: "a", createdAt: "", cases })
    expect(summary.latencyMillis).toEqual({ p50: 100, p90: 180, p95: 190, p99: 200, max: 200 })
  })

  it("never shows an unknown cost as zero", () => {
    expect(scorecard("a", { x: "P" }, { costUsd: undefined }).summary).toMatchObject({
      costUsd: undefined,
      costPerTrialUsd: undefined
    })
  })
})

describe("a comparison", () => {
  it("goes case by case, by rate", () => {
    const before = scorecard("old", { worse: "PP", better: "PF", same: "PF", unclear: "EF", gone: "PP" })
    const after = scorecard("new", { worse: "PPPF", better: "PPPP", same: "PFPF", unclear: "FFFF", fresh: "FFFF" })
    const { cases, shared } = Scorecard.compare(before, after)
    expect(cases.map(({ change }) => change)).toEqual([
      "regressed",
      "improved",
      "unchanged",
      "inconclusive",
      "added",
      "missing"
    ])
    expect([shared?.baseline.cases, shared?.candidate.cases]).toEqual([4, 4])
  })

  it.each([
    ["PPPPPPPPF", 0.0390625],
    ["PF", 1],
    ["P".repeat(600) + "F".repeat(600), 1]
  ])("has an exact sign test (%#)", (before, p) => {
    const after = Array.from(before, (letter) => (letter === "P" ? "F" : "P"))
    expect(
      Scorecard.compare(scorecard("a", numbered([...before])), scorecard("b", numbered(after))).pValue
    ).toBeCloseTo(p, 7)
  })

  it("shows that a case was edited, unless only its description was", async () => {
    const baseline = (await tryCase(["Hi"], { expect: { maxSteps: 1 } })).report.scorecards
    const edited = async (subject: object) =>
      (await tryCase(["Hi"], subject, { baseline })).report.verdicts[0]?.comparison?.cases[0]?.edited
    expect(await edited({ expect: { maxSteps: 2 } })).toBe(true)
    expect(await edited({ expect: { maxSteps: 1 }, description: "New words" })).toBe(false)
  })
})

describe("the gate", () => {
  it.each<[Record<string, string>, Record<string, string>, Gate, Array<string>]>([
    [{ a: "P", b: "F" }, { a: "F", b: "P" }, {}, ["regressions a"]],
    [{ a: "P", b: "F" }, { a: "F", b: "P" }, { maxRegressions: 1 }, []],
    [{ a: "PPPPP", b: "PPPPP" }, { a: "PPPPF", b: "PPPFF" }, { tolerance: 0.2 }, ["regressions b"]],
    [{ a: "F" }, { a: "F" }, {}, []],
    [{ a: "F" }, { a: "F" }, { minPassRate: 0.5 }, ["pass_rate a"]],
    [{ a: "F" }, { a: "E" }, {}, ["errors a"]],
    [{ a: "F" }, { a: "E" }, { maxErrors: 1 }, []],
    [{ a: "E" }, { a: "F" }, {}, ["inconclusive a"]],
    [{ a: "P", b: "P" }, { a: "P" }, {}, ["missing b"]],
    [{ a: "P", b: "P" }, { a: "P" }, { allowMissingCases: true }, []],
    [{ a: "P" }, { b: "F" }, { allowMissingCases: true }, ["missing a"]]
  ])("takes %j to %j under %j", (before, after, gate, expected) => {
    expect(objections(before, after, gate)).toEqual(expected)
  })

  it.each([
    [{ costUsd: 1.2, latencyMillis: 150 }, []],
    [{ costUsd: 1.21, latencyMillis: 151 }, ["cost", "latency"]],
    [{ costUsd: undefined }, ["cost"]]
  ])("holds %j to the allowed increase", (usage, kinds) => {
    const gate = { maxCostIncrease: 0.2, maxLatencyIncrease: 0.5 }
    const { verdicts } = reportOf([scorecard("old", { a: "P" }), scorecard("new", { a: "P" }, usage)], { gate })
    expect(verdicts[1]?.objections.map(({ kind }) => kind)).toEqual(kinds)
  })

  it("wants every trial to pass where there is no baseline", () => {
    expect([reportOf([scorecard("a", { x: "PP" })]).passed, reportOf([scorecard("a", { x: "PF" })]).passed]).toEqual([
      true,
      false
    ])
  })

  it("lets the baseline provider fail cases, but not crash", () => {
    const passed = (letters: string) =>
      reportOf([scorecard("new", { x: "P" }), scorecard("old", { x: letters })], { baseline: "old" }).passed
    expect([passed("F"), passed("E")]).toEqual([true, false])
  })

  it("compares with the saved scorecard of the same name, or else the first", () => {
    const cards = (...names: Array<string>) => names.map((name) => scorecard(name, { x: "P" }))
    const { verdicts } = reportOf(cards("b", "c"), { baseline: cards("a", "b") })
    expect(verdicts.map(({ comparison }) => comparison?.baseline.provider)).toEqual(["b", "a"])
  })
})

describe("a saved baseline", () => {
  const card = scorecard("a", { x: "PF", y: "PP" })
  const saved = Report.render(reportOf([card]), "json")
  const parse = (text: string) => Scorecard.parse(text, "base.json")

  it("reads back from a report or a scorecard, however it was saved", () => {
    for (const text of [saved, JSON.stringify(card), `\uFEFF\n${saved}`.replaceAll("\n", "\r\n\r\n")]) {
      expect(Effect.runSync(parse(text))).toEqual([card])
    }
    expect(Schema.decodeUnknownSync(Report.Report)(JSON.parse(saved))).toEqual(reportOf([card]))
  })

  it("has its summary worked out again", () => {
    const [trimmed] = Effect.runSync(parse(JSON.stringify({ ...card, cases: card.cases.slice(1) })))
    expect(trimmed?.summary).toMatchObject({ cases: 1, passRate: 1 })
  })

  it.each([
    [saved.replace('"version": 1', '"version": 2'), "base.json: version: It is version 2"],
    [
      saved.replace('"status": "failed"', '"status": "ok"'),
      "base.json: scorecards[0].cases[0].trials[1].status: Expected"
    ],
    [JSON.stringify({ ...card, cases: [] }), "base.json: cases: "],
    [JSON.stringify({ ...card, cases: [...card.cases, ...card.cases] }), "Two cases have one id"],
    ["[]", "Expected a saved report or scorecard"],
    [saved.slice(0, 200), "JSON"]
  ])("is refused when it is damaged (%#)", (text, message) => {
    expect(Effect.runSync(Effect.flip(parse(text))).message).toContain(message)
  })
})
