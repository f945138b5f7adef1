import * as HttpServerResponse from "@effect/platform/HttpServerResponse"
import * as Effect from "effect/Effect"
import type { Principal } from "../../app/Authenticator.js"
import { InvalidRequest } from "../../contract/errors.js"
import type { RunKey } from "../../contract/Identity.js"
import { RunStore } from "../../store/RunStore.js"
import { permitted } from "../access.js"
import { Feed } from "../Feed.js"
import type { Journals } from "../Journals.js"
import { readBody } from "../readBody.js"
import type { Settings } from "../settings.js"
import type { Streams } from "../sse.js"
import type { InTurn } from "../turns.js"
import { aiSdk, replayWriter } from "./aiSdk.js"
import type { Exchange, Protocol } from "./Protocol.js"
import { chatFrame, followReply } from "./replies.js"
import { makeTakeTurn } from "./takeTurn.js"
import { concealFromUser, demandChatAgent } from "./userErrors.js"

/** Clients send their whole history, and all but its end is only parsed. */
const HISTORY_ALLOWANCE = 10

interface Shared {
  readonly settings: Settings
  readonly streams: Streams
  readonly journals: Journals
  readonly toCommand: InTurn
}

export const makeChatRoutes = Effect.fnUntraced(function* ({ settings, streams, journals, toCommand }: Shared) {
  const store = yield* RunStore
  const takeTurn = yield* makeTakeTurn(journals)
  const bodyLimits = { ...settings, maxBodyValues: settings.maxBodyValues * HISTORY_ALLOWANCE }

  const converse = Effect.fnUntraced(function* (
    { headers, failure }: Pick<Protocol<unknown, unknown>, "headers" | "failure">,
    {
      user,
      agent,
      wait = false
    }: { readonly user: Principal; readonly agent: string; readonly wait?: boolean | undefined },
    { said, writer }: Exchange
  ) {
    yield* demandChatAgent(settings, agent)
    yield* streams.holdPlace
    const feeds = new Map<string, Feed>()
    const listen = (key: RunKey) =>
      Effect.suspend(() => {
        if (feeds.has(key.runId)) return Effect.void
        const feed = new Feed()
        feeds.set(key.runId, feed)
        return feed.listen(store, key)
      })
    const chat = { tenantId: user.tenantId, runId: `${user.actorId}\n${said.chatId}` }
    const key = yield* toCommand(chat, takeTurn({ ...said, user, agent, listen }))
    if (key === undefined) return undefined
    const next = yield* followReply(journals, { user, key, feed: feeds.get(key.runId) ?? new Feed(), writer, wait })
    return yield* streams.respond({
      needs: "chat",
      headers,
      next: concealFromUser(next),
      failureFrames: ({ message }) => chatFrame(failure(message)),
      shutdownFrames: chatFrame(failure("The server is restarting. Reconnect to get the rest"))
    })
  })

  return {
    post: <Body, Encoded>(protocol: Protocol<Body, Encoded>, agent: string) =>
      Effect.gen(function* () {
        const user = yield* permitted("chat")
        const exchange = yield* Effect.flatMap(readBody(protocol.body, bodyLimits), protocol.read)
        const message = "The last message is not the user's, and the chat has no turn to go on with"
        return (yield* converse(protocol, { user, agent }, exchange)) ?? (yield* new InvalidRequest({ message }))
      }).pipe(concealFromUser),

    reconnect: (agent: string, chatId: string, wait: boolean | undefined) =>
      Effect.gen(function* () {
        const user = yield* permitted("chat")
        const response = yield* converse(
          aiSdk,
          { user, agent, wait },
          { said: { chatId, answers: [] }, writer: replayWriter }
        )
        return response ?? HttpServerResponse.empty({ status: 204 })
      }).pipe(concealFromUser)
  }
})
