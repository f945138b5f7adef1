import { randomBytes } from "node:crypto"
import { once } from "node:events"
import { mkdir, readdir, rm } from "node:fs/promises"
import { connect, createServer, type Server } from "node:net"
import { tmpdir } from "node:os"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { ProviderError } from "../../contract/ModelError.js"
import { sdkFailure } from "./child.js"

const homeName = /^harness-claude-[0-9a-f]{16}$/

const MAX_SOCKET_PATH_BYTES = 103

/**
 * Where a folder's host listens for as long as it lives. A process id would not tell: ids are reused, and containers
 * that share a temporary directory each have their own.
 */
const socketOf = (name: string): string => {
  if (process.platform === "win32") return `\\\\.\\pipe\\${name}`
  const beside = join(tmpdir(), `${name}.sock`)
  return Buffer.byteLength(beside) > MAX_SOCKET_PATH_BYTES ? `/tmp/${name}.sock` : beside
}

const listen = async (name: string): Promise<Server> => {
  // In a worker of `node:cluster`, the primary would otherwise hold the socket.
  const server = createServer((socket) => socket.destroy()).listen({ path: socketOf(name), exclusive: true })
  await once(server, "listening")
  return server
}

const hostIsDead = (name: string): Promise<boolean> => {
  const socket = connect(socketOf(name))
  return once(socket, "connect")
    .then(
      () => false,
      ({ code }: NodeJS.ErrnoException) => code === "ECONNREFUSED" || code === "ENOENT"
    )
    .finally(() => socket.destroy())
}

const remove = (path: string): Promise<void> => rm(path, { recursive: true, force: true, maxRetries: 3 })

const tidy = (work: () => Promise<unknown>): Effect.Effect<void> =>
  Effect.catchAll(Effect.asVoid(Effect.tryPromise(work)), ({ error }) =>
    Effect.logWarning("A folder of the Claude Agent SDK, which may hold a conversation, was not removed", error)
  )

/** Removes the folders that killed hosts have left. */
export const removeDeadHomes: Effect.Effect<void> = Effect.gen(function* () {
  const names = yield* Effect.orElseSucceed(
    Effect.tryPromise(() => readdir(tmpdir())),
    () => []
  )
  for (const name of names.filter((entry) => homeName.test(entry))) {
    yield* tidy(async () => (await hostIsDead(name)) && Promise.all([join(tmpdir(), name), socketOf(name)].map(remove)))
  }
})

/** A private folder for the conversation, and all that the child writes about itself. */
export const makeHome: Effect.Effect<string, ProviderError, Scope.Scope> = Effect.gen(function* () {
  // A killed host's child lives a few seconds longer, and can write again after the Layer has removed its folder.
  yield* removeDeadHomes
  const name = `harness-claude-${randomBytes(8).toString("hex")}`
  const home = join(tmpdir(), name)
  // The socket comes first and goes last, so a folder without one is always a dead host's.
  yield* Effect.acquireRelease(Effect.tryPromise({ try: () => listen(name), catch: sdkFailure }), (server) =>
    Effect.sync(() => server.close())
  )
  yield* Effect.acquireRelease(Effect.tryPromise({ try: () => mkdir(home, { mode: 0o700 }), catch: sdkFailure }), () =>
    tidy(() => remove(home))
  )
  return home
})
