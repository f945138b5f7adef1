// npm run check:docs [-- PAGE…]
import { existsSync, readdirSync } from "node:fs"
import { join } from "node:path"
import { checkPages } from "./checkPages.js"

const docs = readdirSync("docs", { recursive: true, encoding: "utf8" }).filter((name) => name.endsWith(".md"))
const pages = process.argv.length > 2 ? process.argv.slice(2) : ["README.md", ...docs.map((name) => join("docs", name))]

const { faults, checked, unchecked } = checkPages(pages.filter(existsSync))
const all = [...pages.filter((page) => !existsSync(page)).map((page) => `${page}: there is no such page`), ...faults]

for (const fault of all) console.error(fault)
console.log(`${pages.length} pages, ${checked} code blocks, ${all.length} faults`)
if (unchecked > 0) console.log(`${unchecked} more blocks need the agent SDKs of test/runtimes, and were not checked`)
process.exitCode = all.length > 0 ? 1 : 0
