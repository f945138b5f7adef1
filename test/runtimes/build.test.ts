import { execFile } from "node:child_process"
import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync } from "node:fs"
import { tmpdir } from "node:os"
import { basename, join } from "node:path"
import { fileURLToPath } from "node:url"
import { promisify } from "node:util"
import { expect, it, onTestFinished } from "vitest"

const root = fileURLToPath(new URL("../..", import.meta.url))

it("the build emits the same code and types for both runtimes with or without their SDKs", async () => {
  const copy = mkdtempSync(join(tmpdir(), "runtimes-build-"))
  onTestFinished(() => rmSync(copy, { recursive: true }))
  for (const path of ["src", "package.json", "tsconfig.json"]) {
    cpSync(join(root, path), join(copy, path), { recursive: true, filter: (from) => basename(from) !== "node_modules" })
  }
  symlinkSync(join(root, "node_modules"), join(copy, "node_modules"))

  const emitted = async (outDir: string) => {
    const tsc = [join(root, "node_modules/typescript/bin/tsc"), "-p", "src/tsconfig.build.json", "--outDir", outDir]
    await promisify(execFile)(process.execPath, tsc, { cwd: copy, env: { HOME: copy } })
    const files = ["openai-agents", "claude-agent"].flatMap((name) =>
      readdirSync(join(copy, outDir, "integrations", name)).map((file) => `${name}/${file}`)
    )
    return Object.fromEntries(
      files.map((file) => [file, readFileSync(join(copy, outDir, "integrations", file), "utf8")])
    )
  }
  const without = await emitted("without")
  symlinkSync(join(root, "src/integrations/node_modules"), join(copy, "src/integrations/node_modules"))
  expect(without).toHaveProperty(["openai-agents/index.d.ts"])
  expect(without).toEqual(await emitted("with"))
})
