import { readFileSync } from "node:fs"
import { availableParallelism } from "node:os"
import { fileURLToPath } from "node:url"
import { defineConfig } from "vitest/config"

const here = (path: string) => fileURLToPath(new URL(path, import.meta.url))

// Tests import the package by name, and get the source.
const paths: Record<string, [string]> = JSON.parse(readFileSync(here("tsconfig.json"), "utf8")).compilerOptions.paths
const alias = Object.entries(paths).map(([name, [file]]) => ({
  find: new RegExp(`^${name}$`),
  replacement: here(file)
}))

// Each of these needs data, a server or an install that `npm test` must do without.
const slowSuites = ["corpus", "postgres", "processes", "llama", "runtimes", "browser", "cluster", "package"]

export default defineConfig({
  resolve: { alias },
  test: {
    // The default leaves one core idle, which on two cores doubles the time.
    maxWorkers: Math.min(availableParallelism(), 8),
    setupFiles: ["test/support/yieldBetweenTests.ts"],
    testTimeout: 60_000,
    hookTimeout: 60_000,
    projects: [
      {
        extends: true,
        test: {
          name: "unit",
          unstubEnvs: true,
          include: ["test/**/*.test.ts"],
          exclude: slowSuites.map((name) => `test/${name}/**`)
        }
      },
      ...slowSuites.map((name) => ({
        extends: true as const,
        test: {
          name,
          include: [`test/${name}/**/*.test.ts`],
          exclude: ["**/node_modules/**"],
          globalSetup: name === "package" ? ["test/package/install.ts"] : [],
          testTimeout: 600_000,
          hookTimeout: 600_000
        }
      }))
    ]
  }
})
