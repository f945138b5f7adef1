import OpenAI from "openai"
import { API_KEY, DESCRIPTION, HELPER, INSTRUCTIONS, MODEL, TASK, toolNames } from "../job.js"

/** The loop that one would write over the bare SDK: nothing is checked, limited or stored. */
export const prepare = ({ job, baseURL, lookup, asStep = (_name, work) => work() }) => {
  const client = new OpenAI({ baseURL, apiKey: API_KEY, maxRetries: 0 })
  const toolOf = (name, field, type) => {
    const parameters = {
      type: "object",
      properties: { [field]: { type } },
      required: [field],
      additionalProperties: false
    }
    return { type: "function", function: { name, description: DESCRIPTION, parameters } }
  }

  const step = async (messages, tools, onText) => {
    const stream = await client.chat.completions.create({
      model: MODEL,
      messages,
      tools,
      stream: true,
      stream_options: { include_usage: true }
    })
    const message = { role: "assistant", content: "" }
    for await (const chunk of stream) {
      const { content, tool_calls = [] } = chunk.choices[0]?.delta ?? {}
      if (content) {
        message.content += content
        onText(content)
      }
      for (const { index, id, function: piece } of tool_calls) {
        message.tool_calls ??= []
        message.tool_calls[index] ??= { id, type: "function", function: { name: piece.name, arguments: "" } }
        message.tool_calls[index].function.arguments += piece.arguments
      }
    }
    return message
  }

  const conversation = (tools, call) => {
    const messages = [{ role: "system", content: INSTRUCTIONS }]
    const answer = async ({ id, function: { arguments: input } }) => ({
      role: "tool",
      tool_call_id: id,
      content: await asStep("tool", () => call(JSON.parse(input)))
    })
    return async (onText) => {
      messages.push({ role: "user", content: TASK })
      while (true) {
        const message = await asStep("model", () => step(messages, tools, onText))
        messages.push(message)
        if (message.tool_calls === undefined) return message.content
        messages.push(...(await Promise.all(message.tool_calls.map(answer))))
      }
    }
  }

  const lookups = toolNames(job).map((name) => toolOf(name, "id", "integer"))
  const looking = () => conversation(lookups, lookup)
  const delegating = () => conversation([toolOf(HELPER, "task", "string")], () => looking()(() => {}))
  return job.children > 0 ? delegating : looking
}
