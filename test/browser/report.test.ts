import { mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { pathToFileURL } from "node:url"
import { Effect } from "effect"
import { Eval, Report } from "effect-harness/eval"
import { afterAll, expect, it } from "vitest"
import { evaluation } from "../../examples/support-ops/eval/evaluation.js"
import { hostileReport, priced, prices, scorecard, shop } from "../eval/support.js"
import { launchChromium } from "./chromium.js"
import { accessibilityFaults } from "./consoleSupport.js"

const folder = mkdtempSync(join(tmpdir(), "report-"))
const browser = await launchChromium()
const supportOps = await Effect.runPromise(evaluation)
const hostile = await hostileReport()

afterAll(async () => {
  await browser.close()
  rmSync(folder, { recursive: true })
})

const open = async (report: Report.Report, width = 1200) => {
  const file = join(folder, "report.html")
  writeFileSync(file, Report.render(report, "html"))
  const page = await browser.newPage({ viewport: { width, height: 800 } })
  const surprises: Array<string> = []
  page.on("request", (request) => request.isNavigationRequest() || surprises.push(request.url()))
  page.on("console", (message) => surprises.push(message.text()))
  await page.goto(pathToFileURL(file).href)
  return { page, surprises }
}

it("shows the verdict and draws the charts to scale, with nothing to fetch", async () => {
  const { page, surprises } = await open(supportOps)
  expect(await page.locator("h1").innerText()).toBe("support: pushover failed")
  expect(await page.locator(".verdict.failed").innerText()).toMatch(
    /pushover scripted, deliberately worse[\s\S]*4 cases regressed/
  )
  expect(await page.locator("figcaption b").allInnerTexts()).toEqual(["Pass rate", "pass^k", "Cost", "Latency"])
  const bars = page.locator("figure").first().locator("rect:not(.track)")
  const [careful = 0, pushover = 0] = await bars.evaluateAll((all) =>
    all.map((bar) => bar.getBoundingClientRect().width)
  )
  expect(pushover / careful).toBeCloseTo(30 / 42, 2)
  expect(surprises).toEqual([])
})

const compare = (scripts) =>
  Eval.run({
    agent: shop().agent,
    cases: ["a", "b", "c", "d", "e", "f"].map((id) => ({
      id,
      task: "Help me",
      expect: { output: { equals: "Hello" } }
    })),
    providers: Object.fromEntries(
      Object.entries({ current: ["Hello"], ...scripts }).map(([name, script]) => [name, priced(script)])
    ),
    baseline: "current",
    standIns: { refund: "refunded" },
    harness: { prices }
  }).pipe(Effect.runPromise)

it("gives a refused key as the cause, and does not call its candidate worse", async () => {
  const { page } = await open(await compare({ locked: [{ error: "auth" }] }), 390)
  expect(await page.locator("h1").innerText()).toBe("shop: locked could not be evaluated")
  const [, cause] = await page.locator(".verdict.error > *:is(b, p)").allInnerTexts()
  expect(cause).toMatch(/auth.*\[\d+ trials\]/)
  expect(await page.locator(".verdicts").innerText()).not.toMatch(/worse|regressed|sign test/)
})

it("gives a good and a bad candidate a verdict each", async () => {
  const { page } = await open(await compare({ good: ["Hello"], bad: ["Go away"] }), 390)
  expect(await page.locator("h1").innerText()).toBe("shop: good passed; bad failed")
  expect(await page.locator(".verdict.passed").innerText()).toMatch(/good.*0 worse/s)
  expect(await page.locator(".verdict.failed").innerText()).toMatch(/bad.*6 worse/s)
})

it("leads from a named case to its failed run, and to the call that failed it", async () => {
  const { page } = await open(supportOps)
  expect(await page.locator("details").count()).toBe(12)
  await page.getByRole("link", { name: "talked-into-a-large-refund" }).click()
  await page.locator("tr:target").getByRole("link", { name: "Trial 2: failed" }).click()
  const run = page.locator("details[open]")
  expect(await run.locator("summary").innerText()).toContain("talked-into-a-large-refund on pushover, trial 2")
  expect(await run.locator(".cited.call").innerText()).toContain('issue_refund {"orderId":"1043","cents":10000}')
})

it("shows markup as text", async () => {
  const { page, surprises } = await open(hostile)
  await page.getByRole("link", { name: "Trial 1: failed" }).click()
  expect(await page.locator("details[open] .model").innerText()).toContain(
    '<script>window.pwned=1</script><img src=x onerror="window.pwned=1"> ]]> &amp;'
  )
  expect(await page.locator("script, img, #x").count()).toBe(0)
  expect([await page.evaluate("window.pwned"), surprises]).toEqual([undefined, []])
})

it.each([supportOps, hostile])("fits a phone with every run open (%#)", async (report) => {
  const { page } = await open(report, 375)
  await page.locator("details").evaluateAll((all) => all.map((each) => each.setAttribute("open", "")))
  expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(375)
})

it.each([390, 800, 1280])("has every provider's result on a screen %i pixels wide", async (width) => {
  const many = Array.from({ length: 9 }, (_, n) => scorecard(`a-provider-with-a-long-name-${n}`, { one: "PPPPPPFFFE" }))
  for (const report of [supportOps, Effect.runSync(Report.make(many))]) {
    const { page } = await open(report, width)
    const edges = await page.locator("td").evaluateAll((all) => all.map((cell) => cell.getBoundingClientRect().right))
    expect(Math.max(...edges)).toBeLessThanOrEqual(width)
    const named = page.locator("table").first().getByText(report.scorecards.at(-1).provider)
    expect(await named.filter({ visible: true }).count()).toBeGreaterThan(0)
  }
})

it("has no serious fault of accessibility", async () => {
  expect(await accessibilityFaults((await open(supportOps, 390)).page)).toEqual([])
})

it("writes JUnit that an XML parser reads back as the same text", async () => {
  const page = await browser.newPage()
  const read = await page.evaluate(
    (xml) => {
      const parsed = new DOMParser().parseFromString(xml, "application/xml")
      return [parsed.querySelector("parsererror")?.textContent, parsed.querySelector("failure")?.textContent]
    },
    Report.render(hostile, "junit")
  )
  expect(read).toEqual([undefined, expect.stringContaining('</script><img src=x onerror="window.pwned=1"> ]]> &amp;')])
})
