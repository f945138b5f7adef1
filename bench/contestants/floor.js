import OpenAI from "openai"
import { API_KEY, DESCRIPTION, INSTRUCTIONS, MODEL, TASK, toolNames } from "../job.js"

/** The loop that one would write over the bare SDK: nothing is checked, limited or stored. */
export const prepare = ({ job, baseURL, lookup }) => {
  const client = new OpenAI({ baseURL, apiKey: API_KEY, maxRetries: 0 })
  const parameters = {
    type: "object",
    properties: { id: { type: "integer" } },
    required: ["id"],
    additionalProperties: false
  }
  const tools = toolNames(job).map((name) => ({
    type: "function",
    function: { name, description: DESCRIPTION, parameters }
  }))

  const step = async (messages, onText) => {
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

  return () => {
    const messages = [{ role: "system", content: INSTRUCTIONS }]
    return async (onText) => {
      messages.push({ role: "user", content: TASK })
      while (true) {
        const message = await step(messages, onText)
        messages.push(message)
        if (message.tool_calls === undefined) return
        for (const call of message.tool_calls) {
          messages.push({
            role: "tool",
            tool_call_id: call.id,
            content: await lookup(JSON.parse(call.function.arguments))
          })
        }
      }
    }
  }
}
