// Lets the integrations and the examples find the SDKs that are installed in this folder.
// The links stay out of the project's own node_modules, where `npm install` would prune them.
import { mkdirSync, readFileSync, rmSync, symlinkSync } from "node:fs"
import { dirname, join } from "node:path"
import { fileURLToPath } from "node:url"

const here = dirname(fileURLToPath(import.meta.url))
const { devDependencies } = JSON.parse(readFileSync(join(here, "package.json"), "utf8"))

for (const folder of ["src/integrations", "examples"]) {
  for (const name of Object.keys(devDependencies)) {
    const link = join(here, "../..", folder, "node_modules", name)
    mkdirSync(dirname(link), { recursive: true })
    rmSync(link, { force: true })
    symlinkSync(join(here, "node_modules", name), link, "junction")
  }
}
