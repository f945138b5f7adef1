import { fork } from "node:child_process"
import { once } from "node:events"
import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { baseUrlOf } from "./job.js"

export const home = mkdtempSync(join(tmpdir(), "effect-harness-bench-"))
process.on("exit", () => rmSync(home, { recursive: true, force: true }))

export const cleanEnv = {
  HOME: home,
  NODE_ENV: "production",
  NODE_NO_WARNINGS: "1",
  DO_NOT_TRACK: "1",
  OPENAI_AGENTS_DISABLE_TRACING: "1",
  LANGSMITH_TRACING: "false",
  LANGCHAIN_TRACING_V2: "false"
}

const spawn = (file, args = [], flags = []) =>
  fork(new URL(file, import.meta.url), args, { env: cleanEnv, execArgv: ["--expose-gc", ...flags] })

export const startServer = async () => {
  const child = spawn("server.js")
  const [port] = await once(child, "message")
  return {
    port,
    crowded: () => once(child, "message"),
    release: () => child.send("release"),
    stop: () => child.disconnect()
  }
}

let files = 0

/** `profileTo` names a folder for a CPU profile. */
export const startWorker = async (server, { module, ownClient, dist, store, url }, job, profileTo) => {
  const filename = store === "sqlite" ? join(home, `${files++}.db`) : undefined
  const setup = {
    module,
    ownClient,
    url,
    dist,
    filename,
    job,
    baseURL: baseUrlOf(server.port, job),
    unheldURL: baseUrlOf(server.port, { ...job, crowd: 0 })
  }
  const child = spawn(
    "worker.js",
    [JSON.stringify(setup)],
    profileTo ? ["--cpu-prof", `--cpu-prof-dir=${profileTo}`] : []
  )
  const exited = once(child, "exit")
  const answerTo = (asked) =>
    new Promise((resolve, reject) => {
      const listener = ({ command, result }) => {
        if (command !== asked) return
        child.off("message", listener)
        resolve(result)
      }
      child.on("message", listener)
      exited.then(() => reject(new Error(`${module} stopped before it answered ${asked}`)))
    })
  await answerTo("ready")
  const ask = (command) => {
    child.send(command)
    return answerTo(command)
  }
  /** Gives the bytes that it has stored. */
  const stop = async () => {
    const bytes = await ask("close")
    child.disconnect()
    await exited
    return bytes
  }
  return { ask, stop }
}
