import { readFileSync } from "node:fs"
import { Scorecard } from "effect-harness/eval"
import { expect, it } from "vitest"

const file = new URL("../../../shared/support-conversations/trial-results.json", import.meta.url)

it("gives the pass^1 to pass^4 that τ-bench published for GPT-4o on its airline tasks", () => {
  const tasks: Array<{ passed: Array<boolean> }> = JSON.parse(readFileSync(file, "utf8"))
  const trials = tasks.map(({ passed }) => passed)
  expect([1, 2, 3, 4].map((k) => Scorecard.passHatK(trials, k).toFixed(3))).toEqual([
    "0.420",
    "0.273",
    "0.220",
    "0.200"
  ])
})
