import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { Agent } from "../../agent/Agent.js"
import { isSummaryRequest } from "../../compaction/request.js"
import { summarisedAfter } from "../../compaction/summaries.js"
import { knownCapabilities } from "../../contract/Capability.js"
import { type Message, textOf } from "../../contract/Message.js"
import type { ModelCandidate } from "../../contract/ModelCandidate.js"
import { ModelError, ProviderError } from "../../contract/ModelError.js"
import { transcriptOf } from "../../lifecycle/transcript.js"
import { loop } from "../../model/loop.js"
import { fromStream } from "../../model/Model.js"
import { type Ending, type Link, make } from "../../provider/make.js"
import { type Input, Provider } from "../../provider/Provider.js"
import { isInert, sandboxed } from "../runner/sandbox.js"
import { byRequest, lastOf, listOf, type Recording, type Recordings, sessionOf, startOf } from "./Recording.js"
import { resultsOf } from "./toCase.js"

const NAME = "replay"

export interface PlaybackOptions {
  /**
   * What to do when a call ends otherwise than it did, as when a new policy denies it. The model's later responses
   * were not answers to that, so the default is to fail the run.
   */
  readonly onDivergence?: "fail" | "continue" | undefined
}

interface Track {
  readonly recording: Recording
  readonly task: string
  /** What the user had said earlier in the session, latest first. */
  readonly earlier: ReadonlyArray<string>
  readonly transcript: ReadonlyArray<Message>
  readonly model: string | undefined
}

const saidByUser = (messages: ReadonlyArray<Message>): Array<string> =>
  messages.flatMap((message) => (message.role === "user" ? [textOf(message.content)] : [])).reverse()

const tracksOf = (recordings: Recordings): Array<Track> => {
  const sessions = new Map<string, ReadonlyArray<string>>()
  return byRequest(recordings).map(({ last: recording }) => {
    const { task, sessionId } = startOf(recording).request
    const session = sessionOf(recording)
    const earlier = sessions.get(session) ?? []
    const transcript = transcriptOf(recording)
    if (sessionId !== undefined) sessions.set(session, [...saidByUser(transcript), ...earlier])
    const model = recording.find((event) => event.kind === "model.started")?.data.model
    return { recording, task, earlier, transcript, model }
  })
}

const runStart = (messages: ReadonlyArray<Message>, task: string): number =>
  messages.findLastIndex((message) => {
    if (message.role !== "user") return false
    return textOf(summarisedAfter(message) ? message.content.slice(0, -1) : message.content) === task
  })

/** The run's own conversation, with the recorded messages in place of any that a summary stands for. */
const playedIn = (prompt: ReadonlyArray<Message>, track: Track): Array<Message> => {
  const [task, ...rest] = prompt.slice(runStart(prompt, track.task))
  return task ? [task, ...track.transcript.slice(1, 1 + (summarisedAfter(task) ?? 0)), ...rest] : []
}

/** Many runs have the task "Yes". The one meant has the same run id, or else the most of the same past. */
const trackFor = (tracks: ReadonlyArray<Track>, { request, transcript }: Input): Track | undefined => {
  const said = saidByUser(transcript.slice(0, runStart(transcript, request.task)))
  const likeness = ({ earlier, recording }: Track): number => {
    if (recording[0]?.runId === request.runId) return Number.MAX_SAFE_INTEGER
    const differsAt = said.findIndex((text, index) => text !== earlier[index])
    return differsAt === -1 ? said.length + Number(earlier.length === said.length) : differsAt
  }
  return tracks.filter(({ task }) => task === request.task).sort((a, b) => likeness(b) - likeness(a))[0]
}

const responsesOf = ({ recording, transcript }: Track): Array<ModelCandidate> => {
  const nested = new Set(
    recording.flatMap(({ kind, data }) => (kind === "model.started" && data.nested ? [data.step] : []))
  )
  const charged = recording.flatMap(({ kind, data }) =>
    kind === "model.completed" && !nested.has(data.step) ? [data] : []
  )
  const inherited = startOf(recording).continues?.transcript.filter(({ role }) => role === "assistant").length ?? 0
  return transcript
    .filter((message) => message.role === "assistant")
    .map(({ content, finishReason }, index) => {
      const { usage, billing, model } = charged[index - inherited] ?? {}
      return { output: content, finishReason, usage: usage && { ...usage, ...billing }, model }
    })
}

const resultsIn = (messages: ReadonlyArray<Message>) =>
  messages.flatMap((message) => (message.role === "tool" ? message.content : []))

const divergence = (track: Track, played: ReadonlyArray<Message>): string | undefined => {
  const recorded = resultsIn(track.transcript)
  for (const [index, { name, result }] of resultsIn(played).entries()) {
    const was = recorded[index]?.result.status
    if (was !== undefined && was !== result.status)
      return `${name} was ${was} in the recording, and is ${result.status} now`
  }
  return undefined
}

const stopped = (message: string): ModelError =>
  new ModelError({ reason: "invalid_request", message, retryable: false })

const play = Effect.fnUntraced(function* (track: Track, input: Input, link: Link, options: PlaybackOptions) {
  const responses = responsesOf(track)
  const calls = responses.flatMap(({ output }) => output.filter((part) => part.type === "tool-call"))
  const live = input.tools.find(
    (spec) =>
      spec.effect !== "read" && !isInert(spec) && calls.some(({ name, native }) => name === spec.name && !native)
  )
  if (live) {
    const message = `Playing this back would really run ${live.name}. Use the agent that Replay.agent gives, or Eval.run`
    return yield* new ProviderError({ message })
  }

  const last = lastOf(track.recording)
  let position = 0
  const respond = (prompt: ReadonlyArray<Message>): Effect.Effect<ModelCandidate, ModelError> => {
    const played = playedIn(prompt, track)
    const fault = options.onDivergence === "continue" ? undefined : divergence(track, played)
    if (fault) return Effect.fail(stopped(`The replay has left its recording: ${fault}`))
    position = played.filter((message) => message.role === "assistant").length
    const response = responses[position]
    if (response) return Effect.succeed(response)
    const error = last?.kind === "run.failed" ? last.data.error : undefined
    return Effect.fail(error?._tag === "ModelError" ? new ModelError(error) : stopped("The recording ends here"))
  }
  const model = fromStream(({ prompt }) => respond(prompt), { provider: NAME, model: { id: track.model } })
  const ending: Ending = yield* loop(model, input, link)
  // A runtime's output need not be the text of its last response.
  const isFinal = ending.status === "completed" && position === responses.length - 1
  return isFinal && last?.kind === "run.completed" ? { ...ending, output: last.data.output } : ending
})

/**
 * A provider that gives the recorded responses to the recorded tasks, and calls no model. It refuses to propose a
 * write that would really run.
 */
export const layer = (recordings: Recordings, options: PlaybackOptions = {}): Layer.Layer<Provider> => {
  const tracks = tracksOf(recordings)
  const models = [...new Set(tracks.flatMap(({ model }) => model ?? []))]
  // No response depends on a summary. Like other nested calls, the recorded ones are not charged again.
  const summary = {
    output: [{ type: "text", text: "Played back." }],
    usage: { inputTokens: 0, outputTokens: 0 }
  } as const
  const summariser = fromStream(() => Effect.succeed(summary), { provider: NAME, model: { id: models[0] } })
  return Layer.succeed(
    Provider,
    make({
      manifest: {
        manifestVersion: 1,
        provider: NAME,
        adapterVersion: "1",
        capabilities: knownCapabilities,
        extensions: {}
      },
      models,
      run: (input, link) => {
        if (isSummaryRequest(input)) return loop(summariser, input, link)
        const track = trackFor(tracks, input)
        return track
          ? play(track, input, link, options)
          : new ProviderError({ message: "No recorded run has this task" })
      }
    })
  )
}

/** The agent with none of its tools: each call gets the recorded result. Make one for each playback. */
export const agent = <Output, R>(original: Agent<Output, R>, recordings: Recordings): Agent<Output, R> =>
  sandboxed<Output, R, never>(original, {
    results: listOf(recordings).flatMap(resultsOf),
    mayRun: () => false,
    delegates: false
  })
