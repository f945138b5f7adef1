// The last step of the build. It copies the used parts of some @effect packages into dist, so that they are not
// installed. They have peers that have peers, which pnpm resolves to the application's Effect even where that is 4.
// @effect/platform stays outside: a host's HttpApi finds our routes only if both use the same copy.
import { cpSync, readdirSync, readFileSync, writeFileSync } from "node:fs"
import { isBuiltin } from "node:module"
import { join } from "node:path"
import { build } from "esbuild"

const inlined = /^@effect\/(?:cluster|experimental|platform-node|platform-node-shared|rpc|sql|sql-pg|workflow)(?:\/|$)/

const { name, dependencies, peerDependencies } = JSON.parse(readFileSync("package.json", "utf8"))
const declared = new Set([name, ...Object.keys({ ...dependencies, ...peerDependencies })])

const importsInlined = (text) =>
  Array.from(text.matchAll(/(?:from |import\()"([^"]+)"/g)).some(([, to]) => inlined.test(to))

const importers = readdirSync("dist", { recursive: true })
  .map((file) => join("dist", file))
  .filter((file) => /\.(?:js|d\.ts)$/.test(file) && importsInlined(readFileSync(file, "utf8")))

const leaveTheRestOutside = {
  name: "leave the rest outside",
  setup: ({ onResolve }) =>
    onResolve({ filter: /./ }, ({ path, kind, importer }) => {
      const isWithinInlined = path.startsWith(".") && /node_modules[\\/]@effect[\\/][^\\/]+[\\/]dist/.test(importer)
      if (kind === "entry-point" || isWithinInlined || inlined.test(path)) return undefined
      return { path, external: true, sideEffects: false }
    })
}

const { metafile } = await build({
  entryPoints: importers.filter((file) => file.endsWith(".js")),
  outdir: "dist",
  outbase: "dist",
  chunkNames: "inlined/[hash]",
  allowOverwrite: true,
  bundle: true,
  splitting: true,
  format: "esm",
  platform: "node",
  tsconfigRaw: {},
  metafile: true,
  plugins: [leaveTheRestOutside]
})
cpSync("node_modules/@effect/sql/LICENSE", "dist/inlined/LICENSE")

const missing = Object.values(metafile.outputs)
  .flatMap(({ imports }) =>
    imports.filter(({ path, external }) => external && !path.startsWith(".") && !isBuiltin(path))
  )
  .map(({ path }) => /^(?:@[^/]+\/)?[^/]+/.exec(path)[0])
  .filter((dependency) => !declared.has(dependency))
if (missing.length > 0) throw new Error(`The inlined code needs these as dependencies: ${[...new Set(missing)]}`)

// Only whoever has installed such a package calls what takes its types, as with `PostgresStore.layerFromClient`.
for (const file of importers.filter((file) => file.endsWith(".d.ts"))) {
  const lines = readFileSync(file, "utf8").split("\n")
  writeFileSync(file, lines.map((line) => (importsInlined(line) ? `// @ts-ignore\n${line}` : line)).join("\n"))
}
