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

const capabilities = ["approvals", "compaction", "guards", "messages", "quotas", "teams", "trust", "waits"]
const core = ["contract", "lifecycle", "agent", "provider", "store", "plan", "harness", ...capabilities]
const rootEntry = [".", ...core, "model", "audit", "subscriptions", "app"]

// The table in docs/architecture.md.
const mayImport: Record<string, Array<string>> = {
  contract: capabilities,
  lifecycle: ["contract", ...capabilities],
  display: ["contract"],
  agent: ["contract", ...capabilities],
  provider: ["contract"],
  wire: ["contract"],
  plan: ["contract", "lifecycle", ...capabilities],
  store: ["contract", "lifecycle"],
  harness: [...core, "wire"],
  ...Object.fromEntries(capabilities.map((folder) => [folder, core])),
  namespaces: core,
  model: ["contract", "provider", "wire"],
  integrations: ["contract", "agent", "provider", "wire", "model"],
  audit: ["contract", "display", "store", "harness"],
  subscriptions: core,
  app: core,
  testing: [...rootEntry, "display", "wire"],
  eval: [...core, "display", "model"],
  http: [...core, "display", "app", "subscriptions"],
  cluster: [...core, "app"],
  promise: [...rootEntry, "http", "integrations"],
  cli: [...rootEntry, "display", "eval", "http", "cluster"]
}

/** The files that a folder loads, at any depth. */
const reachedFrom = (folder: string): Array<string> => {
  const files = new Set([...specifiers.keys()].filter((file) => folderOf(file) === folder))
  for (const file of files) for (const target of importsOf(file)) files.add(target)
  return [...files]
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

it("a contract rests only on other contracts", () => {
  expect(reachedFrom("contract").filter((file) => !/^contract\/|\/contract\.ts$/.test(file))).toEqual([])
})

it("the planner and the fold, with each capability's part of them, have no Effect, clock or I/O", () => {
  const files = [...reachedFrom("plan"), ...reachedFrom("lifecycle")].filter((file) => !/contract/.test(file))
  const outside = files.flatMap((file) => specifiers.get(file) ?? []).filter((name) => !name.startsWith("."))
  expect([...new Set(outside)].sort()).toEqual(["effect/DateTime", "effect/Duration", "effect/Either", "node:crypto"])
})

it("only integrations import a vendor's SDK", () => {
  const vendor = /^(openai|@openai|@anthropic-ai|@modelcontextprotocol|@effect\/ai)\b/
  const users = [...specifiers].filter(([, names]) => names.some((name) => vendor.test(name)))
  expect(new Set(users.map(([file]) => folderOf(file)))).toEqual(new Set(["integrations"]))
})
