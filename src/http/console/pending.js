import { post, runPath } from "./api.js"
import { facts, fill, h, messageOf, quoted } from "./dom.js"
import { isOpen, moment } from "./format.js"
import { exactArguments } from "./json.js"

/** @import { Pending, RunSnapshot } from "../../index.js" */
/** @import { Principal } from "../../app/Authenticator.js" */

/**
 * @typedef {object} Choice
 * @property {string} label
 * @property {string} done What the card says afterwards.
 * @property {{ verdict?: string, resolution?: string }} answer
 * @property {string} [style]
 * @property {string} [needsReason] What to say when the reason is missing.
 */

/** @type {Record<Pending["kind"], { label: string, heading: string, tone: string, choices: Array<Choice> }>} */
export const kinds = {
  approval: {
    label: "Approval",
    heading: "Approval needed",
    tone: "warn",
    choices: [
      { label: "Approve", done: "You approved this call.", answer: { verdict: "approve" }, style: "primary" },
      {
        label: "Reject",
        done: "You rejected this call.",
        answer: { verdict: "reject" },
        style: "danger",
        needsReason: "Say why you reject it. The agent is told."
      }
    ]
  },
  uncertain_effect: {
    label: "Uncertain",
    heading: "Did this take effect?",
    tone: "bad",
    choices: [
      { label: "It took effect", done: "You recorded that it took effect.", answer: { resolution: "done" } },
      { label: "It did not", done: "You recorded that it had no effect.", answer: { resolution: "failed" } },
      {
        label: "Run it again",
        done: "You allowed another attempt.",
        answer: { resolution: "retry" },
        style: "danger",
        needsReason: "Say how you know that it had no effect. If it did, it will happen twice."
      }
    ]
  },
  deferred_model: {
    label: "Deferred",
    heading: "Waiting for the model's answer",
    tone: "info",
    choices: [
      { label: "Ask again", done: "You had the model asked again.", answer: { resolution: "retry" } },
      {
        label: "Give up",
        done: "You gave up on this call.",
        answer: { resolution: "failed" },
        style: "danger",
        needsReason: "Say why. The run will fail."
      }
    ]
  }
}

/**
 * What the reader should know before answering. It is the server that refuses.
 * @param {Pending} entry
 * @param {RunSnapshot} run
 * @param {Principal} me
 */
const adviceOn = (entry, run, me) => {
  if (!me.permissions.includes("approve")) return "Answering takes the approve permission, which you lack."
  if (entry.kind === "uncertain_effect") return "Look it up in the system that it was sent to before you answer."
  if (entry.kind !== "approval") return undefined
  const { allowSelfApproval, roles } = entry.terms
  if (run.actorId === me.actorId && !allowSelfApproval) return "You started this run, so someone else has to approve."
  return roles?.every((role) => !me.roles.includes(role)) ? "You have none of the roles that may answer." : undefined
}

/**
 * @param {Pending} entry
 * @param {RunSnapshot} run
 */
const particulars = (entry, run) => {
  if (entry.kind === "deferred_model") {
    return [facts([["Since", moment(entry.since)]]), exactArguments(entry.reference ?? null)]
  }
  const terms = entry.kind === "approval" ? entry.terms : undefined
  const key = entry.kind === "uncertain_effect" && entry.idempotencyKey
  return [
    facts([[terms ? "Why it asks" : "Why it is unknown", h("strong", {}, quoted(entry.reason))]]),
    exactArguments(entry.input),
    facts([
      ["Requested by", quoted(run.actorId)],
      ["Since", moment(entry.since)],
      ["Needs the role", terms?.roles && quoted(terms.roles.join(" or "))],
      ["Expires", terms?.expiresAt && moment(terms.expiresAt)],
      ["Idempotency key", key && h("code", {}, key)]
    ])
  ]
}

/**
 * One thing to answer. Once closed it keeps its place and its height, so that no other card's button slides under
 * the pointer.
 * @param {Pending} entry
 * @param {RunSnapshot} run
 * @param {Principal} me
 */
export const pendingCard = (entry, run, me) => {
  const { heading, tone, choices } = kinds[entry.kind]
  const reason = h("input", { type: "text", maxlength: "10000", autocomplete: "off" })
  const problem = h("p", { class: "notice bad", role: "alert" })
  const result = h("p", { class: "result", tabindex: "-1", role: "status" })
  const title = h("span", {}, heading)
  let state = "open"

  /** @param {string} text */
  const finish = (text) => {
    const hadFocus = element.contains(document.activeElement)
    state = "closed"
    element.classList.add("closed")
    fill(title, "Closed")
    fill(problem)
    fill(result, text)
    if (hadFocus) result.focus()
  }

  /** @param {Choice} choice */
  const choose = async ({ answer, done, needsReason }) => {
    if (state !== "open") return
    const given = reason.value.trim() || undefined
    fill(problem, given === undefined && needsReason)
    if (given === undefined && needsReason) return reason.focus()
    state = "sending"
    try {
      const route = entry.kind === "approval" ? "decide" : "settle"
      await post(`${runPath(run.runId)}/${route}`, { pendingId: entry.id, reason: given, ...answer })
      finish(done)
    } catch (error) {
      state = "open"
      fill(problem, messageOf(error))
    }
  }

  const advice = adviceOn(entry, run, me)
  const buttons = choices
    .filter(({ answer }) => isOpen(run) || answer.resolution !== "retry")
    .map((choice) => {
      const style = advice && choice.style === "primary" ? undefined : choice.style
      return h("button", { type: "button", class: style, onclick: () => choose(choice) }, choice.label)
    })
  // Not a form, so that Enter in the reason answers nothing.
  const controls = h(
    "div",
    { class: "controls" },
    advice && h("p", { class: "muted" }, advice),
    me.permissions.includes("approve") && [h("label", {}, "Reason", reason), h("div", { class: "buttons" }, buttons)]
  )
  const element = h(
    "section",
    { class: `card pending ${tone}`, "aria-label": heading },
    h("h3", {}, title, "tool" in entry && h("code", {}, entry.tool)),
    particulars(entry, run),
    h("div", { class: "answer" }, controls, result),
    problem
  )
  const close = () => state === "open" && finish("This no longer waits for an answer. The timeline says why.")
  return { element, close }
}
