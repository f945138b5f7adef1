import { follow, get, post, runPath, sleep, untilVisible } from "./api.js"
import { budgetUse } from "./budget.js"
import { messageItem, prose } from "./conversation.js"
import { facts, fill, h, messageOf, quoted } from "./dom.js"
import { clip, inWords, isOpen, moment, statusBadge, statuses } from "./format.js"
import { retryButton, stalledCard } from "./goingOn.js"
import { jsonBlock } from "./json.js"
import { pendingCard } from "./pending.js"
import { eventItem } from "./timeline.js"

/** @import { RunSnapshot } from "../../index.js" */
/** @import { Principal } from "../../app/Authenticator.js" */

const REFRESH_GAP_MILLIS = 250
const RETRY_MILLIS = 2_500
const POLL_MILLIS = 4_000

/**
 * @param {RunSnapshot} run
 * @param {import("./dom.js").Child} retry
 */
const outcomeCard = ({ outcome }, retry) => {
  if (outcome === undefined || outcome.status === "waiting_for_approval") return undefined
  const [label, tone] = statuses[outcome.status]
  return h(
    "section",
    { class: `card outcome ${tone}`, "aria-label": "Outcome" },
    h("h3", {}, label),
    outcome.status === "succeeded" &&
      (typeof outcome.output === "string" ? prose(outcome.output) : jsonBlock(outcome.output)),
    outcome.status === "failed" && prose(outcome.error.message),
    outcome.status === "cancelled" && outcome.reason && prose(outcome.reason),
    outcome.status === "limited" && prose(`It reached its ${inWords(outcome.stopReason)}.`),
    (outcome.status === "failed" || outcome.status === "limited") && retry
  )
}

/**
 * @param {string} runId
 * @param {(error: unknown) => void} onError
 */
const cancelControl = (runId, onError) => {
  const reason = h("input", { type: "text", maxlength: "10000", autocomplete: "off" })
  const confirm = () => {
    dialog.close()
    post(`${runPath(runId)}/cancel`, { reason: reason.value.trim() || undefined }).catch(onError)
  }
  /** @type {HTMLDialogElement} */
  const dialog = h(
    "dialog",
    { class: "card", "aria-label": "Cancel this run?" },
    h("h3", {}, "Cancel this run?"),
    h("p", {}, "It cannot be resumed, and what it has already done is not undone."),
    h("label", {}, "Reason", reason),
    h(
      "div",
      { class: "buttons" },
      h("button", { onclick: () => dialog.close() }, "Keep it"),
      h("button", { class: "danger", onclick: confirm }, "Cancel the run")
    )
  )
  return h("div", {}, h("button", { class: "quiet", onclick: () => dialog.showModal() }, "Cancel run"), dialog)
}

/**
 * @param {string} title
 * @param {Array<Node>} content
 */
const block = (title, ...content) => h("section", { class: "block", "aria-label": title }, h("h3", {}, title), content)

/**
 * One run, live. Cards, messages and events are added and not redrawn, so that typing and focus survive an update.
 * @param {string} runId
 * @param {Principal} me
 * @param {AbortSignal} signal
 * @param {() => void} onChange Told when the run's status or what it waits for has changed.
 */
export const runView = (runId, me, signal, onChange) => {
  const problem = h("p", { class: "notice bad", role: "alert" })
  const showProblem = (/** @type {unknown} */ error) => fill(problem, messageOf(error))
  const element = h("article", { class: "run" }, problem)
  const status = h("span", { role: "status" })
  const about = h("div")
  const cancel = cancelControl(runId, showProblem)
  const answers = h("div", { class: "stack" })
  const ending = h("div", { class: "stack" })
  const conversation = h("ol", { class: "conversation" })
  const budget = h("ul", { class: "budget" })
  const timeline = h("ol", { class: "timeline" })
  const offline = h("p", { class: "notice warn", role: "status" })
  /** @type {Map<string, ReturnType<typeof pendingCard>>} */
  const cards = new Map()
  /** @type {Array<string>} */
  const shownMessages = []
  let shownState = ""

  /** @param {RunSnapshot} run */
  const layOut = (run) => {
    const title = h("h2", { tabindex: "-1", dir: "auto" }, clip(run.request.task.trim().split("\n")[0] || runId, 140))
    element.append(
      h("header", {}, h("div", { class: "title" }, title, status, cancel), about),
      h(
        "div",
        { class: "columns" },
        h("div", { class: "stack" }, answers, ending, block("Conversation", conversation)),
        h("div", { class: "stack" }, block("Budget", budget), block("Timeline", timeline, offline))
      )
    )
    title.focus({ preventScroll: true })
  }

  /** @param {RunSnapshot} run */
  const drawCards = (run) => {
    // An uncertain write gets a new card when its run ends, since it can no longer be run again.
    const waiting = new Map(run.pending.map((entry) => [`${entry.id} ${isOpen(run)}`, entry]))
    for (const [key, card] of cards) if (!waiting.has(key)) card.close()
    for (const [key, entry] of waiting) {
      if (cards.has(key)) continue
      const card = pendingCard(entry, run, me)
      cards.set(key, card)
      answers.append(card.element)
    }
  }

  /** @param {RunSnapshot} run */
  const drawConversation = ({ transcript, actorId, agent }) => {
    const speakers = { system: "system", user: actorId, assistant: agent, tool: "tools" }
    const texts = transcript.map((message) => JSON.stringify(message))
    while (shownMessages.some((text, index) => text !== texts[index])) {
      shownMessages.pop()
      conversation.lastChild?.remove()
    }
    for (const message of transcript.slice(shownMessages.length)) {
      shownMessages.push(JSON.stringify(message))
      conversation.append(messageItem(message, speakers[message.role]))
    }
  }

  /** @param {RunSnapshot} run */
  const drawState = (run) => {
    const isInCharge =
      me.permissions.includes("approve") || (me.permissions.includes("start") && run.actorId === me.actorId)
    const constraints = [run.request.constraints ?? []].flat().join("; ")
    cancel.hidden = !(isOpen(run) && isInCharge)
    fill(status, statusBadge(run))
    fill(
      ending,
      outcomeCard(run, isInCharge && retryButton(runId, showProblem)),
      stalledCard(run, isInCharge, showProblem)
    )
    fill(
      about,
      facts([
        ["Run", h("code", {}, run.runId)],
        ["Agent", quoted(run.agent)],
        ["Requester", quoted(run.actorId)],
        ["Provider", quoted(run.provider)],
        ["Session", run.sessionId && [quoted(run.sessionId), run.sharedSession && " (shared)"]],
        ["Constraints", constraints && quoted(clip(constraints, 1_000))],
        ["Started", moment(run.createdAt)]
      ])
    )
  }

  let drawnUpTo = -1
  let pendingCount = 0
  const refresh = async () => {
    /** @type {RunSnapshot} */
    const run = await get(runPath(runId), signal)
    const state = `${run.status} ${run.pendingCount} ${run.provider} ${run.queued} ${run.stalled}`
    if (shownState === "") layOut(run)
    else if (state !== shownState) onChange()
    if (state !== shownState) drawState(run)
    shownState = state
    drawnUpTo = run.head.sequence
    pendingCount = run.pendingCount
    drawCards(run)
    drawConversation(run)
    fill(budget, budgetUse(run))
    fill(problem)
    // That a run has stalled is no event, so one that should be going on is looked at again.
    clearTimeout(lookAgain)
    if (isOpen(run) && run.pendingCount === 0) lookAgain = setTimeout(poll, POLL_MILLIS)
  }
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  let lookAgain
  const poll = async () => {
    await untilVisible()
    if (!signal.aborted) refresh().catch(showProblem)
  }

  let heardUpTo = -1
  let catchingUp = false
  const catchUp = async () => {
    if (catchingUp) return
    catchingUp = true
    while (drawnUpTo < heardUpTo && !signal.aborted) {
      try {
        await refresh()
        await sleep(REFRESH_GAP_MILLIS)
      } catch (error) {
        showProblem(error)
        await sleep(RETRY_MILLIS)
      }
    }
    catchingUp = false
  }

  const listen = async () => {
    await refresh()
    // The stream closes when the run ends, but a write that it left uncertain can be settled later.
    do {
      await follow(runId, heardUpTo, signal, {
        onEvents: (events) => {
          for (const event of events) timeline.append(eventItem(event))
          heardUpTo = events.at(-1)?.sequence ?? heardUpTo
          catchUp()
        },
        onConnected: (connected) => fill(offline, !connected && "Not live. Reconnecting…")
      })
      await sleep(RETRY_MILLIS)
    } while (!signal.aborted && (pendingCount > 0 || drawnUpTo !== heardUpTo))
  }
  listen().catch(showProblem)
  return element
}
