import { readdirSync, readFileSync } from "node:fs"
import { dirname, join, relative } from "node:path"
import { expect, it } from "vitest"

const src = join(import.meta.dirname, "../../src")

const sourcesIn = (folder: string): Array<string> =>
  readdirSync(join(src, folder), { withFileTypes: true }).flatMap((entry) => {
    const path = join(folder, entry.name)
    if (entry.isDirectory()) return entry.name === "node_modules" ? [] : sourcesIn(path)
    return path.endsWith(".ts") ? [path] : []
  })

const specifiers = new Map(
  sourcesIn(".").map((file) => [
    file,
    Array.from(readFileSync(join(src, file), "utf8").matchAll(/(?:from |import\()"([^"]+)"/g), ([, name = ""]) => name)
  ])
)

const importsOf = (file: string): Array<string> =>
  (specifiers.get(file) ?? [])
    .filter((specifier) => specifier.startsWith("."))
    .map((specifier) => relative(src, join(src, dirname(file), specifier)).replace(/\.js$/, ".ts"))

const folderOf = (file: string) => (file.includes("/") ? (file.split("/")[0] ?? "") : ".")

const core = ["contract", "lifecycle", "agent", "provider", "store", "plan", "harness"]

// The table in docs/architecture.md.
const mayImport: Record<string, Array<string>> = {
  contract: [],
  lifecycle: ["contract"],
  display: ["contract"],
  agent: ["contract"],
  provider: ["contract"],
  wire: ["contract"],
  plan: ["contract", "lifecycle"],
  store: ["contract", "lifecycle"],
  harness: core,
  model: ["contract", "provider", "wire"],
  integrations: ["contract", "agent", "provider", "wire", "model"],
  audit: ["contract", "display", "store", "harness"],
  app: core,
  testing: [".", ...core, "display", "wire", "model", "audit"],
  eval: [...core, "display", "model", "audit"],
  http: [...core, "display", "audit", "app"],
  cluster: [...core, "app"],
  cli: [".", ...core, "display", "audit", "app", "eval", "http", "cluster"]
}

/** `Provider.layerModel` is a public name, so this one index reaches up. */
const reachesUp = (file: string, target: string) => file === "provider/index.ts" && target === "model/layerModel.ts"

it("every folder has its place", () => {
  expect(new Set([...specifiers.keys()].map(folderOf))).toEqual(new Set([".", ...Object.keys(mayImport)]))
})

it.each(Object.entries(mayImport))("%s imports only from %j", (folder, allowed) => {
  const strays = [...specifiers.keys()]
    .filter((file) => folderOf(file) === folder)
    .flatMap((file) => importsOf(file).map((target) => [file, target] as const))
    .filter(([file, target]) => ![folder, ...allowed].includes(folderOf(target)) && !reachesUp(file, target))
  expect(strays).toEqual([])
})

it("there is no import circle, not even of types", () => {
  const circles: Array<string> = []
  const done = new Set<string>()
  const visit = (file: string, path: Array<string>): void => {
    if (path.includes(file)) circles.push([...path.slice(path.indexOf(file)), file].join(" -> "))
    else if (!done.has(file)) for (const target of importsOf(file)) visit(target, [...path, file])
    done.add(file)
  }
  for (const file of specifiers.keys()) visit(file, [])
  expect(circles).toEqual([])
})

it("the planner has no Effect, clock or I/O", () => {
  const outside = [...specifiers].flatMap(([file, names]) => (folderOf(file) === "plan" ? names : []))
  expect(new Set(outside.filter((name) => !name.startsWith(".")))).toEqual(
    new Set(["effect/Duration", "effect/Either"])
  )
})

it("only integrations import a vendor's SDK", () => {
  const vendor = /^(openai|@openai|@anthropic-ai|@modelcontextprotocol|@effect\/ai)\b/
  const users = [...specifiers].filter(([, names]) => names.some((name) => vendor.test(name)))
  expect(new Set(users.map(([file]) => folderOf(file)))).toEqual(new Set(["integrations"]))
})
