import { h } from "preact"
import { useEffect, useMemo, useState } from "preact/hooks"
import { messageOf, post } from "./api.js"
import { persist } from "./persist.js"

/** @import { RunStatus } from "../../../index.js" */

/**
 * @typedef {object} Sent
 * @property {"idle" | "sending" | "resending" | "accepted" | "refused"} stage
 * @property {{ runId?: string, status?: RunStatus | "cancelling" }} [reply] Of a retry, or of a cancellation.
 * @property {string} [problem]
 * @property {boolean} [wasRepeated] A refusal may then be of the repeat alone.
 */

/**
 * Sends one command at a time. Every command is safe to repeat, so one that gets no reply is sent until it has one.
 * @param {() => void} onReply
 */
export const useCommand = (onReply) => {
  const [sent, setSent] = useState(/** @type {Sent} */ ({ stage: "idle" }))
  const shown = useMemo(() => new AbortController(), [])
  useEffect(() => () => shown.abort(), [])

  /** @type {(path: string, body: object) => Promise<void>} */
  const send = async (path, body) => {
    const { signal } = shown
    setSent({ stage: "sending" })
    const onRetry = () => setSent({ stage: "resending" })
    try {
      setSent({ stage: "accepted", reply: await persist(() => post(path, body, signal), signal, onRetry) })
    } catch (error) {
      setSent(({ stage }) => ({ stage: "refused", problem: messageOf(error), wasRepeated: stage === "resending" }))
    }
    onReply()
  }

  return { ...sent, isBusy: sent.stage === "sending" || sent.stage === "resending", send }
}

/** @param {Sent} sent */
export const progress = ({ stage, problem }) => {
  if (stage === "refused") return h("p", { key: stage, class: "notice bad", role: "alert" }, problem)
  if (stage !== "sending" && stage !== "resending") return undefined
  const text = stage === "sending" ? "Sending…" : "No reply yet, so it may or may not be recorded. Sending it again…"
  return h("p", { class: "notice info", role: "status" }, text)
}
