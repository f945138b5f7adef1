// Compares the built package's public API with api.txt. With --update, it rewrites that file.
import { execFileSync } from "node:child_process"
import { readFileSync, writeFileSync } from "node:fs"
import { join, relative, resolve } from "node:path"
import { type Node, SyntaxKind } from "typescript/ast"
import { API, SymbolFlags, type Symbol as TsSymbol, TypeFormatFlags } from "typescript/sync"

const root = resolve(import.meta.dirname, "../..")
const dist = join(root, "dist")
const snapshotFile = join(import.meta.dirname, "api.txt")

const { name, exports } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"))
const entries = Object.entries<string>(exports)
  .filter(([, file]) => file.endsWith(".js"))
  .map(([path, file]) => ({ specifier: join(name, path), file: join(root, file.replace(/\.js$/, ".d.ts")) }))

const api = new API({ cwd: root })
const [project] = api.createSnapshot({ openProjects: [join(import.meta.dirname, "tsconfig.json")] }).getProjects()
if (project === undefined) throw new Error("Build the package first")
const { checker } = project

const original = (symbol: TsSymbol) => (symbol.flags & SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol)
const byName = (a: TsSymbol, b: TsSymbol) => (a.name < b.name ? -1 : 1)
const tidy = (text: string) =>
  text
    .replace(/\/\*\*[\s\S]*?\*\/|import\("[^"]+"\)\.|^(export )?(declare )?/g, "")
    .replace(/\s+/g, " ")
    .trim()

const printed = new Set<number>()
const mentioned: Array<TsSymbol> = []
const topLevel = SymbolFlags.Interface | SymbolFlags.TypeAlias | SymbolFlags.Class | SymbolFlags.BlockScopedVariable

const noteMentions = (declaration: Node) => {
  const identifiers: Array<Node> = []
  const visit = (node: Node): undefined =>
    void (node.kind === SyntaxKind.Identifier ? identifiers.push(node) : node.forEachChild(visit))
  visit(declaration)
  for (const symbol of checker.getSymbolAtLocation(identifiers)) {
    const found = symbol && original(symbol)
    if (found && found.flags & topLevel && found.declarations[0]?.path.startsWith(dist)) mentioned.push(found)
  }
}

/** A Schema's declaration spells out its whole construction. What it decodes to is what users depend on. */
const decodedType = (symbol: TsSymbol) => {
  if (!(symbol.flags & SymbolFlags.BlockScopedVariable)) return undefined
  const decoded = checker.getPropertiesOfType(checker.getTypeOfSymbol(symbol)).find((member) => member.name === "Type")
  return decoded && checker.typeToString(checker.getTypeOfSymbol(decoded), undefined, TypeFormatFlags.NoTruncation)
}

const describe = (path: string, symbol: TsSymbol): Array<string> => {
  if (symbol.flags & SymbolFlags.ValueModule) {
    const members = checker.getExportsOfModule(symbol).toSorted(byName)
    return members.flatMap((member) =>
      describe(`${path}${path.endsWith(" ") ? "" : "."}${member.name}`, original(member))
    )
  }
  if (printed.has(symbol.id)) return [`${path} (as above)`]
  printed.add(symbol.id)
  const decoded = decodedType(symbol)
  if (decoded) return [`${path}: Schema of ${tidy(decoded).replaceAll("readonly ", "").replaceAll(" | undefined", "")}`]
  return symbol.declarations.flatMap((handle) => {
    const node = handle.resolve(project)
    if (node === undefined) return []
    noteMentions(node)
    return [`${path}: ${tidy(node.getText())}`]
  })
}

const lines = entries.flatMap(({ specifier, file }) => {
  const module = checker.getSymbolOfSourceFile(file)
  if (module === undefined) throw new Error(`${relative(root, file)} is not built`)
  return describe(`${specifier} `, module)
})
// Types that are not exported are still part of the API, where an export mentions them.
const unnamed: Array<string> = []
for (const symbol of mentioned)
  if (!printed.has(symbol.id)) unnamed.push(...describe(`(mentioned) ${symbol.name}`, symbol))
api.close()

const current = `${[...lines, ...unnamed.sort()].join("\n")}\n`
if (process.argv.includes("--update")) writeFileSync(snapshotFile, current)
else if (current !== readFileSync(snapshotFile, "utf8")) {
  console.error("The public API has changed. If no program can break, run: npm run check:api -- --update")
  execFileSync("diff", [snapshotFile, "-"], { input: current, stdio: ["pipe", "inherit", "inherit"] })
}
