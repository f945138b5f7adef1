import type { Browser, BrowserContextOptions } from "playwright-core"
import { afterAll, beforeAll, expect, onTestFinished } from "vitest"
import { launchChromium } from "./chromium.js"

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
    return {
      page,
      region: (name: string) => page.getByRole("region", { name, exact: true }),
      press: (name: string) => page.getByRole("button", { name, exact: true }).click(),
      follow: (name: string | RegExp) => page.getByRole("link", { name }).click(),
      sees: (text: string | RegExp) => page.getByText(text).filter({ visible: true }).first().waitFor()
    }
  }
}
