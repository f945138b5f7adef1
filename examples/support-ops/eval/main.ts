import { mkdir, writeFile } from "node:fs/promises"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import { Report } from "effect-harness/eval"
import { evaluation } from "./evaluation.js"

const folder = process.argv[2] ?? ".cache/eval"
const files = { "report.html": "html", "report.md": "markdown", "report.json": "json", "junit.xml": "junit" } as const

const report = await Effect.runPromise(evaluation)

await mkdir(folder, { recursive: true })
for (const [name, format] of Object.entries(files)) await writeFile(join(folder, name), Report.render(report, format))

console.log(Report.render(report, "terminal", { color: process.stdout.hasColors?.() }))
console.log(`Open ${join(folder, "report.html")} to see each failed run.`)
if (!report.passed) console.log("The exit code is 1, as it should be in CI: pushover is worse on purpose.")
process.exitCode = report.passed ? 0 : 1
