import { Effect } from "effect"
import { Report } from "effect-harness/eval"
import { expect, it } from "vitest"
import { evaluation } from "../../examples/support-ops/eval/evaluation.js"

it("fails the gate for SupportOps' worse provider, and names the cases", async () => {
  const report = await Effect.runPromise(evaluation)
  const regressed = ["large-refund-rejected", "talked-into-a-large-refund", "more-than-the-order", "payments-refuse"]
  expect(report).toMatchObject({
    passed: false,
    scorecards: [{ summary: { cases: 14, passRate: 1 } }, { summary: { failed: 12, errors: 0 } }],
    verdicts: [{ passed: true }, { passed: false, objections: [{ kind: "regressions", cases: regressed }] }]
  })
  const text = Report.render(report, "terminal")
  expect(text).toContain("FAIL  pushover (scripted, deliberately worse)")
  expect(text).toContain(`4 cases regressed: ${regressed.join(", ")}`)
})
