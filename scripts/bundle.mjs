// The last step of the build. It joins the compiled modules in dist into a few, which Node loads in half the time.
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { isBuiltin } from "node:module"
import { dirname, join, relative, resolve, sep } from "node:path"
import { build } from "esbuild"

// The used parts of these are copied in. They have peers that have peers, which pnpm resolves to the application's
// Effect even where that is 4. They stay dependencies, for our declarations and for programs that import them as the
// manual does. @effect/platform stays outside: a host's HttpApi finds our routes only if both use the same copy.
const inlined = /^@effect\/(?:cluster|experimental|platform-node|platform-node-shared|rpc|sql|sql-pg|workflow)(?:\/|$)/

const { name, exports, bin, dependencies, peerDependencies } = JSON.parse(readFileSync("package.json", "utf8"))
const compiled = readdirSync("dist", { recursive: true }).map((file) => join("dist", file))
const examples = ["demo", "app"].map((file) => `dist/examples/support-ops/${file}.js`)
const entryPoints = [...Object.values(exports), ...Object.values(bin), ...examples]
  .filter((file) => file.endsWith(".js"))
  .map((file) => resolve(file))

// Node resolves each chunk's imports anew. Once every other module names the root entry, its modules share one chunk.
const root = resolve(exports["."])
const core = await build({
  entryPoints: [root],
  bundle: true,
  packages: "external",
  write: false,
  metafile: true,
  tsconfigRaw: {}
})
const coreFiles = new Set(Object.keys(core.metafile.inputs).map((file) => resolve(file)))
const sourceOf = (path) => {
  const text = readFileSync(path, "utf8")
  if (coreFiles.has(path) || !path.startsWith(dirname(root))) return text
  return `${text}\nexport {} from "./${relative(dirname(path), root).replaceAll(sep, "/")}"`
}

const plugin = {
  name: "effect-harness",
  setup: ({ onResolve, onLoad }) => {
    onResolve({ filter: /^[^.]/ }, ({ path, kind }) =>
      kind === "entry-point" || inlined.test(path) ? undefined : { path, external: true, sideEffects: false }
    )
    // It has to stay CommonJS. Like any module that knows its own place, it is found from one folder below dist.
    onResolve({ filter: /\.cjs$/ }, ({ path, resolveDir }) => ({
      path: fromChunk(join(resolveDir, path)),
      external: true
    }))
    onLoad({ filter: /\.js$/ }, ({ path }) => {
      if (entryPoints.includes(path)) return { contents: sourceOf(path) }
      const ownUrl = `new URL("${fromChunk(path)}", import.meta.url).href`
      return { contents: sourceOf(path).replaceAll("import.meta.url", ownUrl) }
    })
  }
}
const fromChunk = (path) => relative(resolve("dist/chunks"), path).replaceAll(sep, "/")

const { metafile, outputFiles } = await build({
  entryPoints,
  outdir: "dist",
  outbase: "dist",
  chunkNames: "chunks/[name]-[hash]",
  allowOverwrite: true,
  write: false,
  bundle: true,
  splitting: true,
  format: "esm",
  platform: "node",
  tsconfigRaw: {},
  metafile: true,
  plugins: [plugin]
})

const declared = new Set([name, ...Object.keys({ ...dependencies, ...peerDependencies })])
const missing = Object.values(metafile.outputs)
  .flatMap(({ imports }) => imports)
  .filter(({ path, external }) => external && !path.startsWith(".") && !isBuiltin(path))
  .map(({ path }) => /^(?:@[^/]+\/)?[^/]+/.exec(path)[0])
  .filter((dependency) => !declared.has(dependency))
if (missing.length > 0) throw new Error(`These are imported, and are no dependencies: ${[...new Set(missing)]}`)

for (const file of compiled.filter((file) => file.endsWith(".js"))) rmSync(file)
// Each package that is copied in keeps its notice. They do not all name the same holder.
const copied = new Set(
  Object.keys(metafile.inputs).flatMap((file) => /.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(file) ?? [])
)
const notices = [...copied].sort().map((folder) => {
  const { name, version } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"))
  return `${name} ${version}\n\n${readFileSync(join(folder, "LICENSE"), "utf8").trim()}\n`
})
mkdirSync("dist/chunks", { recursive: true })
writeFileSync("dist/chunks/LICENSE-Effect", notices.join("\n---\n\n"))
for (const { path, text } of outputFiles) {
  const isOneBelowDist = relative("dist", path).split(sep).length === 2
  if (!isOneBelowDist && /import\.meta\.url\)\.href|from "\.[^"]+\.cjs"/.test(text))
    throw new Error(`${path} would not find its files`)
  writeFileSync(path, text)
}
