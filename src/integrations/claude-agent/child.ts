import { type ChildProcess, spawn } from "node:child_process"
import { once } from "node:events"
import { type Options, query, type SDKMessage, type SDKUserMessage } from "@anthropic-ai/claude-agent-sdk"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import { describeError } from "../../contract/describe.js"
import { ProviderError } from "../../contract/ModelError.js"

/** How long the child has to end the commands and servers that it started. */
const EXIT_GRACE_MILLIS = 4_000
const KEPT_STDERR_LENGTH = 1_000

export const sdkFailure = (cause: unknown): ProviderError =>
  new ProviderError({ message: `The Claude Agent SDK failed: ${describeError(cause)}` })

// The timer is real, since the process must go even where the Clock stands still.
const terminate = async (child: ChildProcess | undefined): Promise<void> => {
  if (child?.pid === undefined || child.exitCode !== null || child.signalCode !== null) return
  const exited = once(child, "exit")
  const timer = setTimeout(() => child.kill("SIGKILL"), EXIT_GRACE_MILLIS)
  child.kill("SIGTERM")
  await exited.finally(() => clearTimeout(timer))
}

/** Starts the SDK, and gives its messages. When the scope has closed, its process has exited. */
export const startChild = (
  question: SDKUserMessage,
  options: Options
): Effect.Effect<Stream.Stream<SDKMessage, ProviderError>, ProviderError, Scope.Scope> =>
  Effect.suspend(() => {
    const stopped = new AbortController()
    let child: ChildProcess | undefined
    let stderr = ""

    // Hooks are answered over the child's input, so it stays open.
    async function* prompt(): AsyncGenerator<SDKUserMessage> {
      yield question
      if (!stopped.signal.aborted) await once(stopped.signal, "abort")
    }
    const spawnClaudeCodeProcess: Options["spawnClaudeCodeProcess"] = ({ command, args, cwd, env }) => {
      // The SDK loads a session before it spawns, and the run may have ended meanwhile.
      stopped.signal.throwIfAborted()
      const spawned = spawn(command, args, { cwd, env, windowsHide: true })
      spawned.stderr.setEncoding("utf8").on("data", (text: string) => {
        stderr = (stderr + text).slice(-KEPT_STDERR_LENGTH)
        options.stderr?.(text)
      })
      child = spawned
      return spawned
    }
    const failure = (cause: unknown) => sdkFailure(`${describeError(cause)}\n${stderr}`.trim())

    return Effect.acquireRelease(
      Effect.try({
        try: () => query({ prompt: prompt(), options: { ...options, spawnClaudeCodeProcess } }),
        catch: failure
      }),
      (running) =>
        Effect.ignoreLogged(
          Effect.tryPromise(async () => {
            stopped.abort()
            await terminate(child).finally(() => running.close())
          })
        )
    ).pipe(
      // Not as an iterable: its `return` would wait behind a `next` that never comes.
      Effect.map((running) =>
        Stream.repeatEffect(Effect.tryPromise({ try: () => running.next(), catch: failure })).pipe(
          Stream.takeWhile((read): read is IteratorYieldResult<SDKMessage> => !read.done),
          Stream.map(({ value }) => value)
        )
      )
    )
  })
