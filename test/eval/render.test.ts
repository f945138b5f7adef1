import { Effect } from "effect"
import { Report, Scorecard } from "effect-harness/eval"
import { expect, it } from "vitest"
import { hostileReport, scorecard, tryCase } from "./support.js"

const report = await hostileReport()

const formats = ["terminal", "markdown", "json", "junit", "html"] as const

it.each(formats)("writes no character that acts on a terminal or breaks XML into %s", (format) => {
  expect(Report.render(report, format)).not.toMatch(/(?![\n\t])[\p{Cc}\p{Cs}\p{Cf}]/u)
})

it.each(["html", "junit"] as const)("escapes markup in %s", (format) => {
  const text = Report.render(report, format)
  expect(text).not.toMatch(/<script|<img|<b id|<i>"|]]>/)
  expect(text).toContain("&#60;script&#62;window.pwned=1&#60;/script&#62;")
})

it("keeps a model's text inside code spans in Markdown, and escapes the rest", () => {
  const text = Report.render(report, "markdown")
  expect(text).toMatch(/^ {2}- ``` output.contains: Expected "sorry", got <script>.* # heading ```$/m)
  expect(text.replace(/^ {2}- (`+) .* \1$/gm, "")).not.toMatch(/(?<!\\)[<[`]|^# heading/m)
  expect(text).toContain('| \\<b id="x"\\>\\|case\\</b\\> | 1/1 | 0/1 regressed from 1/1 |')
})

it("shows escapes as text in a terminal, and colours only when asked", () => {
  expect(Report.render(report, "terminal")).toContain("\\u001b[2J\\u0000\\u202e\\ud800\\u200f\\u061c\\u200b # heading")
  expect(Report.render(report, "terminal", { color: true })).toContain("\x1b[31mFAIL\x1b[0m")
})

it("loses nothing in JSON", () => {
  const text = Report.render(report, "json")
  expect(text).not.toContain("<")
  expect(Effect.runSync(Scorecard.parse(text, "report.json"))).toEqual(report.scorecards)
})

it("tells failures, errors and skipped cases apart in JUnit, and adds the gate", () => {
  const mixed = Effect.runSync(Report.make([scorecard("a", { ok: "PP", bad: "PF", crash: "FE", late: "PS" })]))
  const text = Report.render(mixed, "junit")
  expect(text).toContain('<testsuites name="shop" tests="5" failures="2" errors="1" skipped="1" time="0.800">')
  expect(
    Array.from(text.matchAll(/name="([^"]+)" time="[\d.]+">\s+<(\w+)/g), ([, name, tag]) => `${name} ${tag}`)
  ).toEqual(["bad failure", "crash error", "late skipped", "(gate) failure"])
})

it.each(["terminal", "markdown", "junit", "html"] as const)("marks a model's opinion in %s", async (format) => {
  const judge = async () => '{"reason":"Curt","passed":false}'
  const judged = await tryCase(["No"], { expect: { judge: "Is polite" } }, { judge })
  expect(Report.render(judged.report, format)).toContain("judge (model-judged)")
})

it("never rounds a pass rate up to 100%", () => {
  const cases = Object.fromEntries(Array.from({ length: 2_500 }, (_, n) => [`c${n}`, n === 0 ? "F" : "P"]))
  expect(Report.render(Effect.runSync(Report.make([scorecard("a", cases)])), "terminal")).toContain("99.9% (2499/2500)")
})
