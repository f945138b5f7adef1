import { execFile, execFileSync } from "node:child_process"
import { cpSync, existsSync, mkdirSync, mkdtempSync, symlinkSync, writeFileSync } from "node:fs"
import { cp } from "node:fs/promises"
import { tmpdir } from "node:os"
import { dirname, join } from "node:path"
import { fileURLToPath, pathToFileURL } from "node:url"

export const root = fileURLToPath(new URL("../..", import.meta.url))

export const workspace = mkdtempSync(join(tmpdir(), "package-"))

const npmSetting = (name: string) => execFileSync("npm", ["config", "get", name], { encoding: "utf8" }).trim()

// Only what npm needs to reach the registry and its cache.
export const env = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(([name]) => /^(PATH|NODE_EXTRA_CA_CERTS|\w+_proxy)$/i.test(name))
  ),
  HOME: workspace,
  npm_config_cache: npmSetting("cache"),
  npm_config_userconfig: npmSetting("userconfig"),
  npm_config_prefer_offline: "true",
  npm_config_audit: "false",
  npm_config_fund: "false",
  npm_config_update_notifier: "false"
}

/** Gives the command's output, or rejects with it. */
export const run = (cwd: string, command: string, ...args: Array<string>): Promise<string> =>
  new Promise((resolve, reject) => {
    execFile(command, args, { cwd, env }, (error, stdout) =>
      error ? reject(new Error(`${error.message}\n${stdout}`)) : resolve(stdout)
    )
  })

/** One of the checkout's development tools. */
export const tool = (name: string): string => join(root, "node_modules/.bin", name)

/** The working tree as a repository of its own and as a tarball, with nothing that git ignores. */
export const publish = async (): Promise<{ gitUrl: string; tarball: string }> => {
  const source = join(workspace, "source")
  const files = await run(root, "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard")
  for (const file of files.split("\0")) {
    if (file !== "" && existsSync(join(root, file))) cpSync(join(root, file), join(source, file))
  }
  await run(source, "git", "init")
  await run(source, "git", "add", ".")
  await run(source, "git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-qm", "Snapshot")
  symlinkSync(join(root, "node_modules"), join(source, "node_modules"), "junction")
  const packed = await run(source, "npm", "pack", "--silent")
  return { gitUrl: `git+${pathToFileURL(source)}`, tarball: join(source, packed.trim().split("\n").at(-1) ?? "") }
}

export const emptyProject = (name: string): string => {
  const folder = join(workspace, name)
  mkdirSync(folder)
  writeFileSync(join(folder, "package.json"), JSON.stringify({ private: true, type: "module" }))
  return folder
}

/** A new project with only these dependencies. */
export const project = async (name: string, ...dependencies: Array<string>): Promise<string> => {
  const folder = emptyProject(name)
  await run(folder, "npm", "install", ...dependencies)
  return folder
}

/** A project inside another, with its own copy of the package and the checkout's peers. It saves a third install. */
export const withPeers = async (outer: string, ...peers: Array<string>): Promise<string> => {
  const folder = join(outer, "with-peers")
  const installed = "node_modules/effect-harness"
  await cp(join(outer, installed), join(folder, installed), { recursive: true })
  for (const peer of peers) {
    const link = join(folder, "node_modules", peer)
    mkdirSync(dirname(link), { recursive: true })
    symlinkSync(join(root, "node_modules", peer), link, "junction")
  }
  return folder
}
