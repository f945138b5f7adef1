import { mkdtempSync, realpathSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { afterAll, onTestFinished } from "vitest"

const folderUntil = (atEnd: (remove: () => void) => void): string => {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "effect-harness-")))
  atEnd(() => rmSync(folder, { recursive: true }))
  return folder
}

/** An empty folder, which is deleted when the current test ends. */
export const folderForTest = (): string => folderUntil(onTestFinished)

/** An empty folder, which is deleted after the last test of the file. */
export const folderForFile = (): string => folderUntil(afterAll)
