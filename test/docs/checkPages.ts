import { spawnSync } from "node:child_process"
import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { join, relative, resolve } from "node:path"
import { fileURLToPath } from "node:url"
import * as Page from "./Page.js"

export const root = fileURLToPath(new URL("../..", import.meta.url))

// The two agent SDKs are too large for the default install, and live in a folder of their own.
const runtimes = join(root, "test/runtimes")
const runtimeImport =
  /["'](@openai\/agents|@anthropic-ai\/claude-agent-sdk|zod|effect-harness\/(openai-agents|claude-agent))/

const scratchIn = (folder: string): string => {
  mkdirSync(join(folder, ".cache"), { recursive: true })
  return mkdtempSync(join(folder, ".cache/docs-"))
}

export interface Report {
  readonly faults: ReadonlyArray<string>
  readonly checked: number
  /** Blocks left out because the agent SDKs are not installed. */
  readonly unchecked: number
}

/** Type-checks each TypeScript block as a module of its own, and follows each relative link. */
export const checkPages = (paths: ReadonlyArray<string>): Report => {
  const pages = paths.map(Page.read)
  const faults = pages.flatMap((page) => Page.brokenLinks(page).map((link) => `${page.path}: broken link ${link}`))
  const hasRuntimes = existsSync(join(root, "src/integrations/node_modules/@openai/agents"))
  const all = pages.flatMap(({ path, blocks }) => blocks.map((block) => ({ ...block, path })))
  const blocks = all.filter(({ code }) => hasRuntimes || !runtimeImport.test(code))
  const report = { faults, checked: blocks.length, unchecked: all.length - blocks.length }
  if (blocks.length === 0) return report

  const [plain, withRuntimes] = [scratchIn(root), scratchIn(runtimes)]
  try {
    const files = new Map(
      blocks.map((block, index) => [join(runtimeImport.test(block.code) ? withRuntimes : plain, `${index}.mts`), block])
    )
    for (const [file, { code }] of files) writeFileSync(file, code)
    const config = { extends: relative(plain, join(root, "tsconfig.json")), include: [], files: [...files.keys()] }
    writeFileSync(join(plain, "tsconfig.json"), JSON.stringify(config))
    const tsc = [join(root, "node_modules/typescript/bin/tsc"), "-p", plain, "--pretty", "false"]
    const { status, stdout, stderr } = spawnSync(process.execPath, tsc, { cwd: root, encoding: "utf8" })
    const located = stdout.replace(/^(\S+)\((\d+),(\d+)\)/gm, (place, file, line, column) => {
      const block = files.get(resolve(root, file))
      return block ? `${block.path}:${block.line + Number(line) - 1}:${column}` : place
    })
    if (status !== 0) faults.push(...`${located}${stderr}`.trim().split(/\n(?=\S)/))
    return report
  } finally {
    for (const folder of [plain, withRuntimes]) rmSync(folder, { recursive: true })
  }
}
