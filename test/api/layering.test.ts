import { readdirSync, readFileSync } from "node:fs"
import { dirname, join, relative } from "node:path"
import { expect, it } from "vitest"

const src = join(import.meta.dirname, "../../src")

const sourcesIn = (folder: string): Array<string> =>
  readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
    const path = join(folder, entry.name)
    if (entry.isDirectory()) return entry.name === "node_modules" ? [] : sourcesIn(path)
    return path.endsWith(".ts") ? [path] : []
  })

const folderOf = (path: string) => relative(src, path).split("/")[0] ?? ""

const imports = sourcesIn(src).flatMap((file) =>
  Array.from(readFileSync(file, "utf8").matchAll(/(?:from |import\()"([^"]+)"/g), ([, specifier = ""]) => ({
    file,
    specifier
  }))
)

// The table in docs/architecture.md. The other folders may import anything.
const mayImport: Record<string, Array<string>> = {
  contract: [],
  lifecycle: ["contract"],
  agent: ["contract"],
  provider: ["contract"],
  store: ["contract", "lifecycle"],
  plan: ["contract", "lifecycle"],
  harness: ["contract", "lifecycle", "agent", "provider", "store", "plan"],
  wire: ["contract"],
  model: ["contract", "provider", "wire"],
  integrations: ["contract", "agent", "provider", "wire", "model"]
}

it.each(Object.entries(mayImport))("%s imports only from %j", (folder, allowed) => {
  const own = imports.filter(
    ({ file, specifier }) =>
      folderOf(file) === folder && specifier.startsWith(".") && file !== join(src, "provider/index.ts")
  )
  const strays = own.filter(
    ({ file, specifier }) => ![folder, ...allowed].includes(folderOf(join(dirname(file), specifier)))
  )
  expect(own).not.toEqual([])
  expect(strays).toEqual([])
})

it("only integrations import a vendor's SDK", () => {
  const vendor = /^(openai|@openai|@anthropic-ai|@modelcontextprotocol|@effect\/ai)\b/
  expect(new Set(imports.filter(({ specifier }) => vendor.test(specifier)).map(({ file }) => folderOf(file)))).toEqual(
    new Set(["integrations"])
  )
})
