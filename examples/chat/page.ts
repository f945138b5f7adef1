// In React, `useChat` takes the place of the class below, with the same options.
import {
  AbstractChat,
  type ChatState,
  DefaultChatTransport,
  getToolName,
  isToolUIPart,
  lastAssistantMessageIsCompleteWithApprovalResponses,
  type UIMessage
} from "ai"
import { h, render, type VNode } from "preact"

class Chat extends AbstractChat<UIMessage> {}

const token = await (await fetch("/token")).text()

// The server keeps the conversation for the model. The page keeps what it shows, for as long as the token is the same.
const saved = JSON.parse(sessionStorage.getItem(token) ?? "{}")

const plainState: ChatState<UIMessage> = {
  status: "ready",
  error: undefined,
  messages: saved.messages ?? [],
  pushMessage: (message) => state.replaceMessage(state.messages.length, message),
  popMessage: () => {
    state.messages = state.messages.slice(0, -1)
  },
  replaceMessage: (index, message) => {
    state.messages = state.messages.toSpliced(index, 1, message)
  },
  snapshot: (value) => structuredClone(value)
}

const state: ChatState<UIMessage> = new Proxy(plainState, {
  set: (...change) => {
    queueMicrotask(show)
    return Reflect.set(...change)
  }
})

const chat: Chat = new Chat({
  id: saved.id,
  state,
  transport: new DefaultChatTransport({
    api: "/agents/v1/agents/shop/chat",
    headers: { authorization: `Bearer ${token}` },
    prepareReconnectToStreamRequest: ({ api, id, headers }) => ({ api: `${api}/${id}/stream?wait=true`, headers })
  }),
  sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses,
  onFinish: ({ message, isAbort, isError }) => {
    const waitsForStaff = message.parts.at(-1)?.type === "data-waiting"
    if (waitsForStaff && !isAbort && !isError) setTimeout(chat.resumeStream)
  }
})

const note = (text: string): VNode => h("div", null, h("p", { class: "note" }, text))

const waits = {
  user: "Please confirm or decline above first.",
  others: "Our staff have been asked. You can leave, and come back later."
}

const outcomes: Readonly<Record<string, string>> = {
  "output-available": "done",
  "output-denied": "not allowed",
  "output-error": "not confirmed"
}

const partView = (part: UIMessage["parts"][number]): VNode | null => {
  if (part.type === "text") return part.providerMetadata?.harness?.withdrawn ? null : h("p", null, part.text)
  if (part.type === "data-waiting") return note(waits[(part.data as { on: keyof typeof waits }).on])
  if (part.type === "data-undelivered") return note("Your last message did not arrive. Please send it again.")
  if (!isToolUIPart(part) || getToolName(part) === "ask_user") return null
  const name = part.title ?? getToolName(part)
  if (part.state !== "approval-requested") return note(`${name}: ${outcomes[part.state] ?? "not done yet"}`)
  const answer = async (approved: boolean) => {
    await chat.addToolApprovalResponse({ id: part.approval.id, approved })
    // The client sends an answer by itself only from the last message.
    if (chat.lastMessage?.parts.some((other) => isToolUIPart(other) && other.toolCallId === part.toolCallId)) return
    await chat.sendMessage()
    await chat.resumeStream()
  }
  const button = (label: string, approved: boolean) => h("button", { onClick: () => answer(approved) }, label)
  return h("p", null, `${name}?\n`, button("Confirm", true), button("Decline", false))
}

const send = (event: SubmitEvent): void => {
  event.preventDefault()
  const form = event.target as HTMLFormElement
  const text = String(new FormData(form).get("text"))
  form.reset()
  if (text.trim() !== "") chat.sendMessage({ text })
}

function show(): void {
  const { id, messages, error } = chat
  sessionStorage.setItem(token, JSON.stringify({ id, messages }))
  const articles = messages.map(({ id, role, parts }) => h("article", { key: id, class: role }, parts.map(partView)))
  const input = h("input", {
    name: "text",
    "aria-label": "Message",
    placeholder: "I would like a refund",
    autocomplete: "off"
  })
  const view = h(
    "main",
    null,
    h("h1", null, "Shop chat"),
    h("div", { role: "log" }, articles),
    error && h("p", { role: "alert" }, error.message),
    h("form", { onSubmit: send }, input, h("button", null, "Send"))
  )
  render(view, document.body)
  scrollTo(0, document.body.scrollHeight)
}

show()
chat.resumeStream()
