import { Effect } from "effect"
import { Eval, Report } from "effect-harness/eval"
import { FakeProvider } from "effect-harness/testing"
import { expect, it } from "vitest"
import { scorecard, shop } from "./support.js"

const reportOn = (letters: Record<string, Record<string, string>>, gate = {}) =>
  Effect.runSync(
    Report.make(
      Object.entries(letters).map(([provider, cases]) => scorecard(provider, cases)),
      { gate }
    )
  )
const lastLine = (report: Report.Report) => Report.render(report, "terminal").trim().split("\n").at(-1)

it.each(["terminal", "markdown", "html", "junit"] as const)(
  "gives a refused key as the cause, in %s",
  async (format) => {
    const report = await Effect.runPromise(
      Eval.run({
        agent: shop().agent,
        cases: Array.from({ length: 14 }, (_, n) => ({
          id: `c${n}`,
          task: "Hi",
          expect: { output: { contains: "Hi" } }
        })),
        providers: {
          current: FakeProvider.layer(["Hi"]),
          next: FakeProvider.layer([{ error: { reason: "auth", message: "Incorrect API key" } }])
        }
      })
    )
    const text = Report.render(report, format)
    expect(report.passed).toBe(false)
    expect(text).toMatch(/Incorrect API key[^\n]*\[14 trials\].*14 trials ended in an error/s)
    expect(text).not.toMatch(/\d worse|sign test|cases (may have )?regressed|regressed from/)
    expect(lastLine(report)).toBe("shop: next could not be evaluated")
  }
)

it.each([
  [{ old: { a: "P" }, good: { a: "P" }, bad: { a: "F" } }, "shop: good passed; bad failed"],
  [{ old: { a: "P" }, x: { a: "P" }, y: { a: "P" } }, "shop: x, y passed"],
  [{ old: { a: "PP" }, flaky: { a: "PE" }, worse: { a: "FE" } }, "shop: worse failed; flaky could not be evaluated"],
  [{ old: { a: "E" }, next: { a: "P" } }, "shop: next passed; old could not be evaluated"],
  [{ alone: { a: "S" } }, "shop: alone could not be evaluated"]
])("gives each candidate its own verdict (%#)", (letters, headline) => {
  expect(lastLine(reportOn(letters))).toBe(headline)
})

it("does not let errors that the gate allows hide a regression", () => {
  const report = reportOn({ old: { a: "P", b: "P" }, next: { a: "P", b: "E" } }, { maxErrors: 1 })
  expect(report.verdicts[1]).toMatchObject({ passed: false, objections: [{ kind: "inconclusive", cases: ["b"] }] })
})
