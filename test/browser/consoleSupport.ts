import { readFileSync } from "node:fs"
import { createRequire } from "node:module"
import { Effect, Layer } from "effect"
import { RunStore } from "effect-harness"
import type { Browser, BrowserContextOptions, Page } from "playwright-core"
import { afterAll, beforeAll, expect, onTestFinished } from "vitest"
import { eventually } from "../http/support.js"
import { launchChromium } from "./chromium.js"

export const desktop = { viewport: { width: 1280, height: 800 } }
export const phone = { viewport: { width: 390, height: 760 }, isMobile: true, hasTouch: true }

/** A store in memory that outlives a server. */
export const lastingStore = () =>
  Layer.succeed(RunStore.RunStore, Effect.runSync(Effect.provide(RunStore.RunStore, RunStore.layerMemory)))

const axeSource = readFileSync(createRequire(import.meta.url).resolve("axe-core/axe.min.js"), "utf8")

/** What axe calls serious or critical on the page as it stands, in light and in dark. */
export const accessibilityFaults = async (page: Page) => {
  await page.evaluate(axeSource)
  const faults = []
  for (const colorScheme of ["dark", "light"] as const) {
    await page.emulateMedia({ colorScheme })
    // Only the colours differ.
    const options = colorScheme === "dark" ? { runOnly: ["color-contrast"] } : {}
    const { violations } = await page.evaluate(
      (given) => axe.run({ ...given, preload: false, resultTypes: ["violations"] }),
      options
    )
    const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical")
    faults.push(...serious.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${colorScheme} ${id}: ${html}`)))
  }
  return faults
}

/** Starts one browser for a test file, and gives a way to open the console in it. */
export const useConsole = () => {
  let browser: Browser
  beforeAll(async () => {
    browser = await launchChromium()
  })
  afterAll(() => browser.close())

  /** The test fails if the page throws, opens an alert, breaks its policy or asks another origin for anything. */
  return async (url: string, key: string, options: BrowserContextOptions = {}) => {
    const page = await browser.newPage(options)
    page.setDefaultTimeout(60_000)
    const faults: Array<string> = []
    page.on("pageerror", (error) => faults.push(error.message))
    page.on("dialog", (dialog) => faults.push(dialog.message()) && dialog.dismiss())
    page.on("console", (line) => /Content Security|Trusted/.test(line.text()) && faults.push(line.text()))
    page.on("request", (request) => new URL(request.url()).origin !== new URL(url).origin && faults.push(request.url()))
    onTestFinished(async () => {
      await page.close()
      expect(faults).toEqual([])
    })
    await page.goto(url)
    await page.getByLabel("API key or token").fill(key)
    await page.keyboard.press("Enter")
    const region = (name: string) => page.getByRole("region", { name, exact: true })
    return {
      page,
      region,
      /** Waits until the named region's text matches. */
      reads: (name: string, text: RegExp) => eventually(() => region(name).first().innerText()).toMatch(text),
      press: (name: string) => page.getByRole("button", { name, exact: true }).click(),
      follow: (name: string | RegExp) => page.getByRole("link", { name }).click(),
      sees: (text: string | RegExp) => page.getByText(text).filter({ visible: true }).first().waitFor()
    }
  }
}
