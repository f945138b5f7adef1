import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { type Browser, chromium } from "playwright-core"

/** Debian's chromium, or the one that `CHROMIUM` names, with an empty home. Close it when done. */
export const launchChromium = async (): Promise<Browser> => {
  const home = mkdtempSync(join(tmpdir(), "chromium-"))
  const browser = await chromium.launch({
    executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium",
    env: { HOME: home, PATH: "/usr/bin:/bin" }
  })
  return browser.on("disconnected", () => rmSync(home, { recursive: true, force: true, maxRetries: 5 }))
}
